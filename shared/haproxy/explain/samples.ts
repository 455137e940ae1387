// As features/lib/samples.lua, for the samples that a request's own text settles. All else is undefined.
import { normalisePath } from "../../base/paths.ts";
import type { Match, Test } from "../../routing/directives.ts";
import type { Sample } from "../../routing/text.ts";
import { matchPcre } from "./pcre.ts";
import { linesOf, type Request } from "./request.ts";

type Verdict = boolean | undefined;

function pairValues(text: string, separator: RegExp, name: string): string[] {
  return text.split(separator).flatMap((pair) => (pair.startsWith(`${name}=`) ? pair.slice(name.length + 1) : []));
}

function valuesOf([first, ...converters]: Sample, request: Request): string[] | undefined {
  const { sentPath, query, method, scheme } = request;
  const [fetch = "", argument = "", occurrence] = first ?? [];
  const name = String(argument);
  if (converters.length > 0 || occurrence !== undefined) return undefined;
  if (fetch === "path") return [sentPath, normalisePath(sentPath)];
  if (fetch === "url_param") return pairValues(query, /[&;]/, name);
  if (fetch === "req.fhdr") return linesOf(request, name);
  if (fetch === "req.hdr") return linesOf(request, name).flatMap((line) => line.split(/\s*,\s*/));
  if (fetch === "req.cook") return pairValues(linesOf(request, "cookie").join(";"), /;\s*/, name);
  const value = { method, query, ssl_fc: scheme === "https" ? "1" : "0", always_true: "1", always_false: "0" }[fetch];
  return value === undefined ? undefined : [value].filter(Boolean);
}

const COMPARISONS: Partial<Record<Match["method"], (value: string, pattern: string) => boolean>> = {
  str: (value, pattern) => value === pattern,
  beg: (value, pattern) => value.startsWith(pattern),
  end: (value, pattern) => value.endsWith(pattern),
  sub: (value, pattern) => value.includes(pattern),
};

function matches({ sample, method, patterns = [], ignoresCase }: Match, request: Request): Verdict {
  const values = valuesOf(sample, request);
  if (!values || method === "found" || values.length === 0) return values && values.length > 0;
  if (method === "bool") return values.some((value) => value !== "0");
  const folded = (text: string): string => (ignoresCase ? text.toLowerCase() : text);
  const compare = COMPARISONS[method];
  const test = (value: string, pattern: string): boolean =>
    compare ? compare(folded(value), folded(pattern)) : !!matchPcre((ignoresCase ? "(?i)" : "") + pattern, value);
  return compare || method === "reg" ? values.some((value) => patterns.some((one) => test(value, one))) : undefined;
}

/** Whether any is `decisive`, as far as that is known. */
function anyIs(decisive: boolean, verdicts: Verdict[]): Verdict {
  return verdicts.includes(decisive) ? decisive : verdicts.includes(undefined) ? undefined : !decisive;
}

const flipped = (verdict: Verdict, isNegated = false): Verdict =>
  verdict === undefined ? undefined : verdict !== isNegated;

export function holds({ alternatives, isNegated }: Test, request: Request): Verdict {
  const ofTerm = (term: Test["alternatives"][number][number]): Verdict =>
    flipped(
      anyIs(
        true,
        term.matches.map((match) => matches(match, request)),
      ),
      term.isNegated,
    );
  return flipped(
    anyIs(
      true,
      alternatives.map((terms) => anyIs(false, terms.map(ofTerm))),
    ),
    isNegated,
  );
}
