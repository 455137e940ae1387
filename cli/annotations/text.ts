import type { Offer } from "../../shared/app/offer/schema.ts";
import { oneLine } from "../../shared/base/findings.ts";
import { visible } from "../visible.ts";
import { CUSTOM_DIALECT, type Entry } from "./entries.ts";

/** Up to this many matches are shown in full. */
const MOST_IN_FULL = 5;

type Facts = Record<string, string | string[] | false | undefined>;

function block(title: string, facts: Facts): string {
  const lines = Object.entries(facts).flatMap(([name, texts]) =>
    [texts || []].flat().map((text) => `  ${`${name}:`.padEnd(12)}${visible(oneLine(text))}`),
  );
  return [visible(title), ...lines].join("\n");
}

function inFull(entry: Entry): string {
  const { closes, configMapDefault, reloads } = entry.more;
  const usual = configMapDefault && `from the ConfigMap key ${configMapDefault}`;
  return block(entry.key, {
    Status: entry.status,
    Use: entry.use,
    On: entry.on.join(", "),
    Effect: entry.note,
    Type: entry.type,
    Values: entry.values,
    Hint: entry.message,
    Limit: entry.limits,
    "If invalid": closes && `closes ${closes === "host" ? "every route of its hosts" : "its routes"} with 503`,
    Default: entry.default === undefined ? usual : `${JSON.stringify(entry.default)}, by policy`,
    Reloads: reloads,
  });
}

function inBrief(entries: readonly Entry[]): string {
  const width = Math.max(...entries.map(({ key }) => key.length));
  const rows = entries.flatMap(({ key, status, note, use = "allowed", limits = [], default: value }) => {
    const terms = [...(value === undefined ? [] : [`the default is ${JSON.stringify(value)}.`]), ...limits];
    const row = `${key.padEnd(width)}  ${(use === "allowed" ? status : use).padEnd(9)}  ${note}`;
    return [row, ...terms.map((text) => `    ${visible(text)}`)];
  });
  return rows.join("\n");
}

/** Custom annotations are always shown in full, since their values are written nowhere else. */
export function entriesText(entries: readonly Entry[]): string {
  const isFull = ({ dialect }: Entry): boolean => entries.length <= MOST_IN_FULL || dialect === CUSTOM_DIALECT;
  const brief = entries.filter((one) => !isFull(one));
  return [...entries.filter(isFull).map(inFull), ...(brief.length > 0 ? [inBrief(brief)] : [])].join("\n\n");
}

export function policiesText({ namespace, classes, policies }: Offer): string {
  const title = `Namespace ${namespace}, for the classes ${classes.join(", ") || "(none)"}`;
  const each = policies.map(({ name, action, only, annotations, hosts, rules }) =>
    block(`Policy ${name}${action === "warn" ? ", which only warns" : ""}`, {
      Only: only,
      Allows: annotations,
      Hosts: hosts && (hosts.join(", ") || "none"),
      Rule: rules,
    }),
  );
  return [visible(title) + (each.length === 0 ? ". No policy applies." : ""), ...each].join("\n\n");
}
