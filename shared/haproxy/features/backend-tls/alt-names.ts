import { hostAndPort } from "../../../base/addresses.ts";
import { digest } from "../../../base/digest.ts";
import { type Code, cfg } from "../../../base/printer.ts";
import { LONGEST_TIMEOUT } from "../../../base/quantities.ts";
import type { BackendTls } from "../../../routing/policy.ts";
import type { BackendBuilder } from "../../builders/backend.ts";
import { USE_BACKEND } from "../../feature.ts";
import type { Item } from "../../items.ts";
import { defaultsItem } from "../../render-backend.ts";
import { DEFAULT_CERTIFICATE, ownSocket, type Runtime } from "../../runtime.ts";
import { handshakeOptions } from "../protocols.ts";
import { withoutSni } from "./sni.ts";

/*
 * HAProxy verifies a chain only together with the SNI that it has sent, and knows no URI names. So each server of a
 * backend with alternative names leads to the frontend `hawser-pods`, which connects to that server's pod unverified,
 * and holds all bytes until alt-names.lua has seen two things: that the pod's certificate has a listed name, and that
 * HAProxy has verified the very same certificate in another handshake, which `hawser-proof` makes and leaves empty.
 *
 * The way to `hawser-pods` is TLS for the sake of its SNI, which names the pod. A PROXY header could do that too, but
 * no two clients would then share a connection.
 */

/** Every server has a port, so the socket's name ends like one. It tells whether a PROXY header is to be sent on. */
const [PLAIN, WITH_PROXY_HEADER] = [1, 2];
/** As a server's address, this stands for the destination that rules have set. */
const CHOSEN_ADDRESS = "0.0.0.0";

/** The timeouts and retries that count are those of the backend that sent the connection here. */
const BACKEND_LINES = cfg`
  retries 0
  retry-on none
  timeout connect 5s
  timeout server ${LONGEST_TIMEOUT}
  timeout tunnel ${LONGEST_TIMEOUT}
  tcp-response inspect-delay 15s
  tcp-response content lua.check_pod
  tcp-response content reject unless { var(txn.is_checked) -m found }`;

export function altNameDefaults(): Item<"profile"> {
  return defaultsItem([["alt-names", BACKEND_LINES]], "tcp");
}

export function altNameSections(runtime: Runtime): Code {
  const bind = (port: number): Code =>
    cfg`bind ${hostAndPort(ownSocket(runtime, "pods"), port)} mode 600 ssl crt ${DEFAULT_CERTIFICATE} no-alpn`;
  const arrival = cfg`
    mode tcp
    no log
    timeout client ${LONGEST_TIMEOUT}
    tcp-request inspect-delay 5s`;
  const departure = cfg`
    tcp-request content reject unless { var(txn.backend_name) -m found }
    tcp-request content set-dst var(txn.target)
    tcp-request content set-dst-port var(txn.target_port)
    ${USE_BACKEND}`;
  return cfg`
    frontend hawser-pods from hawser
    ${bind(PLAIN)}
    ${bind(WITH_PROXY_HEADER)} accept-proxy
    ${arrival}
    filter lua.hold_for_pod
    tcp-request content reject unless { var(txn.is_held) -m found }
    tcp-request content lua.choose_pod ${ownSocket(runtime, "proof")}
    ${departure}

    frontend hawser-proof from hawser
    bind ${ownSocket(runtime, "proof")} mode 600
    ${arrival}
    tcp-request content lua.choose_proof
    ${departure}`;
}

/** Returns what their names begin with. All Services with the same terms share them. */
function addPodBackends(backend: BackendBuilder, sni: string, terms: readonly string[]): string {
  // A resumed session would prove nothing new, and might be another pod's.
  const common = ["ssl", "no-ssl-reuse", ...terms, ...handshakeOptions(backend.policy)];
  const prefix = `hawser-pods:${digest([sni, common])}`;
  const ways = {
    held: ["verify", "none", "sni", `str(${sni})`],
    named: ["verify", "required", "sni", `str(${sni})`],
    unnamed: ["verify", "required", ...withoutSni(backend.runtime)],
  };
  const [origin, { name: profile }] = [backend.admit(prefix), altNameDefaults()];
  if (!origin) backend.isClosed = true;
  if (backend.isClosed) return prefix;
  for (const [way, own] of Object.entries(ways)) {
    const servers = [{ name: "pod", address: CHOSEN_ADDRESS, port: 0, ready: true, options: [...common, ...own] }];
    backend.add({ kind: "backend", name: `${prefix}:${way}`, profile, body: [], servers, origin });
  }
  return prefix;
}

/** Leads the backend's servers through the check. `terms` are the words for TLS with the pods. */
export function checkAltNames(
  backend: BackendBuilder,
  altNames: NonNullable<BackendTls["altNames"]>,
  sni: string,
  terms: readonly string[],
): void {
  const { servers, serverOptions, runtime } = backend;
  const wanted = { ...altNames, sni };
  backend.luaValue(`alt-names|${digest(wanted)}`, wanted);
  const rest = `${addPodBackends(backend, sni, terms)}/${digest(wanted)}`;
  const way = {
    address: ownSocket(runtime, "pods"),
    port: backend.policy.sendsProxyProtocol ? WITH_PROXY_HEADER : PLAIN,
  };
  serverOptions.push("ssl", "verify", "none", "no-ssl-reuse");
  const chosen = servers.find(({ address }) => address === CHOSEN_ADDRESS);
  if (chosen) serverOptions.push("sni", `var(txn.target),concat(/${chosen.port}/${rest})`);
  backend.servers = chosen
    ? [{ ...chosen, ...way }]
    : servers.map((one) => ({
        ...one,
        ...way,
        options: [...one.options, "sni", `str(${one.address}/${one.port}/${rest})`],
      }));
}
