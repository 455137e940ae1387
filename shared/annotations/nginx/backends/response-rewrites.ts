import { InvalidValue, type ParseNotes, type Parser } from "../../../base/parser.ts";
import { pcre } from "../../../base/pcre.ts";
import type { Replacement } from "../../../routing/policy.ts";
import { literalOf, type Text } from "../../../routing/text.ts";
import { defineFeature, inheritedKey } from "../../declare.ts";
import { withVariables } from "../variables.ts";

type Source = { from: Text } | { pattern: string };

const word = withVariables("text without spaces");
/** Quoting the new path is the usual way to add attributes, as in `/ "/; Secure"`. */
const wordWithAttributes = withVariables("text", /["'\\{}]/);

export const replacedText: Parser<Source> = {
  accepts: "text without spaces, or `~` and a regular expression",
  parse(text, notes) {
    const [, ignoresCase, pattern] = /^~(\*?)(.+)$/s.exec(text) ?? [];
    if (!pattern) return { from: word.parse(text, notes) };
    return { pattern: (ignoresCase ? "(?i)" : "") + pcre.parse(pattern, notes) };
  },
};

function parsePair(text: string, notes: ParseNotes): Replacement | "off" {
  if (text === "off") return text;
  const [, from, quoted, plain] = /^(\S+)[ \t]+(?:"([^"]+)"|(\S+))$/.exec(text) ?? [];
  if (!from) throw new InvalidValue("is not two words");
  const to = quoted ? wordWithAttributes.parse(quoted, notes) : word.parse(plain ?? "", notes);
  return { ...replacedText.parse(from, notes), to };
}

const pair: Parser<Replacement | "off"> = { accepts: "off, or two words: the old and the new", parse: parsePair };

export const responseRewrites = defineFeature({
  title: "Rewriting cookies and redirects",
  keys: {
    domain: inheritedKey("proxy-cookie-domain", pair, "Replaces a matching Domain in the backend's cookies."),
    path: inheritedKey("proxy-cookie-path", pair, "Replaces a matching start of Path in the backend's cookies."),
    from: inheritedKey(
      "proxy-redirect-from",
      replacedText,
      "The start to replace in the backend's Location and Refresh, or `off`.",
    ),
    to: inheritedKey("proxy-redirect-to", word, "The replacement for proxy-redirect-from."),
  },
  sets: {
    domain: "responseRewrites.cookieDomain",
    path: "responseRewrites.cookiePath",
    from: "responseRewrites.redirect",
    to: "responseRewrites.redirect",
  },
  translate({ domain, path, from, to }, context) {
    const keyword = from && "from" in from ? literalOf(from.from) : undefined;
    const hasFrom = from && keyword !== "off" && keyword !== "default";
    const hasTo = to && literalOf(to) !== "off";
    if (keyword === "default" && context.isWritten("from")) {
      context.noEffect(
        "from",
        "has no effect, as it stands for an upstream name that pods never see",
        "Write the URL that the backend redirects to, and set proxy-redirect-to.",
      );
    }
    if (hasFrom && !to && !context.isWritten("to")) context.needs(["from"], "proxy-redirect-to");
    if (hasTo && !from && !context.isWritten("from")) context.needs(["to"], "proxy-redirect-from");
    const rewrites = {
      cookieDomain: domain === "off" ? undefined : domain,
      cookiePath: path === "off" ? undefined : path,
      redirect: hasFrom && hasTo ? { ...from, to } : undefined,
    };
    return Object.values(rewrites).some(Boolean) ? { responseRewrites: rewrites } : {};
  },
});
