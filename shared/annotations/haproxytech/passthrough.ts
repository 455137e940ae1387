import { defineFeature, type TranslationContext } from "../declare.ts";
import { passthroughOf } from "../nginx/backends/passthrough.ts";
import { annotation, toggle } from "./dialect.ts";

const passthroughKey = annotation(
  "ssl-passthrough",
  toggle,
  "Relays the host's TLS connections, chosen by SNI, to the endpoints behind the Ingress's shortest path.",
  { reloads: "for the first such host and after the last" },
);

/** Whether hawser ends no TLS for any of the Ingress's rules. */
export function leavesTlsToPods(context: Pick<TranslationContext, "peek" | "settings" | "object">): boolean {
  const { rules = [] } = context.object.spec ?? {};
  const isAsked = context.settings.nginx.sslPassthrough && context.peek(passthroughKey) === true;
  return isAsked && rules.length > 0 && rules.every(({ host }) => host);
}

export const passthrough = defineFeature({
  title: "TLS passthrough",
  keys: { isOn: passthroughKey },
  sets: "host.passthrough",
  translate: ({ isOn }, context) => (isOn ? passthroughOf(context) : {}),
});
