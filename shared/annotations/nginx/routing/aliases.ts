import { isHostname, isHostPattern } from "../../../base/addresses.ts";
import { quote } from "../../../base/findings.ts";
import { InvalidValue, type Parser } from "../../../base/parser.ts";
import { escapeRegex } from "../../../base/paths.ts";
import { checkPcre } from "../../../base/pcre.ts";
import { defineFeature, key } from "../../declare.ts";

const names: Parser<string[]> = {
  accepts: "host names separated by commas; each may be a wildcard, or ~ and a regular expression",
  parse: (text) =>
    // A comma inside braces belongs to a pattern's repeat.
    (text.match(/(?:\{[^{}]*\}|[^\s,])+/g) ?? []).map((name) => {
      if (/^~[^#@\s]\S*$/.test(name) && checkPcre(name.slice(1))) return name;
      if (isHostPattern(name.toLowerCase())) return name.toLowerCase();
      if (name.endsWith(".*") && isHostname(name.slice(0, -2).toLowerCase())) {
        return `~^${escapeRegex(name.slice(0, -1).toLowerCase())}.`;
      }
      throw new InvalidValue(`${quote(name)} is not a host name`);
    }),
};

export const aliases = defineFeature({
  title: "Aliases",
  keys: {
    names: key("server-alias", names, "Further names for the first rule's host. A name with its own rule is skipped."),
  },
  sets: "aliases",
  translate(values, context) {
    if (!values.names) return {};
    if (!context.object.spec?.rules?.some(({ host }) => host)) context.needs(["names"], "a rule with a host");
    return { aliases: [...new Set(values.names)] };
  },
});
