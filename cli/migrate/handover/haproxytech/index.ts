import { isIP } from "node:net";
import { AGENT_PORTS } from "../../../../shared/base/ports.ts";
import { type Controller, isOn } from "../../installations/controller.ts";
import { keyNameOf } from "../../installations/haproxytech.ts";
import { handOverFlags } from "../flags.ts";
import { cannotMove, differs, mergeInto } from "../handover.ts";
import type { Ways } from "../ways.ts";
import { handOverConfigMap, isSnippetOff, SNIPPETS_OFF } from "./config-map.ts";
import { HAPROXYTECH_FLAGS } from "./flags.ts";
import { handOverQuicOnNodes, quicPortNote } from "./quic.ts";

function portOf(controller: Controller | undefined, flag: string, usual: number): number {
  return Number(controller?.flags.get(flag)) || usual;
}

function lacksListener(controller: Controller, name: "http" | "https"): boolean {
  return isOn(controller, `disable-${name}`);
}

export const HAPROXYTECH_WAYS: Ways = {
  keysValue: "haproxytechConfig",
  knownVersion: "v3.2",
  language: "HAProxy",
  fromFlags: [
    ["tls", "defaultSecret"],
    ["nginx", "defaultBackendService"],
    ["nginx", "snippets"],
    ["haproxytech", "patternFiles"],
    ["errorPages"],
  ],
  lacksListener,

  readFlags(handover) {
    // Without the flag it has no rules, whichever objects there are.
    if (handover.installation.controller) handover.custom.options = { customValidationRules: "" };
    if (isSnippetOff(handover.installation, "backend-config-snippet"))
      mergeInto(handover.settings, { nginx: { snippets: "off" } });
    handOverFlags(handover, HAPROXYTECH_FLAGS);
  },

  readConfigMap: handOverConfigMap,

  readPods(handover, controller) {
    const { container } = controller;
    handOverQuicOnNodes(handover, controller);
    const { notes } = handover.partOf(handover.installation.ref);
    const paths = container.volumeMounts
      .map(({ mountPath }) => mountPath)
      .filter((path) => /\/etc\/(haproxy|hapee)/.test(path));
    if (paths.some((path) => path.endsWith(".cfg")))
      notes.push(
        cannotMove(
          "It has an HAProxy configuration file of its own, which may hold a guard. Rewrite it under templateSnippets.",
        ),
      );
    const files = paths.filter((path) => !path.endsWith(".cfg"));
    if (files.length > 0)
      notes.push(
        differs(`The values do not mount ${files.join(", ")}. If a snippet reads it, add haproxy.extraVolumes.`),
      );
    if (container.image?.includes("hapee"))
      notes.push(differs("hawser has none of HAProxy Enterprise's modules, such as its WAF."));
  },

  bindAddressOf: ({ controller }) => [controller?.flags.get("ipv4-bind-address") ?? ""].find(isIP),

  metricsPortsOf: (controller) =>
    new Map([
      [portOf(controller, "stats-bind-port", 1024), AGENT_PORTS.status],
      [portOf(controller, "controller-port", 6060), AGENT_PORTS.health],
    ]),

  sparePortNote(port, target, handover, httpsPort) {
    const { controller, original } = handover.installation;
    const ports = original.portsOf(controller);
    if (port.protocol === "UDP") return quicPortNote(port, target, handover, httpsPort);
    if (port.protocol === "SCTP") return undefined;
    if (target === portOf(controller, "stats-bind-port", 1024))
      return differs("is left out. hawser has no stats page, and HAProxy's /metrics are on the pods' port 8404.");
    if (target === portOf(controller, "controller-port", 6060))
      return differs("is left out. The agent's /metrics are on the pods' port 10254.");
    if (target === portOf(controller, "healthz-bind-port", 1042))
      return differs("is left out. A probe can ask /healthz on the pods' port 8404.");
    const off = (["http", "https"] as const).find(
      (name) => controller && lacksListener(controller, name) && ports[name] === target,
    );
    if (off)
      return { verdict: "unchanged", code: "Dormant", message: `is closed by --disable-${off}, and is left out.` };
    return controller
      ? cannotMove(
          "hawser has no listener behind it. If a TCP resource or a snippet opens it, add it to tcpServices and haproxy.service.extraPorts.",
        )
      : differs("is left out, since the flags that tell what is behind it were not seen.");
  },

  dormancyOf: ({ key }, installation, { nginx }) =>
    nginx.snippets === "off" && isSnippetOff(installation, keyNameOf(key)) ? SNIPPETS_OFF : undefined,
};
