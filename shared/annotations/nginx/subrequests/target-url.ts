import { isHostname, isLocalTarget, parseAddress } from "../../../base/addresses.ts";
import { InvalidValue, type ParseNotes, type Parser } from "../../../base/parser.ts";
import type { TargetUrl } from "../../../routing/policy.ts";
import { followsRequestHost, isOwnHost } from "../../../routing/target-url.ts";
import { filledWith, literalOf, type Text } from "../../../routing/text.ts";
import type { TranslationContext } from "../../declare.ts";
import { translateVariables, withVariables } from "../variables.ts";

const urlText = withVariables("a URL", /[\s"'\\{}#;<>]/);

const SCHEME = /^(?:(https?)|\$\{?(?:pass_access_)?scheme\}?):\/\//i;
const PATH_START = /[/?]|\$\{?(?:request_uri|uri|document_uri|is_args)\b/;

function hostOf(source: string, notes: ParseNotes): Text {
  const address = parseAddress(source.replace(/^\[(.*:.*)\]$/, "$1"));
  if (address && source.includes(":") === source.startsWith("[")) return [address.toString()];
  const host = translateVariables(source, notes).map((part) => {
    if (typeof part === "string") return part.toLowerCase();
    if ("route" in part) return part;
    if (part.value === "host" || part.value === "hostHeader") return { value: "host" as const };
    throw new InvalidValue("lets the client choose the server", "In the host, use no request variable but $host.");
  });
  if (!isHostname(filledWith(host, "x").replace(/\.$/, ""))) throw new InvalidValue("has no valid host name");
  return host;
}

export const targetUrl: Parser<TargetUrl> = {
  accepts: "an absolute http or https URL; variables expand",
  parse(source, notes) {
    urlText.parse(source, notes);
    const [start, scheme] = SCHEME.exec(source) ?? [];
    if (!start) throw new InvalidValue("does not start with http:// or https://");
    const rest = source.slice(start.length);
    const authority = rest.split(PATH_START, 1)[0] ?? "";
    if (authority.includes("@")) throw new InvalidValue("holds a user name", "Send credentials in a header.");
    const [, host = "", port] = /^(.*?)(?::(\d+))?$/.exec(authority) ?? [];
    if (port && (Number(port) < 1 || Number(port) > 65_535)) throw new InvalidValue("has a port outside 1 to 65535");
    return {
      ...(scheme && { scheme: scheme.toLowerCase() === "https" ? "https" : "http" }),
      host: hostOf(host, notes),
      ...(port && { port: Number(port) }),
      path: translateVariables(rest.slice(authority.length), notes),
    };
  },
};

/** Rejects a tenant's URL that names a local address, or whose server a client could choose. */
export function isAllowedTarget<F extends string>(url: TargetUrl, field: F, context: TranslationContext<F>): boolean {
  const refuse = (cause: string, remedy: string): false => {
    context.report("error", "ForbiddenTarget", field, { cause, remedy });
    return false;
  };
  if (isLocalTarget(literalOf(url.host) ?? "") && !context.settings.security.allowLocalTargets) {
    return refuse("points at a local address of the proxy", "Ask the admin for security.allowLocalTargets.");
  }
  const { rules = [] } = context.object.spec ?? {};
  const takesManyHosts = rules.length === 0 || rules.some(({ host }) => !host || host.startsWith("*"));
  if (takesManyHosts && followsRequestHost(url) && !isOwnHost(url)) {
    return refuse(
      "lets the client choose the server, since a rule of this Ingress takes more than one host",
      "Name the server, or use $host alone and without a port.",
    );
  }
  return true;
}
