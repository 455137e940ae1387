// What becomes of each flag of HAProxy Technologies' controller.
import { isIP } from "node:net";
import { refOf } from "../../../../shared/base/objects.ts";
import { boolean, tryParse } from "../../../../shared/base/parser.ts";
import type { Note } from "../../report.ts";
import {
  COMMON_READERS,
  defaultCertificate,
  type Flags,
  ifOn,
  NO_STATUS,
  noExternalNames,
  type Reader,
  scope,
} from "../flags.ts";
import { becomes, cannotMove, differs, dropped, type Handover } from "../handover.ts";
import { onIngresses, validationRules } from "./custom-annotations.ts";
import { errorFiles, patternFiles } from "./files.ts";
import { tcpServices } from "./tcp-services.ts";

function isOnHostNetwork({ installation }: Handover): boolean {
  return installation.controller?.workload.spec.template.spec.hostNetwork === true;
}

/** Elsewhere the Services and the host ports say what can be reached, and the values keep those. */
const onHostNetwork =
  (note: Note): Reader =>
  (value, handover) =>
    isOnHostNetwork(handover) && tryParse(boolean, value) !== false ? [note] : [];

const opensPort = onHostNetwork(
  cannotMove("On the host's network, hawser would open this. Use haproxy.hostPorts in place of haproxy.hostNetwork."),
);

const namespaces =
  (code: "NewlyServed" | "NoLongerServed"): Reader =>
  (value, handover) => {
    const message =
      "The controller takes a list with commas for one name, which matches no namespace. The values take it for several. Give the flag once for each.";
    return [
      ...scope(value, handover),
      ...(value.includes(",") ? [{ verdict: "blocking", code, message } as const] : []),
    ];
  };

/** A Gateway of hawser's gets an address of its own, which the admin must grant, so the values turn none on. */
const gateways: Reader = (name, handover) => {
  const { objects } = handover;
  const classes = objects.flatMap((one) =>
    one.kind === "GatewayClass" && one.spec?.controllerName === name ? one.metadata.name : [],
  );
  const remedy = "Set gateways.enabled and gateways.namespaces, and give each Gateway a class of hawser's.";
  for (const one of objects)
    if (one.kind === "Gateway" && classes.includes(one.spec?.gatewayClassName ?? ""))
      handover.partOf(refOf(one)).notes.push(cannotMove(`The values do not serve it. ${remedy}`));
  return [differs(`The values serve no Gateway, since each would get a Service of its own. ${remedy}`)];
};

const bindAddress: Reader = (value, handover) => {
  if (value === "0.0.0.0" || !isOnHostNetwork(handover)) return [];
  return isIP(value)
    ? [becomes("the chart's haproxy.hostPorts.address, in place of the host's network")]
    : [cannotMove("is no fixed address, so hawser would listen on all of a node's. Write haproxy.hostPorts yourself.")];
};

const threads = (): Note[] => [dropped("hawser ties no port to threads.")];

const READERS: Record<string, Reader> = {
  ...COMMON_READERS,
  "default-ssl-certificate": (value, handover) =>
    handover.installation.configMap?.data?.["ssl-certificate"]?.trim()
      ? [{ verdict: "unchanged", code: "Dormant", message: "gives way to the ConfigMap's ssl-certificate." }]
      : defaultCertificate(value, handover),
  "configmap-tcp-services": tcpServices,
  "configmap-errorfiles": errorFiles,
  "configmap-patternfiles": patternFiles,
  "custom-validation-rules": validationRules,
  "enable-custom-annotations-on-ingress": onIngresses,
  "enable-user-annotations-on-ingress": onIngresses,
  "empty-ingress-class": ifOn(becomes("the setting defaultClass")),
  "namespace-whitelist": namespaces("NewlyServed"),
  "namespace-blacklist": (value, handover) =>
    handover.installation.controller?.flags.get("namespace-whitelist")
      ? [dropped("does nothing beside --namespace-whitelist.")]
      : namespaces("NoLongerServed")(value, handover),
  "gateway-controller-name": gateways,
  "disable-service-external-name": noExternalNames,
  "disable-ingress-status-update": ifOn(NO_STATUS),
  "disable-config-snippets": () => [{ verdict: "unchanged", code: "Dormant", message: "These snippets stay off." }],
  "disable-http": opensPort,
  "disable-https": opensPort,
  "disable-ipv4": opensPort,
  "disable-ipv6": onHostNetwork(differs("hawser listens on the nodes' IPv6 addresses too.")),
  "ipv6-bind-address": (value, handover) =>
    value === "::"
      ? []
      : onHostNetwork(differs("hawser cannot be tied to one IPv6 address beside an IPv4 one."))(value, handover),
  "ipv4-bind-address": bindAddress,
  "http-bind-thread": threads,
  "https-bind-thread": threads,
  "healthz-bind-thread": threads,
  "stats-bind-thread": threads,
  prometheus: ifOn(
    differs(
      "hawser's agent has metrics of other names, and HAProxy's have other backends' names. In place of a ServiceMonitor, set monitoring.serviceMonitor.enabled.",
    ),
  ),
  experimental: (value) =>
    value.split(",").includes("use-ingress-merge")
      ? [differs("hawser gives each Ingress its own backends, so those that share a Service merge no annotations.")]
      : [],
};

/** The classes, the ports and the Service are read from the first ones. The rest steer nothing that clients or pods see. */
const WITHOUT_READER = new RegExp(
  `^(${[
    String.raw`ingress\.class|publish-service|(https?|healthz|stats)-bind-port|(controller|localpeer|default-backend)-port`,
    "disable-quic|quick?-(bind|announce)-port",
    "(initial-sync|sync|cache-resync)-period|channel-size|disable-writing-only-if-reload|with-(s6-overlay|pebble)",
    "log|pprof|external|program|(config|runtime)-dir|kubeconfig|(in|out)put-file|help|version|[ehptv]",
  ].join("|")})$`,
);

export const HAPROXYTECH_FLAGS: Flags = {
  readers: READERS,
  withoutReader: WITHOUT_READER,
  // A pod's own address is a usual thing to bind, and means nothing outside the host's network.
  isDecisive: (name) =>
    (Object.hasOwn(READERS, name) && !name.includes("-bind-")) || /class|https?-bind-port/.test(name),
};
