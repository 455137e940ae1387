import type { Cluster } from "../../shared/app/cluster.ts";
import { keyOf } from "../../shared/base/objects.ts";
import type { HostPolicy, Policy } from "../../shared/routing/policy.ts";
import { blocksOf, type HeaderChange } from "../../shared/routing/program.ts";
import type { RequestValue, Text } from "../../shared/routing/text.ts";
import type { Traits } from "./question.ts";

/** These tell of the proxy, or of its choice of a pod. */
const OWN_VALUES: RequestValue[] = [
  "proxyName",
  "serverAddress",
  "podAddress",
  "elapsed",
  "podConnected",
  "podElapsed",
  "podFinished",
  "processId",
  "traceId",
  "spanId",
  "tlsSession",
  "tlsCipher",
];

function isProxysOwn(text: Text = []): boolean {
  return text.some(
    (part) => typeof part !== "string" && "value" in part && OWN_VALUES.some((one) => one === part.value),
  );
}

function changedHeaders(cluster: Cluster, policy: Policy, host?: HostPolicy): Pick<HeaderChange, "name" | "value">[] {
  const programs = [policy.program, host?.program, ...Object.values(cluster.global.programs ?? {})];
  const sourced = (policy.headerSources ?? [])
    .filter(({ direction }) => direction === "response")
    .flatMap(({ configMap }) => Object.keys(cluster.objects.ConfigMap.get(keyOf(configMap))?.data ?? {}));
  return [
    ...sourced.map((name) => ({ name })),
    ...(policy.responseHeaders ?? []),
    ...programs
      .flatMap((program) => (program ? blocksOf(program) : []))
      .flatMap(({ responseHeaders, addedHeaders }) => [...responseHeaders, ...addedHeaders]),
  ];
}

/** `key` is the Ingress's. `canaries` are the policies of those that share its route. */
export function traitsOf(
  cluster: Cluster,
  route: { key: string; policy: Policy; host?: HostPolicy; canaries?: Policy[]; isWeighted?: boolean },
): Traits {
  const { key, policy, host, canaries = [], isWeighted = false } = route;
  const limits = [policy, ...canaries].flatMap(({ clientLimits }) => clientLimits ?? []);
  const changes = changedHeaders(cluster, policy, host);
  return {
    headers: new Map(changes.map(({ name, value }) => [name.toLowerCase(), isProxysOwn(value) ? "presence" : "value"])),
    limited: limits.length > 0 ? { key, limits } : undefined,
    isWeighted,
    signsIn: Boolean((policy.externalAuth ?? host?.externalAuth)?.signIn ?? host?.clientCertificate?.errorPage),
    hasAddressList: Boolean(policy.allowedSources ?? policy.deniedSources),
  };
}
