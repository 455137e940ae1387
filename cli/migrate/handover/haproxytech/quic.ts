// QUIC, as the chart's `http3`. It is on only where clients can reach it today.
import type { ServicePort } from "../../../../shared/base/objects.ts";
import { AGENT_PORTS } from "../../../../shared/base/ports.ts";
import { type Controller, isOn } from "../../installations/controller.ts";
import type { Note } from "../../report.ts";
import { becomes, differs, type Handover, mergeInto } from "../handover.ts";

function portsOf(controller: Controller): { bound: number; announced: number } {
  const { https } = controller.original.portsOf(controller);
  const portIn = (flag: string): number => Number(controller.flags.get(flag)) || https;
  return { bound: portIn("quic-bind-port"), announced: portIn("quic-announce-port") };
}

/** It came with v1.11, and needs a default certificate. */
function isServed({ installation: { configMap } }: Handover, controller: Controller): boolean {
  const certificate = configMap?.data?.["ssl-certificate"] || controller.flags.get("default-ssl-certificate");
  const isOff = isOn(controller, "disable-quic") || isOn(controller, "disable-https");
  return Boolean(certificate) && !isOff && (controller.version ?? 111) >= 111;
}

/** hawser's UDP port always has the number of its HTTPS port, so only that one may be announced. */
function turnOn(handover: Handover, controller: Controller, httpsPort: number | undefined): boolean {
  const isSame = portsOf(controller).announced === httpsPort;
  mergeInto(handover.values, { http3: { enabled: true, advertisedPort: isSame ? httpsPort : undefined } });
  return isSame;
}

export function handOverQuicOnNodes(handover: Handover, controller: Controller): void {
  const { hostNetwork, hostPorts, containerPorts } = Object(handover.values.haproxy);
  const isOpen = controller.container.ports.some(
    ({ protocol, containerPort, hostPort }) =>
      protocol === "UDP" && hostPort && containerPort === portsOf(controller).bound,
  );
  if (!isServed(handover, controller) || !(controller.workload.spec.template.spec.hostNetwork || isOpen)) return;
  turnOn(handover, controller, hostNetwork ? (containerPorts?.https ?? AGENT_PORTS.https) : hostPorts?.https);
}

/** Undefined if the UDP port leads elsewhere. */
export function quicPortNote(
  { port }: ServicePort,
  target: number | undefined,
  handover: Handover,
  httpsPort?: number,
): Note | undefined {
  const { controller } = handover.installation;
  if (!controller) return differs("is left out, since the flags were not seen. For QUIC, set http3.enabled.");
  if (target !== portsOf(controller).bound) return undefined;
  if (!isServed(handover, controller))
    return { verdict: "unchanged", code: "Dormant", message: "serves no QUIC today, and is left out." };
  return turnOn(handover, controller, httpsPort) && port === httpsPort
    ? becomes("the chart's http3")
    : differs("becomes the chart's http3, which serves and announces the number of the HTTPS port.");
}
