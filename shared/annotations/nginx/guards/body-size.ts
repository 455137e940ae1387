import { size } from "../../../base/quantities.ts";
import { defineFeature, key } from "../../declare.ts";
import { nginx } from "../dialect.ts";

export const bodySizeKey = key(
  "proxy-body-size",
  size,
  "Larger request bodies get 413, whether or not they declare a length; 0 is unlimited.",
  {
    configMapDefault: "proxy-body-size",
  },
);

export const bodySize = defineFeature({
  dialect: nginx,
  title: "Body size",
  keys: {
    limit: bodySizeKey,
  },
  sets: "bodyLimit",
  translate: ({ limit }, { profile }) => ({ bodyLimit: limit ?? profile.bodyLimit }),
});
