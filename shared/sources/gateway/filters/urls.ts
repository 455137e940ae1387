import { isHostname } from "../../../base/addresses.ts";
import { type Filter, type PathModifier, REDIRECT_STATUSES } from "../../../base/gateway-objects.ts";
import type { PathPart } from "../../../routing/policy.ts";
import type { Field } from "../faults.ts";
import { applied, type FilterContext, type Filtered, isBetween, refused } from "./filtered.ts";

const LONGEST_PATH = 1024;

function replacementOf({ type, replaceFullPath, replacePrefixMatch }: PathModifier): [PathPart, text?: string] {
  return type === "ReplaceFullPath" ? ["path", replaceFullPath] : ["prefix", replacePrefixMatch];
}

function pathFault(path: PathModifier, { match }: FilterContext): string | undefined {
  if (path.type !== "ReplaceFullPath" && path.type !== "ReplacePrefixMatch")
    return "the type must be ReplaceFullPath or ReplacePrefixMatch";
  const [part, text] = replacementOf(path);
  if (typeof text !== "string" || (path.replaceFullPath !== undefined && path.replacePrefixMatch !== undefined))
    return `the type ${path.type} needs r${path.type.slice(1)}, and no other field`;
  if ([...text].length > LONGEST_PATH) return `the path has more than ${LONGEST_PATH} characters`;
  return part === "prefix" && match.match !== "prefix" ? "ReplacePrefixMatch needs a PathPrefix match" : undefined;
}

function refusalOf({ hostname, path }: NonNullable<Filter["urlRewrite"]>, field: Field, context: FilterContext) {
  if (hostname !== undefined && !isHostname(hostname)) return refused([...field, "hostname"], "is not a host name");
  const cause = path && pathFault(path, context);
  return cause ? refused([...field, "path"], cause) : undefined;
}

export function rewriteFilter(
  asked: NonNullable<Filter["urlRewrite"]>,
  field: Field,
  context: FilterContext,
): Filtered {
  const refusal = refusalOf(asked, field, context);
  if (refusal) return refusal;
  const [replaces, text = ""] = asked.path ? replacementOf(asked.path) : [];
  return applied({
    upstreamHost: asked.hostname ? [asked.hostname] : undefined,
    rewrite: replaces && { target: [text], replaces },
  });
}

export function redirectFilter(
  asked: NonNullable<Filter["requestRedirect"]>,
  field: Field,
  context: FilterContext,
): Filtered {
  const { scheme, hostname: host, port, path, statusCode: status = 302 } = asked;
  if (context.hasBackends)
    return refused(field, "a rule that redirects can have no backendRefs", "IncompatibleFilters");
  if (!REDIRECT_STATUSES.includes(status))
    return refused([...field, "statusCode"], `must be one of ${REDIRECT_STATUSES.join(", ")}`);
  if (scheme !== undefined && scheme !== "http" && scheme !== "https")
    return refused([...field, "scheme"], "must be http or https");
  if (port !== undefined && !isBetween(port, 1, 65_535)) return refused([...field, "port"], "is not a port");
  const refusal = refusalOf(asked, field, context);
  if (refusal) return refusal;
  const [replaces, text = ""] = path ? replacementOf(path) : [];
  return applied({ redirect: { status, location: [text], changes: { scheme, host, port, replaces } } });
}
