import { type Cidr, cidr } from "../../../base/addresses.ts";
import { InvalidValue, listOf, type Parser } from "../../../base/parser.ts";
import { defineFeature, inheritedKey, key } from "../../declare.ts";

const cidrs = listOf(cidr);

export const ranges: Parser<Cidr[]> = {
  accepts: cidrs.accepts,
  parse(text, notes) {
    const list = cidrs.parse(text, notes);
    if (list.length === 0) throw new InvalidValue("names no address");
    return list;
  },
};

export const sourceRanges = defineFeature({
  title: "Address lists",
  keys: {
    allowed: key(
      "allowlist-source-range",
      ranges,
      "Clients outside these networks get 403. The ConfigMap takes both names.",
      {
        guard: "route",
        aliases: ["whitelist-source-range"],
        configMapDefault: "whitelist-source-range",
      },
    ),
    denied: inheritedKey("denylist-source-range", ranges, "Clients in these networks get 403, even if allowlisted.", {
      guard: "route",
    }),
  },
  sets: { allowed: "allowedSources", denied: "deniedSources" },
  translate: ({ allowed, denied }) => ({ allowedSources: allowed, deniedSources: denied }),
});
