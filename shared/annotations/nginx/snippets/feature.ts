import { isDeepStrictEqual } from "node:util";
import { InvalidValue, type Parser } from "../../../base/parser.ts";
import { mergePolicies, pathsIn } from "../../../routing/fields.ts";
import type { Policy } from "../../../routing/policy.ts";
import { defineFeature, inertKey, key, type TranslationContext } from "../../declare.ts";
import { readTimeoutKey, sendTimeoutKey } from "../backends/timeouts.ts";
import { bodySizeKey } from "../guards/body-size.ts";
import { emptyBlock } from "./scope.ts";
import { type Directive, parseSnippet } from "./syntax.ts";
import { localsOf, translateSnippet } from "./translate.ts";

type Field = "server" | "location";
type Context = TranslationContext<Field>;

const source: Parser<string> = {
  accepts: "the nginx directives that docs/nginx-snippets.md lists",
  countsLines: true,
  parse: (text) => text,
};

/** A broken snippet with any of these words may have been keeping someone out. */
export const COULD_GUARD =
  /\b(allow|deny|return|rewrite|if|location|internal|satisfy|acl|(http|tcp)-request|valid_referers|(auth|limit|ssl|modsecurity|secure_link|js)\w*|\w+_by_lua\w*|\w+_input_headers)(?![\w-])/;

/** No nginx directive has a hyphen or one of these names. None of them starts a section. */
const HAPROXY_LINE =
  /^\s*((http|tcp|hash|stick|retry|default|use|force|ignore|errorfile)-[a-z-]+|acl|balance|compression|cookie|errorfile|errorloc|filter|fullconn|no option|option|redirect|retries|stick|timeout)\s/;

/** nginx directives, and the HAProxy lines among them. Undefined if the snippet cannot be read. */
function read(field: Field, text: string, context: Context): { directives: Directive[]; raw: string[] } | undefined {
  const mode = context.settings.nginx.snippets;
  const lines = text.split(/\r\n|[\r\n]/);
  const isRaw = (line: string): boolean => field === "location" && HAPROXY_LINE.test(line) && !/;\s*$/.test(line);
  const firstRaw = lines.findIndex(isRaw) + 1;
  try {
    if (mode === "off")
      throw new InvalidValue("snippets are turned off", "Use annotations, or ask the admin about nginx.snippets.");
    if (firstRaw > 0 && mode !== "raw") {
      const cause = `line ${firstRaw}: ${lines[firstRaw - 1]?.trim().split(/\s/)[0]} is an HAProxy directive`;
      throw new InvalidValue(cause, "Ask the admin for a custom annotation, or for nginx.snippets: raw.", firstRaw);
    }
    return {
      directives: parseSnippet(lines.map((line) => (isRaw(line) ? "" : line)).join("\n")),
      raw: lines.filter(isRaw),
    };
  } catch (error) {
    if (!(error instanceof InvalidValue)) throw error;
    context.reject(field, error.message, error.remedy, error.line);
    return undefined;
  }
}

/** In nginx these values stand in each location, so no snippet can lower the timeouts or the body size that they set. */
function yieldToAnnotations(policy: Policy, context: Context): void {
  const { timeouts } = policy;
  if (timeouts?.server) {
    const longest = Math.max(timeouts.server, context.peek(readTimeoutKey) ?? 0, context.peek(sendTimeoutKey) ?? 0);
    policy.timeouts = { ...timeouts, server: longest, tunnel: longest };
  }
  const limit = context.peek(bodySizeKey);
  if (policy.bodyLimit && limit !== undefined) policy.bodyLimit = limit && Math.max(limit, policy.bodyLimit);
}

function policyOf(
  field: Field,
  text: string,
  snippet: ReturnType<typeof read>,
  locals: Set<string>,
  context: Context,
): Policy {
  const { block, policy, errors, skipped } = translateSnippet(snippet?.directives ?? [], locals);
  for (const { cause, remedy = "Correct or remove it.", line } of errors) context.reject(field, cause, remedy, line);
  for (const { name, line } of skipped) {
    context.noEffect(field, `line ${line}: ${name} only tunes nginx, and is skipped`, "Remove it.", line);
  }
  const isBroken = !snippet || errors.length > 0;
  if (isBroken && !COULD_GUARD.test(text)) return {};
  yieldToAnnotations(policy, context);
  const own = isBroken
    ? { closed: true as const }
    : { program: isDeepStrictEqual(block, emptyBlock()) ? undefined : block };
  const rawBackendLines = snippet?.raw.length ? snippet.raw : undefined;
  const whole = { ...policy, ...(field === "server" ? { host: own } : own), rawBackendLines };
  context.sets(field, pathsIn(whole));
  return whole;
}

export const snippets = defineFeature({
  title: "Snippets",
  keys: {
    location: key(
      "configuration-snippet",
      source,
      "nginx directives for the Ingress's paths, which hawser translates.",
      { reloads: "only for HAProxy directives under `nginx.snippets: raw`" },
    ),
    server: key(
      "server-snippet",
      source,
      "nginx directives for the whole host, which hawser translates; the oldest Ingress's count.",
    ),
    stream: inertKey(
      "stream-snippet",
      "TCP and UDP listeners belong to the admin, not to an Ingress.",
      "Use the tcp-services ConfigMap.",
    ),
  },
  // What a snippet sets depends on its directives.
  sets: { location: [], server: [] },
  translate(values, context) {
    const written = (["server", "location"] as const).flatMap((field) => {
      const text = values[field];
      return text === undefined ? [] : [{ field, text, snippet: read(field, text, context) }];
    });
    const locals = new Set(written.flatMap(({ snippet }) => localsOf(snippet?.directives ?? [])));
    return mergePolicies(written.map(({ field, text, snippet }) => policyOf(field, text, snippet, locals, context)));
  },
});
