import { cidr } from "../../../base/addresses.ts";
import { tryParse } from "../../../base/parser.ts";
import { UnsafeValue } from "../../../base/template/directives.ts";
import type { Functions } from "../../../base/template/functions.ts";
import { isTrusted, listOf, TemplateError, textOf, trusted } from "../../../base/template/values.ts";
import { manyOf, matching } from "./record.ts";

const HEADER_NAME = /^[A-Za-z0-9!$&*+.^_~-]+$/;

function headerModifierRules(
  direction: unknown,
  key: unknown,
  map: unknown,
  set: unknown,
  add: unknown,
  del: unknown,
): unknown {
  const ruleSet = `http-${matching(direction, /^(request|response)$/, "request or response")}`;
  if (!isTrusted(key) || !isTrusted(map)) throw new TemplateError("the key and the map cannot come from a resource");
  const rules = Object.entries({ set, add, del }).flatMap(([operation, names]) => {
    const usable = listOf(names)
      .map(textOf)
      .filter((name) => HEADER_NAME.test(name));
    // Sorted, so that the same names give the same lines, and no reload, whoever asks for them first.
    const spellings = new Map(
      usable
        .sort()
        .reverse()
        .map((name) => [name.toLowerCase(), name]),
    );
    return [...spellings.keys()].sort().map((name) => {
      const lookup = `${textOf(key)},concat(|${operation}|${name}),map(${textOf(map)})`;
      const value = operation === "del" ? "" : ` %[${lookup},url_dec(1)]`;
      return `${ruleSet} ${operation}-header ${spellings.get(name)}${value} if { ${lookup} -m found }\n`;
    });
  });
  return trusted(rules.join(""));
}

function validateCidrList(value: unknown): unknown {
  const ranges = manyOf(value).flatMap((text) => textOf(text).match(/[^\s,]+/g) ?? []);
  const bad = ranges.length === 0 ? "" : ranges.find((range) => !tryParse(cidr, range));
  if (bad !== undefined) throw new UnsafeValue(bad, "is not an address or a CIDR");
  return trusted(ranges.join(" "));
}

function hostMatchCondition(hosts: unknown): unknown {
  const groups = manyOf(hosts).map((host) => matching(host, /^(\*\.)?\w[\w.-]*$/, "a host").replace(/^\*/, ""));
  if (groups.length === 0) return trusted("{ always_false }");
  return trusted(`{ var(txn.host_match) -m str ${groups.join(" ").toLowerCase()} }`);
}

/** The helpers that only check or make text. */
export const TEXT_HELPERS: Functions = {
  validateConfigValue(value) {
    matching(value, /^[\w.,:;=@+*/~!?&^|-]+$/, "a single token");
    return value;
  },
  validateCidrList,
  hostMatchCondition,
  headerModifierRules,
  serverName: (pod) => textOf(pod).replace(/[^\w.-]/g, "-"),
};
