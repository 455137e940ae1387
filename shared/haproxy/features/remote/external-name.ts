import { type Code, cfg } from "../../../base/printer.ts";
import { withSearch } from "../../../routing/backends/search.ts";
import { followExternalName, obstacleOn, type Target } from "../../../routing/backends/targets.ts";
import { type BackendBuilder, shareLines } from "../../builders/backend.ts";
import { deny, type TrafficFeature } from "../../feature.ts";
import { always } from "../../proxy-rules.ts";
import { speaksHttp2 } from "../protocols.ts";
import { ownAddresses, ownPorts, remoteOf, remoteWithFallback } from "./reach.ts";
import { secondTryServer } from "./second-try.ts";

/** The slot comes after `balance`, so this algorithm wins. second-try.ts says why it must. */
export function resolution(mode = "http"): Record<string, Code> {
  const forHttp = cfg`
    balance first
    http-request lua.find_address
    ${deny(503, "local_target", always.and`{ var(txn.target_refused) -m found }`)}
    http-request deny deny_status 503 unless { var(txn.target) -m found }
    http-request set-dst var(txn.target)`;
  const forTcp = cfg`
    balance first
    tcp-request inspect-delay 5s
    tcp-request content lua.find_address
    tcp-request content reject unless { var(txn.target) -m found }
    tcp-request content set-dst var(txn.target)`;
  return { resolve: mode === "tcp" ? forTcp : forHttp };
}

/** For a class without retries. Nothing tells which of a name's addresses are ready, as it does for pods. */
const ONE_MORE_CONNECTION = { retries: cfg`retries 1`, "retry-on": cfg`retry-on conn-failure` };

function lookUp(backend: BackendBuilder, target: Target, port: number): void {
  const { cluster, request, runtime, policy, settings } = backend;
  const searched = withSearch(cluster, target, settings.dns.searchDomains ?? runtime.searchDomains ?? []);
  // HAProxy 3.4 takes a refused HTTP/2 connection for a broken answer, and so does not send a POST again.
  const isTriedFirst = speaksHttp2(policy);
  backend.luaValue(`${request.name}|target`, { ...remoteWithFallback(backend, searched, port), isTriedFirst });
  shareLines(backend, resolution(request.mode));
  if (request.defaults.retries === 0 && request.mode !== "tcp") shareLines(backend, ONE_MORE_CONNECTION);
  backend.servers = [
    // This address tells HAProxy to connect to the request's destination, which the rules have set.
    { name: "external", address: "0.0.0.0", port, ready: true, options: [] },
    secondTryServer(runtime, policy.sendsProxyProtocol !== undefined),
  ];
}

export const externalName: TrafficFeature = {
  preloaded: ({ cluster }) => {
    const lacksRetries = cluster.global.classBackends.some(({ retries }) => retries === 0);
    return [resolution(), ...(lacksRetries ? [{ ...resolution(), ...ONE_MORE_CONNECTION }] : [])];
  },
  backend(backend) {
    const { cluster, service, servicePort, settings, runtime, request } = backend;
    const target = service?.spec?.type === "ExternalName" && followExternalName(cluster, request.target);
    if (!target || !servicePort) return;
    const { targetPort } = servicePort;
    const port = typeof targetPort === "number" && targetPort > 0 ? targetPort : servicePort.port;
    const subject = `the ExternalName of Service ${backend.serviceKey}`;
    const obstacle = obstacleOn(target);
    // A route's owner has this finding in its own verdict.
    if (obstacle && !request.routeOwner) {
      const { severity, code, cause, remedy } = obstacle;
      backend.report(severity, code, { cause: `${subject} ${cause}`, remedy });
    }
    const { address } = remoteOf(backend, target, port);
    const isOwn = ownAddresses(runtime).includes(target.host) && !settings.security.allowLocalTargets;
    if (target.refusal) backend.isClosed = true;
    else if (isOwn && ownPorts(runtime).includes(port)) {
      const remedy = "Ask the admin for security.allowLocalTargets.";
      backend.close("ForbiddenTarget", { cause: `${subject} leads to a port of the proxy`, remedy });
    } else if (address && !isOwn) backend.servers = [{ name: "external", address, port, ready: true, options: [] }];
    else lookUp(backend, target, port);
  },
};
