import { boolean } from "../../../base/parser.ts";
import type { Policy } from "../../../routing/policy.ts";
import { defineFeature, key, type TranslationContext } from "../../declare.ts";

export const passthroughKey = key(
  "ssl-passthrough",
  boolean,
  "Relays the host's TLS connections, chosen by SNI, to the endpoints behind the Ingress's shortest path.",
  { reloads: "for the first such host and after the last" },
);

/** Where passthrough is off, ingress-nginx ends TLS itself, and begins it anew with the pods of the root path. */
export function asksForTlsInstead(context: Pick<TranslationContext, "peek" | "settings" | "object">): boolean {
  if (context.settings.nginx.sslPassthrough || !context.peek(passthroughKey)) return false;
  return (context.object.spec?.rules ?? []).some(({ http }) => http?.paths?.some(({ path }) => (path || "/") === "/"));
}

export function passthroughOf(context: TranslationContext<"isOn">): Policy {
  if (!context.settings.nginx.sslPassthrough) {
    const cause = "passthrough is turned off, so hawser ends TLS itself";
    context.noEffect("isOn", cause, "Use backend-protocol: HTTPS, or ask the admin about nginx.sslPassthrough.");
    return {};
  }
  if (context.object.spec?.rules?.some(({ host }) => host)) return { host: { passthrough: true } };
  context.needs(["isOn"], "a rule that names a host");
  return {};
}

export const passthrough = defineFeature({
  title: "TLS passthrough",
  keys: { isOn: passthroughKey },
  sets: "host.passthrough",
  translate: ({ isOn }, context) => (isOn ? passthroughOf(context) : {}),
});
