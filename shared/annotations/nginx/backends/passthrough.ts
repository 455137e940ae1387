import { boolean } from "../../../base/parser.ts";
import { defineFeature, key } from "../../declare.ts";

export const passthroughKey = key(
  "ssl-passthrough",
  boolean,
  "Relays the host's TLS connections, chosen by SNI, to the endpoints behind the Ingress's shortest path.",
  { reloads: "for the first such host and after the last" },
);

export const passthrough = defineFeature({
  title: "TLS passthrough",
  keys: { isOn: passthroughKey },
  sets: "host.passthrough",
  translate({ isOn }, context) {
    if (!isOn) return {};
    if (context.object.spec?.rules?.some(({ host }) => host)) return { host: { passthrough: true } };
    context.needs(["isOn"], "a rule that names a host");
    return {};
  },
});
