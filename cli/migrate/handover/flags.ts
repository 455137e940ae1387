// What becomes of each flag of ingress-nginx.
import { nginx } from "../../../shared/annotations/nginx/dialect.ts";
import { looksSecret, NOT_SHOWN } from "../../../shared/base/confidential.ts";
import { keyOf, refOf } from "../../../shared/base/objects.ts";
import { boolean, tryParse } from "../../../shared/base/parser.ts";
import { namespacedName } from "../../../shared/settings/values.ts";
import { entryOf } from "../entries.ts";
import type { Controller } from "../installations/controller.ts";
import { instanceOf } from "../installations/find.ts";
import { scopeOf } from "../installations/installation.ts";
import type { Note } from "../report.ts";
import { becomes, cannotMove, differs, type Handover, mergeInto, withheld } from "./handover.ts";
import { METRICS_FLAGS } from "./metrics.ts";

type Reader = (value: string, handover: Handover) => Note[];

const ifOn =
  (note: Note): Reader =>
  (value) =>
    tryParse(boolean, value) ? [note] : [];

function unseen(what: string): Note {
  const message = `names a ConfigMap that was not found, so ${what}. Add it to the inputs, or create it empty.`;
  return { verdict: "blocking", code: "NotSeen", message };
}

function objectSetting(group: string, name: string, more: Reader = () => []): Reader {
  return (value, handover) => {
    if (!namespacedName.safeParse(value).success) return [cannotMove("is not a namespace/name.")];
    mergeInto(handover.settings, { [group]: { [name]: value } });
    return [becomes(`the setting ${group}.${name}`), ...more(value, handover)];
  };
}

const defaultBackend: Reader = (value, { objects, installation }) => {
  const service = objects.find(({ kind, metadata }) => kind === "Service" && keyOf(metadata) === value);
  const instance = instanceOf(service);
  if (!instance || instance !== instanceOf(installation.controller?.workload)) return [];
  return [
    differs(
      "That Service leaves with ingress-nginx's release. Before then, deploy it on its own, or remove the setting.",
    ),
  ];
};

const tcpServices: Reader = (value, handover) => {
  const map = handover.configMap(value);
  if (!map) return [unseen("its ports are unknown")];
  if (Object.keys(map.data ?? {}).length === 0) return [];
  mergeInto(handover.settings, { nginx: { tcpServicesConfigMap: value } });
  mergeInto(handover.values, { tcpServices: map.data });
  return [becomes("the chart's tcpServices")];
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

const scope: Reader = (_, { installation, values }) => {
  const { watchNamespace, watchNamespaceSelector } = scopeOf(installation);
  if (!watchNamespace && !watchNamespaceSelector) return [cannotMove("is no selector that hawser can read.")];
  const matchExpressions = watchNamespaceSelector?.matchExpressions.map((one) => mergeInto({}, { ...one }));
  mergeInto(values, { watch: { namespaces: watchNamespace, namespaceSelector: { matchExpressions } } });
  return [becomes("the chart's watch")];
};

const READERS: Record<string, Reader> = {
  configmap: (_, { installation }) => (installation.configMap ? [] : [unseen("its guards and defaults are unknown")]),
  "default-ssl-certificate": objectSetting("tls", "defaultSecret"),
  "default-backend-service": objectSetting("nginx", "defaultBackendService", defaultBackend),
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
  "update-status": (value) =>
    tryParse(boolean, value) === false
      ? [becomes("statusPatches.enabled: false. If that is for good, keep it after the cutover")]
      : [],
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
  "disable-svc-external-name": (value, { settings }) => {
    if (!tryParse(boolean, value)) return [];
    const rules = [{ rule: "object.spec.?type.orValue('') != 'ExternalName'", message: "ExternalName is not allowed" }];
    mergeInto(settings, { policies: [{ name: "no-external-names", kinds: ["Service"], rules }] });
    return [becomes("the policy no-external-names")];
  },
  "enable-ssl-chain-completion": ifOn(
    differs("hawser fetches no intermediate certificate. Put the whole chain into each Secret."),
  ),
  "enable-topology-aware-routing": ifOn(differs("hawser balances over the pods of all zones.")),
  ...METRICS_FLAGS,
};

/** The classes, the ports and the Service are read from these. The rest steer nothing that clients or pods see. */
const WITHOUT_READER =
  /^((controller|ingress)-class(-by-name)?|https?-port|publish-service|v|(election|health|validating-webhook|profil|sync|status|metrics|post-shutdown|dynamic|monitor|internal-logger|log).*|.*-(port|buckets|leader-election|sync-events|full-test|on-shutdown|annotation-validation)|report-node-internal-ip-address|deep-inspect)$/;

function notesOn(name: string, value: string, handover: Handover): Note[] {
  const isDecisive = Object.hasOwn(READERS, name) || /class|https?-port/.test(name);
  if (isDecisive && !Object.hasOwn(METRICS_FLAGS, name)) {
    const message = "holds a variable whose value cannot be seen. Write the value in its place.";
    if (/\$[({\w]/.test(value)) return [{ verdict: "blocking", code: "NotSeen", message }];
  }
  const reader = Object.hasOwn(READERS, name) ? READERS[name] : undefined;
  if (value === "" || (!reader && WITHOUT_READER.test(name))) return [];
  return (
    reader?.(value, handover) ?? [{ verdict: "dropped", code: "NoEffect", message: "has no counterpart in hawser." }]
  );
}

export function handOverFlags(handover: Handover, { flags }: Controller): void {
  const part = handover.partOf(handover.installation.ref);
  for (const [name, value] of flags) {
    const notes = notesOn(name, value, handover);
    if (notes.length > 0) part.annotations.push(entryOf(`--${name}`, looksSecret(name) ? NOT_SHOWN : value, notes));
  }
}
