import { changeableHeader } from "../../base/headers.ts";
import { InvalidValue, type Parser } from "../../base/parser.ts";
import { checkPcre } from "../../base/pcre.ts";
import { type PathSubstitution, WHOLE_PATH } from "../../routing/directives.ts";
import type { HeaderChange } from "../../routing/program.ts";
import { filledWith, type Text } from "../../routing/text.ts";
import { defineFeature } from "../declare.ts";
import { annotation, linesOf, ON_BOTH, toggle } from "./dialect.ts";
import { readFormat, readReplacement } from "./syntax/formats.ts";
import type { Scope } from "./syntax/samples.ts";
import { wordsIn } from "./syntax/words.ts";

export function readSubstitution(pattern: string, target: string, scope: Scope): PathSubstitution {
  return { pattern, target: readReplacement(target, checkPcre(pattern).groups, scope) };
}

const substitution: Parser<PathSubstitution> = {
  accepts: String.raw`a path, or a regular expression and a path in which \1 is its group`,
  parse(text) {
    const words = wordsIn(text);
    if (words.length > 2) throw new InvalidValue("has more than two words");
    const [target = "", pattern = WHOLE_PATH] = words.reverse();
    return readSubstitution(pattern, target, { side: "request" });
  },
};

export const pathRewrite = defineFeature({
  title: "Path rewrites",
  keys: {
    substitutions: annotation(
      "path-rewrite",
      linesOf(substitution),
      "Each line in turn replaces the whole path, if it matches.",
    ),
  },
  sets: "rewrite",
  translate: ({ substitutions = [] }) =>
    substitutions[0] ? { rewrite: { target: substitutions[0].target, substitutions } } : {},
});

/** The original puts a quote at each end that has none. Where that leaves no single word, the text is meant as it is. */
function unquoted(written: string): string {
  if (/^("[^"]*"|[^\s"]+)\s+(if|unless)\s+!?\s*\{/.test(written))
    throw new InvalidValue("cannot have a condition", "Use a backend-config-snippet.");
  const quoted = written.replace(/^"?/, '"').replace(/(?<=.)"?$/s, '"');
  const isBalanced = quoted.replace(/\\./gs, "").split('"').length % 2 === 1;
  const [word = "", ...others] = isBalanced ? wordsIn(quoted) : [written];
  return others.length === 0 ? word : written;
}

function header(side: Scope["side"]): Parser<HeaderChange> {
  return {
    accepts: "a header's name, a space and its value, which may be quoted and hold samples such as %[src]",
    parse(text, notes) {
      const [, name, colon, value] = /^([^\s:]+)(:?)\s+(.+)$/s.exec(text) ?? [];
      if (!name || !value) throw new InvalidValue("has no space between a name and a value");
      if (colon) notes.lenient(`${name} …`);
      const format = readFormat(unquoted(value), { side });
      return { action: "set", name: changeableHeader.parse(name, notes), value: format, isLiteral: true };
    },
  };
}

const host: Parser<Text> = {
  accepts: "a host, which may hold samples",
  parse(text) {
    const [word = "", ...others] = wordsIn(text);
    const format = readFormat(word, { side: "request" });
    if (others.length > 0 || !/^[\w.:[\]-]+$/.test(filledWith(format, "a"))) throw new InvalidValue("malformed");
    return format;
  },
};

export const headers = defineFeature({
  title: "Headers",
  keys: {
    request: annotation("request-set-header", linesOf(header("request")), "Sets these headers for the pod."),
    response: annotation(
      "response-set-header",
      linesOf(header("response")),
      "Sets these headers on the route's answers.",
    ),
    host: annotation("set-host", host, "The Host header that the pod gets."),
  },
  sets: { request: "requestHeaders", response: "responseHeaders", host: "upstreamHost" },
  translate: ({ request, response, host }) => ({
    requestHeaders: request,
    responseHeaders: response,
    upstreamHost: host,
  }),
});

export const forwardedFor = defineFeature({
  title: "X-Forwarded-For",
  on: ON_BOTH,
  keys: {
    isOn: annotation("forwarded-for", toggle, "With false, the client's address is not added to X-Forwarded-For."),
  },
  sets: "omitsForwardedFor",
  translate: ({ isOn }) => (isOn === undefined ? {} : { omitsForwardedFor: !isOn }),
});
