import { size } from "../../../base/quantities.ts";
import { defineFeature, inheritedKey } from "../../declare.ts";

export const bodySizeKey = inheritedKey(
  "proxy-body-size",
  size,
  "Larger request bodies get 413, whether or not they declare a length; 0 is unlimited.",
);

export const bodySize = defineFeature({
  title: "Body size",
  keys: { limit: bodySizeKey },
  sets: "bodyLimit",
  translate: ({ limit }, { profile }) => ({ bodyLimit: limit ?? profile.bodyLimit }),
});
