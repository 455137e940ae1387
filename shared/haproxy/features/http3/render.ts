import { cfg } from "../../../base/printer.ts";
import type { ConfigContext, TrafficFeature } from "../../feature.ts";
import { plainReply } from "../../page-text.ts";
import { acl, always, type ProxyRules } from "../../proxy-rules.ts";
import { IS_FOR_GATEWAY } from "../gateways/scope.ts";
import { groupOf } from "../routing/groups.ts";
import { obstacleTo, servesHttp3 } from "./availability.ts";
import { quicBind, quicTuning } from "./listener.ts";
import { PAUSE_MAP } from "./pause.ts";
import { IS_FOR_RELAYED_NAME, IS_FOR_TCP_ONLY_HOST, TCP_ONLY_MAP, tcpOnlyReason } from "./tcp-only.ts";

/* The QUIC listener is one more bind of the `https` frontend, so its requests meet every rule that the others do. */

const overQuic = always.and`{ fc_http_major eq 3 }`;

/** Under a scheme of its own, HAProxy 3.0 takes a whole URL for a path, and the pod would get another host than the guards. */
const REFUSE_URL_AS_PATH = overQuic.and`!{ url -m beg / } !{ url -m str * }`
  .and`!{ url,field(3,/),lower,host_only,rtrim(.),strcmp(txn.host) eq 0 }`.request`
  set-var(txn.denied_by) str(malformed)
  deny deny_status 400`;

const SENDS_INTERIM_ANSWERS = 303;

/** Older versions may end or garble the stream at a 1xx answer. A client that gets none sends its body after a pause. */
function withoutContinue({ runtime }: ConfigContext): ProxyRules {
  const expectsContinue = overQuic.and`{ req.fhdr(expect) -i -m str 100-continue }`;
  return runtime.version < SENDS_INTERIM_ANSWERS && expectsContinue.request`del-header expect`;
}

/** A client that gets 421 sends the request again over TCP. */
function sendBackToTcp(): ProxyRules {
  const tests = [cfg`is_tcp_only_host`, ...IS_FOR_RELAYED_NAME];
  return [
    tests.map((test) => overQuic.and`${test}`.request`set-var(txn.denied_by) str(tcp_only)`),
    overQuic.and`{ var(txn.denied_by) -m str tcp_only }`.request`return ${plainReply(421, "421 Misdirected Request")}`,
  ];
}

/** A pod's own Alt-Svc tells of the pod's ports, so it gives way. `clear` takes back what a host was offered earlier. */
function advertise({ settings, runtime }: ConfigContext): ProxyRules {
  const { advertisedPort, maxAge } = settings.http3;
  const offer = `h3=":${advertisedPort}"; ma=${Math.floor(maxAge / 1000)}`;
  const onMainPort = always.and`{ ssl_fc } { dst_port ${runtime.httpsPort} }`
    .and`${settings.gateways.enabled && cfg`!${IS_FOR_GATEWAY}`}`;
  // A name may get a wildcard's limit on the TLS version, which only the handshake shows.
  const isOffered = cfg`!is_tcp_only_host { ssl_fc_protocol -m str TLSv1.3 } { quic_enabled }`;
  return [
    onMainPort.afterResponse`set-header alt-svc clear`,
    onMainPort.and`${isOffered}`.afterResponse`set-header alt-svc ${offer}`,
  ];
}

export const http3: TrafficFeature = {
  maps: { [TCP_ONLY_MAP]: "values", [PAUSE_MAP]: "scratch" },
  snippets(context) {
    const isServed = servesHttp3(context.builder);
    return {
      "global-settings-420-http3": isServed && quicTuning(context),
      "https-bind-extra-000-http3": isServed && quicBind(context),
    };
  },
  rules: (context) => ({
    http3: [
      // HAProxy takes updates only to a map that some line names.
      IS_FOR_TCP_ONLY_HOST.map((test) => acl`is_tcp_only_host ${test}`),
      servesHttp3(context.builder) && [
        REFUSE_URL_AS_PATH,
        sendBackToTcp(),
        withoutContinue(context),
        advertise(context),
      ],
    ],
  }),
  global(builder) {
    const obstacle = builder.settings.http3.enabled && obstacleTo(builder);
    if (!obstacle) return;
    const cause = `HTTP/3 is not served or advertised, and TCP serves as usual: ${obstacle.cause}`;
    builder.report("warning", "Http3Unavailable", { ...obstacle, cause });
  },
  // Also while HTTP/3 is off, so that no listener comes before these entries or outlasts them.
  host(host) {
    if (!host.host.scope && tcpOnlyReason(host.host)) host.entry(TCP_ONLY_MAP, groupOf(host.host), 1);
  },
  explain: {
    http3(trace) {
      const { host } = trace.host;
      const reason = servesHttp3(trace) && trace.request.scheme === "https" && !host.scope && tcpOnlyReason(host);
      const detail = reason && `the host ${reason}, so HTTP/3 is not offered and gets 421`;
      trace.note(trace.guards, "tcp-only", detail, "host.clientCertificate", "host.passthrough", "host.tlsVersions");
    },
  },
};
