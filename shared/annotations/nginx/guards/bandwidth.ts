import { NO_NOTES, type Parser } from "../../../base/parser.ts";
import { type Bytes, size } from "../../../base/quantities.ts";
import { defineFeature, inheritedKey } from "../../declare.ts";

/** What a bare number counts depends on the profile. */
type Amount = { bare: number } | { bytes: Bytes };

const amount: Parser<Amount> = {
  accepts: "a size with k, m or g, or a number: kilobytes under the ingress-nginx profile, else bytes",
  parse: (text) => ({ [/^\d+$/.test(text) ? "bare" : "bytes"]: size.parse(text, NO_NOTES) }) as Amount,
};

export const bandwidth = defineFeature({
  title: "Bandwidth",
  keys: {
    rate: inheritedKey("limit-rate", amount, "How much of each response is sent in a second; 0 is unlimited."),
    after: inheritedKey("limit-rate-after", amount, "How much of each response is sent at full speed first."),
  },
  sets: "bandwidth",
  translate(values, context) {
    const unit = context.profile.bandwidthUnit === "kilobytes" ? 1024 : 1;
    const bytesOf = (field: keyof typeof values): Bytes => {
      const value = values[field] ?? { bare: 0 };
      if ("bare" in value) return Math.min(value.bare * unit, Number.MAX_SAFE_INTEGER);
      if (unit > 1 && context.isWritten(field)) {
        context.report("warning", "NonstandardValue", field, {
          cause: "takes effect here, though ingress-nginx ignores a size with a unit",
          remedy: `Write "${Math.ceil(value.bytes / unit)}" to get the same from both.`,
        });
      }
      return value.bytes;
    };
    const [rate, after] = [bytesOf("rate"), bytesOf("after")];
    if (!rate && after && !context.isWritten("rate")) context.needs(["after"], "limit-rate");
    return rate ? { bandwidth: { rate, after } } : {};
  },
});
