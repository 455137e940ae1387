// What becomes of each flag of ingress-nginx.
import { nginx } from "../../../../shared/annotations/nginx/dialect.ts";
import { refOf } from "../../../../shared/base/objects.ts";
import { boolean, tryParse } from "../../../../shared/base/parser.ts";
import { entryOf } from "../../entries.ts";
import {
  COMMON_READERS,
  type Flags,
  ifOn,
  NO_STATUS,
  noExternalNames,
  type Reader,
  scope,
  takeTcpServices,
  unseen,
} from "../flags.ts";
import { becomes, cannotMove, differs, mergeInto, withheld } from "../handover.ts";
import { METRICS_FLAGS } from "./metrics.ts";

const tcpServices: Reader = (value, handover) => {
  const map = handover.configMap(value);
  return map ? takeTcpServices(value, map.data ?? {}, handover) : [unseen("its ports are unknown")];
};

const udpServices: Reader = (value, handover) => {
  const map = handover.configMap(value);
  if (!map) return [unseen("it may hold UDP services, which cannot move")];
  for (const [port, target] of Object.entries(map.data ?? {})) {
    const note = cannotMove(
      "is a UDP service, which HAProxy cannot relay. Give that Service a load balancer of its own.",
    );
    handover.partOf(refOf(map)).annotations.push(entryOf(port, target, [note]));
  }
  return [];
};

const READERS: Record<string, Reader> = {
  ...COMMON_READERS,
  "tcp-services-configmap": tcpServices,
  "udp-services-configmap": udpServices,
  "watch-namespace": scope,
  "watch-namespace-selector": scope,
  "watch-ingress-without-class": ifOn(becomes("the setting defaultClass")),
  "enable-ssl-passthrough": ifOn(becomes("the setting nginx.sslPassthrough")),
  "annotations-prefix": (value) =>
    `${value}/` === nginx.prefix
      ? []
      : [cannotMove(`hawser reads only ${nginx.prefix}. Rename the annotations first.`)],
  "publish-status-address": (value, handover) => {
    mergeInto(handover.withheld, { agent: { publishAddresses: value.split(",").map((one) => one.trim()) } });
    return [withheld("is left out until that address leads to hawser.")];
  },
  "update-status": (value) => (tryParse(boolean, value) === false ? [NO_STATUS] : []),
  "shutdown-grace-period": (value, { values }) => {
    if (!(Number(value) > 15)) return [];
    mergeInto(values, { haproxy: { drain: { delaySeconds: Number(value) } } });
    return [becomes("the chart's haproxy.drain.delaySeconds")];
  },
  "disable-catch-all": (value, { settings }) => {
    if (!tryParse(boolean, value)) return [];
    const rules = [{ rule: "!has(object.spec.defaultBackend)", message: "spec.defaultBackend is not allowed" }];
    mergeInto(settings, { policies: [{ name: "no-catch-all", kinds: ["Ingress"], rules }] });
    return [becomes("the policy no-catch-all")];
  },
  "disable-svc-external-name": noExternalNames,
  "enable-ssl-chain-completion": ifOn(
    differs("hawser fetches no intermediate certificate. Put the whole chain into each Secret."),
  ),
  "enable-topology-aware-routing": ifOn(differs("hawser balances over the pods of all zones.")),
  ...METRICS_FLAGS,
};

/** The classes, the ports and the Service are read from these. The rest steer nothing that clients or pods see. */
const WITHOUT_READER =
  /^((controller|ingress)-class(-by-name)?|https?-port|publish-service|v|(election|health|validating-webhook|profil|sync|status|metrics|post-shutdown|dynamic|monitor|internal-logger|log).*|.*-(port|buckets|leader-election|sync-events|full-test|on-shutdown|annotation-validation)|report-node-internal-ip-address|deep-inspect)$/;

export const NGINX_FLAGS: Flags = {
  readers: READERS,
  withoutReader: WITHOUT_READER,
  isDecisive: (name) =>
    (Object.hasOwn(READERS, name) || /class|https?-port/.test(name)) && !Object.hasOwn(METRICS_FLAGS, name),
};
