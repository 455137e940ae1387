import { defineFeature } from "../declare.ts";
import { passthroughOf } from "../nginx/backends/passthrough.ts";
import { annotation, toggle } from "./dialect.ts";

export const passthroughKey = annotation(
  "ssl-passthrough",
  toggle,
  "Relays the host's TLS connections, chosen by SNI, to the endpoints behind the Ingress's shortest path.",
  { reloads: "for the first such host and after the last" },
);

export const passthrough = defineFeature({
  title: "TLS passthrough",
  keys: { isOn: passthroughKey },
  sets: "host.passthrough",
  translate: ({ isOn }, context) => (isOn ? passthroughOf(context) : {}),
});
