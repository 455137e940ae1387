import { quote } from "../../../base/findings.ts";
import type { HeaderModifier } from "../../../base/gateway-objects.ts";
import type { HeaderChange } from "../../../routing/program.ts";
import type { Field } from "../faults.ts";
import { applied, type Filtered, isToken, refused, skipped, together } from "./filtered.ts";

type Direction = "requestHeaders" | "responseHeaders";
type Entry = { name: string; value?: string };

function changed(direction: Direction, action: HeaderChange["action"], { name, value }: Entry, field: Field): Filtered {
  if (!isToken(name)) return refused(field, `${quote(String(name))} is not a header name`);
  if (action !== "remove" && typeof value !== "string") return refused(field, "needs a value, in quotes");
  if (/^(content-length|transfer-encoding)$/i.test(name))
    return skipped(field, `only the proxy may change ${name}, so this change is left out`, "Remove it.");
  if (direction === "requestHeaders" && action !== "set" && /^host$/i.test(name))
    return skipped(field, "a request must have one Host, so this change is left out", "Use a URLRewrite filter.");
  if (/(?!\t)\p{Cc}/u.test(value ?? ""))
    return skipped(field, "the value has a control character, so this change is left out");
  return applied({ [direction]: [{ action, name, isLiteral: true, ...(value && { value: [value] }) }] });
}

/** Of a list's entries for one name, the first counts. */
export function headerFilter(direction: Direction, modifier: HeaderModifier, field: Field): Filtered {
  const { set = [], add = [], remove = [] } = modifier;
  const listed = (action: HeaderChange["action"], entries: Entry[]): Filtered[] => {
    const names = entries.map(({ name }) => String(name).toLowerCase());
    return entries.flatMap((entry, at) =>
      names.indexOf(names[at] ?? "") === at ? changed(direction, action, entry, [...field, action, at]) : [],
    );
  };
  const removed = remove.map((name) => ({ name }));
  return together([...listed("remove", removed), ...listed("set", set), ...listed("add", add)]);
}
