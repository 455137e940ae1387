import type { Filter } from "../../../base/gateway-objects.ts";
import type { Fault, Field } from "../faults.ts";
import { corsFilter } from "./cors.ts";
import { type FilterContext, type Filtered, refused, together } from "./filtered.ts";
import { headerFilter } from "./headers.ts";
import { mirrorFilter } from "./mirror.ts";
import { redirectFilter, rewriteFilter } from "./urls.ts";

type Reader = (filter: Filter, field: Field, context: FilterContext) => Filtered;

/** Reads a filter whose settings stand under this name. */
function under<Name extends keyof Filter>(
  name: Name,
  read: (asked: NonNullable<Filter[Name]>, field: Field, context: FilterContext) => Filtered,
): Reader {
  return (filter, field, context) => {
    const asked = filter[name];
    if (!asked) return refused(field, `the type ${filter.type} needs ${name}`);
    const other = Object.keys(filter).find((key) => key !== "type" && key !== name);
    if (other) return refused([...field, other], `does not go with the type ${filter.type}`);
    return read(asked, [...field, name], context);
  };
}

const READERS = new Map<string, Reader>([
  ["RequestHeaderModifier", under("requestHeaderModifier", headerFilter.bind(undefined, "requestHeaders"))],
  ["ResponseHeaderModifier", under("responseHeaderModifier", headerFilter.bind(undefined, "responseHeaders"))],
  ["RequestMirror", under("requestMirror", mirrorFilter)],
  ["RequestRedirect", under("requestRedirect", redirectFilter)],
  ["URLRewrite", under("urlRewrite", rewriteFilter)],
  ["CORS", under("cors", corsFilter)],
]);

const HTTP_ONLY = ["RequestRedirect", "URLRewrite", "CORS"];

/** It may be a guard, so it is not skipped. */
function unknown({ type, extensionRef }: Filter, field: Field): Filtered {
  const cause = `hawser has no filter ${extensionRef?.kind ?? type}, so the rule answers 500`;
  const fault: Fault = extensionRef
    ? { type: "ResolvedRefs", reason: "InvalidKind", field, cause }
    : { type: "PartiallyInvalid", reason: "UnsupportedValue", field, cause };
  return { policy: { fixedStatus: 500 }, faults: [fault] };
}

function clash(type: string, earlier: readonly string[]): string | undefined {
  if (type !== "RequestMirror" && earlier.includes(type)) return `${type} may stand only once`;
  const hasBoth = ["RequestRedirect", "URLRewrite"].every((one) => one === type || earlier.includes(one));
  return hasBoth ? "RequestRedirect and URLRewrite exclude each other" : undefined;
}

/** What the filters of a rule or of one of its backends come to. `field` is the list's. */
export function filtersOf(filters: readonly Filter[], field: Field, context: FilterContext): Filtered {
  const types = filters.map(({ type }) => type);
  const parts = filters.map((filter, position) => {
    const [{ type }, place] = [filter, [...field, position]];
    const read = READERS.get(type);
    if (!read) return unknown(filter, place);
    if (context.kind !== "HTTPRoute" && HTTP_ONLY.includes(type))
      return refused(place, `a ${context.kind} has no filter ${type}`);
    const cause = clash(type, types.slice(0, position));
    return cause ? refused(place, cause, "IncompatibleFilters") : read(filter, place, context);
  });
  const { policy, faults } = together(parts);
  // A redirect would answer ahead of the 500.
  return { policy: policy.fixedStatus ? { fixedStatus: policy.fixedStatus } : policy, faults };
}
