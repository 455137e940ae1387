import { hostAndPort } from "../../../base/addresses.ts";
import { cfg } from "../../../base/printer.ts";
import { LONGEST_TIMEOUT } from "../../../base/quantities.ts";
import type { TrafficFeature } from "../../feature.ts";
import type { Server } from "../../items.ts";
import { ownSocket, type Runtime } from "../../runtime.ts";

/*
 * HAProxy retries on another server, but never on another destination of the same one. So a backend for a name has
 * two servers under `balance first`. The first connects to the chosen address. The second, which therefore gets the retries,
 * leads to a frontend that finds a live address among the others. Both carry the same bytes, TLS included.
 */

/** The PROXY header's field for `txn.targets`: the port, then the addresses with the chosen one first. */
const FIELD_TYPE = 0xe0;

/** Every server has a port, so the socket's name ends like one. It tells whether to send a PROXY header on. */
const [PLAIN, WITH_PROXY_HEADER] = [1, 2];

export function secondTryServer(runtime: Runtime, sendsProxyHeader = false): Server {
  return {
    name: "external-retry",
    address: ownSocket(runtime, "retry"),
    port: sendsProxyHeader ? WITH_PROXY_HEADER : PLAIN,
    ready: true,
    options: ["send-proxy-v2", `set-proxy-v2-tlv-fmt(${FIELD_TYPE})`, "%[var(txn.targets)]"],
  };
}

export const secondTry: TrafficFeature = {
  maps: { "dead-addresses.map": "scratch" },
  // The timeouts that count are those of the backend that sent the connection here.
  snippets: ({ runtime }) => ({
    "backends-910-second-try": cfg`
      listen hawser-retry from hawser
      mode tcp
      bind ${hostAndPort(ownSocket(runtime, "retry"), PLAIN)} mode 600 accept-proxy name plain
      bind ${hostAndPort(ownSocket(runtime, "retry"), WITH_PROXY_HEADER)} mode 600 accept-proxy name announced
      no log
      retries 0
      retry-on none
      timeout connect 5s
      timeout client ${LONGEST_TIMEOUT}
      timeout server ${LONGEST_TIMEOUT}
      timeout tunnel ${LONGEST_TIMEOUT}
      tcp-request inspect-delay 10s
      tcp-request content set-var(txn.targets) fc_pp_tlv(${FIELD_TYPE})
      tcp-request content lua.find_live_address
      tcp-request content reject unless { var(txn.target) -m found }
      tcp-request content set-dst var(txn.target)
      tcp-request content set-dst-port var(txn.targets),field(1,/)
      use-server announced if { so_name -m str announced }
      server plain 0.0.0.0:0
      server announced 0.0.0.0:0 send-proxy weight 0`,
  }),
};
