import { quote } from "../../base/findings.ts";
import type { Service, ServicePort } from "../../base/objects.ts";
import { listOf, matching } from "../../base/parser.ts";
import { APP_PROTOCOLS } from "../../routing/policy/services.ts";
import type { Protocol } from "../../routing/policy.ts";
import { defineFeature, key } from "../declare.ts";
import { contour } from "./dialect.ts";

const ports = listOf(matching(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/i, "a port's name or number"));

const keys = {
  h2: key("upstream-protocol.h2", ports, "These ports speak HTTP/2 over TLS. The certificate is not verified."),
  h2c: key("upstream-protocol.h2c", ports, "These ports speak HTTP/2 without TLS."),
  https: key("upstream-protocol.tls", ports, "These ports speak HTTP/1.1 over TLS. The certificate is not verified."),
};
const SPOKEN = ["protocols", "protocol", "speaksTls"] as const;

type Spoken = keyof typeof keys;

function portNamed({ spec }: Service, entry: string): ServicePort | undefined {
  const found = spec?.ports?.find(({ name, port }) => name === entry || String(port) === entry);
  // An ExternalName Service needs no ports of its own.
  return found ?? (spec?.type === "ExternalName" && /^\d+$/.test(entry) ? { port: Number(entry) } : undefined);
}

export const upstreamProtocol = defineFeature({
  on: ["Service"],
  title: "Upstream protocols",
  keys,
  sets: { h2: SPOKEN, h2c: SPOKEN, https: SPOKEN },
  translate(values, context) {
    const listed = new Map<number, Spoken>();
    const protocols: Record<number, Protocol> = {};
    for (const spoken of Object.keys(keys) as Spoken[]) {
      for (const entry of new Set(values[spoken])) {
        const { port, appProtocol = "" } = portNamed(context.object, entry) ?? {};
        const warn = (cause: string, remedy: string): void => context.noEffect(spoken, cause, remedy);
        if (port === undefined) {
          warn(`the Service has no port ${quote(entry)}`, "Use the name or the port, not the targetPort.");
          continue;
        }
        const earlier = listed.get(port);
        if (earlier && earlier !== spoken) {
          context.reject(spoken, `port ${port} is also in ${contour.prefix}${keys[earlier].name}`, "Keep it in one.");
        }
        if (earlier) continue;
        listed.set(port, spoken);
        const declared = APP_PROTOCOLS.get(appProtocol);
        protocols[port] = declared ?? spoken;
        if (declared && declared !== spoken)
          warn(`port ${port} goes by its appProtocol, ${appProtocol}`, "Remove one.");
        else if (appProtocol && !declared) {
          context.report("warning", "NonstandardValue", spoken, {
            cause: `takes effect here, though Contour ignores it for port ${port}, which has an appProtocol`,
          });
        }
      }
    }
    const speaksTls = Object.entries(protocols).map(([port, one]) => [port, one === "https" || one === "h2"]);
    return listed.size > 0 ? { protocols, speaksTls: Object.fromEntries(speaksTls) } : {};
  },
});
