// map and geo, with which the admin defines variables for everyone.
import { cidr } from "../../../base/addresses.ts";
import { InvalidValue, NO_NOTES } from "../../../base/parser.ts";
import { escapeRegex } from "../../../base/paths.ts";
import { checkPcre } from "../../../base/pcre.ts";
import type { DerivedVariable } from "../../../routing/program.ts";
import type { Text } from "../../../routing/text.ts";
import { splitVariables, translateVariables, variableNamed } from "../variables.ts";
import { patternOf } from "./flow.ts";
import { expectArguments } from "./scope.ts";
import type { Directive } from "./syntax.ts";

type Defined = Parameters<typeof variableNamed>[1];

export function isDefinition({ name }: Directive): boolean {
  return name === "map" || name === "geo";
}

export function definedName({ args }: Directive): string {
  return (args.at(-1) ?? "").slice(1).toLowerCase();
}

function entriesOf({ block }: Directive, switches: readonly string[]): { on: string[]; entries: [string, string][] } {
  if (!block) throw new InvalidValue("needs a block");
  const isSwitch = ({ name, args }: Directive): boolean => args.length === 0 && switches.includes(name);
  const entries = block
    .filter((one) => !isSwitch(one))
    .map(({ name, args, line }): [string, string] => {
      if (name === "include")
        throw new InvalidValue(`includes a file on line ${line}`, "Put the file's entries in its place.");
      if (args.length !== 1) throw new InvalidValue(`has an entry on line ${line} that is not a key and a value`);
      return [name, args.join()];
    });
  return { on: block.filter(isSwitch).map(({ name }) => name), entries };
}

/** For a key such as `*.example.com`, `.example.com` or `www.example.*`. */
function hostPattern(key: string): string | undefined {
  if (key.startsWith("*.")) return `(?i).${escapeRegex(key.slice(1))}$`;
  if (key.startsWith(".")) return `(?i)(?:^|\\.)${escapeRegex(key.slice(1))}$`;
  return key.endsWith(".*") ? `(?i)^${escapeRegex(key.slice(0, -1))}.` : undefined;
}

function mapOf(directive: Directive, defined: Defined): DerivedVariable {
  const [subject = ""] = expectArguments(directive.args, 2);
  const { on, entries } = entriesOf(directive, ["hostnames", "volatile"]);
  const exact: [string, Text][] = [];
  const hosts: { key: string; pattern: string; value: Text }[] = [];
  const patterns: { pattern: string; value: Text }[] = [];
  let otherwise: Text = [];
  for (const [key, source] of entries) {
    const [, ignoresCase, written] = /^~(\*?)(.*)$/s.exec(key) ?? [];
    const groups = written === undefined ? undefined : checkPcre(written).names;
    const value = splitVariables(source, (name) =>
      groups?.has(name) ? [{ value: "capture", name: String(groups.get(name)) }] : variableNamed(name, defined),
    );
    const ofHost = on.includes("hostnames") && hostPattern(key);
    if (written !== undefined) patterns.push({ pattern: patternOf(written, ignoresCase === "*"), value });
    else if (ofHost) hosts.push({ key, pattern: ofHost, value });
    else if (key === "default") otherwise = value;
    else exact.push([key.replace(/^\\/, "").toLowerCase(), value]);
  }
  hosts.sort((a, b) => Number(a.key.endsWith("*")) - Number(b.key.endsWith("*")) || b.key.length - a.key.length);
  return {
    subject: translateVariables(subject, defined),
    exact: Object.fromEntries(exact),
    patterns: [...hosts.map(({ pattern, value }) => ({ pattern, value })), ...patterns],
    otherwise,
    isVolatile: on.includes("volatile"),
  };
}

function geoOf(directive: Directive, defined: Defined): DerivedVariable {
  const [subject = "$remote_addr"] = expectArguments(directive.args, 1, 2).slice(0, -1);
  const { on, entries } = entriesOf(directive, ["ranges", "proxy_recursive"]);
  if (on.length > 0 || entries.some(([key]) => key === "proxy" || key === "delete")) {
    throw new InvalidValue("takes only networks and a default", "List CIDRs, and name proxies in proxy-real-ip-cidr.");
  }
  const networks = entries
    .filter(([key]) => key !== "default")
    .map(([key, value]) => ({ network: cidr.parse(key, NO_NOTES), value: [value] }));
  return {
    subject: translateVariables(subject, defined),
    networks: networks.reverse().sort((a, b) => b.network.prefix - a.network.prefix),
    otherwise: entries
      .filter(([key]) => key === "default")
      .map(([, value]) => value)
      .slice(-1),
  };
}

/** Throws InvalidValue. */
export function definitionOf(directive: Directive, defined: Defined): DerivedVariable {
  if (!/^\$\w+$/.test(directive.args.at(-1) ?? "")) throw new InvalidValue("needs a variable as its last argument");
  const definition = directive.name === "map" ? mapOf(directive, defined) : geoOf(directive, defined);
  const values =
    "exact" in definition ? [...Object.values(definition.exact), ...definition.patterns.map(({ value }) => value)] : [];
  const parts = [definition.subject, definition.otherwise, ...values].flat();
  return { ...definition, readsRoute: parts.some((part) => typeof part !== "string" && "route" in part) };
}
