import type { Ingress } from "../../../base/objects.ts";
import { boolean, tryParse } from "../../../base/parser.ts";
import { checkPcre, pcre } from "../../../base/pcre.ts";
import type { Rewrite } from "../../../routing/program.ts";
import { literalOf, namesIn, type Text } from "../../../routing/text.ts";
import { defineFeature, inertKey, key } from "../../declare.ts";
import { withVariables } from "../variables.ts";

export const rewriteTarget = key(
  "rewrite-target",
  withVariables("a path or URL, with $1 to $9 for the path's groups", /[\s"'\\{}#;]/),
  "Replaces the path and keeps the query; a URL redirects with 302. Makes the paths regular expressions.",
);

function isUrl([first, second]: Text): boolean {
  if (typeof first === "string") return /^https?:\/\//i.test(first);
  return first !== undefined && "value" in first && first.value === "scheme" && String(second).startsWith("://");
}

/** As in nginx: a `?` starts a query that goes before the client's, and a final `?` drops the client's. */
export function rewriteTo(text: Text): Omit<Rewrite, "pattern"> {
  const last = text.at(-1);
  const dropsQuery = typeof last === "string" && last.endsWith("?");
  const parts = dropsQuery ? text.with(-1, last.slice(0, -1)) : text;
  const at = parts.findIndex((part) => typeof part === "string" && part.includes("?"));
  const [before = "", ...after] = String(parts[at]).split("?");
  return {
    target: at < 0 ? parts : [...parts.slice(0, at), before],
    ...(at >= 0 && { query: [after.join("?"), ...parts.slice(at + 1)] }),
    ...(dropsQuery && { dropsQuery }),
    ...(isUrl(text) && { redirect: 302 }),
  };
}

function pathsOf({ spec }: Ingress): string[] {
  return (spec?.rules ?? []).flatMap((rule) => rule.http?.paths ?? []).map(({ path }) => path || "/");
}

/** Without a target the Ingress is not looked at, so the answer is remembered for others. */
export function rewritesAPath(target: Text | undefined, context: { object: Ingress }): boolean {
  return target !== undefined && pathsOf(context.object).some((path) => path !== literalOf(target));
}

export const rewrite = defineFeature({
  title: "Rewrites and regex paths",
  keys: {
    target: rewriteTarget,
    useRegex: key("use-regex", boolean, "Matches the paths as case-insensitive PCRE, anchored at the start."),
    log: inertKey(
      "enable-rewrite-log",
      "HAProxy keeps no log of rewrite steps.",
      "The access log has each request's path and route.",
    ),
  },
  sets: { target: ["rewrite", "regexPaths"], useRegex: "regexPaths" },
  translate({ target, useRegex }, context) {
    const captures = namesIn(target ?? [], "capture").map(Number);
    const patterns = captures.length > 0 ? pathsOf(context.object).filter((path) => tryParse(pcre, path)) : [];
    const highest = Math.max(...new Set(captures));
    if (patterns.length > 0 && patterns.every((path) => checkPcre(path).groups < highest)) {
      context.report("warning", "MissingCapture", "target", {
        cause: `no path has a group ${highest}, so that part is always empty`,
        remedy: "Write the path like /api(/|$)(.*), or change the target.",
      });
    }
    if (target?.some((part) => typeof part === "string" && /[?%]/.test(part))) {
      context.report("warning", "NonstandardValue", "target", {
        cause: "takes effect here, though ingress-nginx v1.12 and later ignore a target with ? or %",
        remedy: "Remove it unless the backend expects the rewrite.",
      });
    }
    return {
      rewrite: target && rewriteTo(target),
      regexPaths: useRegex || rewritesAPath(target, context) || undefined,
    };
  },
});
