import { listOf, type Parser, singleLine } from "../../../base/parser.ts";
import { escapeRegex } from "../../../base/paths.ts";
import { pcre } from "../../../base/pcre.ts";
import { configMapKey, defineFeature } from "../../declare.ts";
import { ranges } from "./source-ranges.ts";

/** A key of nginx's `map`, as a regular expression. */
export const headerPattern: Parser<string> = {
  accepts: "a whole value, ~ and a regular expression, or ~* and one that ignores case",
  parse(text, notes) {
    const bare = singleLine.parse(text, notes).replace(/^(["'])(.*)\1$/, "$2");
    if (bare.startsWith("~*")) return `(?i)${pcre.parse(bare.slice(2), notes)}`;
    return bare.startsWith("~") ? pcre.parse(bare.slice(1), notes) : `(?i)^${escapeRegex(bare)}$`;
  },
};

const patterns = (name: string, header: string) =>
  configMapKey(name, listOf(headerPattern), `Requests with such a ${header} get 403 on every host.`, {
    reloads: "always",
  });

export const blocklists = defineFeature({
  title: "Blocklists",
  keys: {
    sources: configMapKey("block-cidrs", ranges, "Clients in these networks get 403 on every host.", {
      reloads: "when the key is added or removed",
    }),
    userAgents: patterns("block-user-agents", "User-Agent"),
    referers: patterns("block-referers", "Referer"),
  },
  translateGlobal: (blocked) => ({ blocked }),
});
