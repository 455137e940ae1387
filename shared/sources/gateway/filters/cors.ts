import { quote } from "../../../base/findings.ts";
import type { Filter } from "../../../base/gateway-objects.ts";
import type { Field } from "../faults.ts";
import { applied, type Filtered, isBetween, isToken, refused } from "./filtered.ts";

const ORIGIN = /^(\*|https?:\/\/((\*\.)?([a-z\d-]+\.)*[a-z\d-]+|\*)(:\d{1,5})?)$/i;
const MOST_ENTRIES = 64;

function listFault(name: string, list: readonly string[]): string | undefined {
  const bad = list.find((one) => (name === "allowOrigins" ? !ORIGIN.test(one) : !isToken(one)));
  if (bad !== undefined) return `${quote(String(bad))} is not ${name === "allowOrigins" ? "an origin" : "a name"}`;
  if (list.length > MOST_ENTRIES) return `has more than ${MOST_ENTRIES} entries`;
  return name !== "exposeHeaders" && list.includes("*") && list.length > 1 ? "* must stand alone" : undefined;
}

export function corsFilter(asked: NonNullable<Filter["cors"]>, field: Field): Filtered {
  const { allowOrigins = [], allowMethods = [], allowHeaders = [], exposeHeaders = [], maxAge = 5 } = asked;
  for (const [name, list] of Object.entries({ allowOrigins, allowMethods, allowHeaders, exposeHeaders })) {
    const cause = listFault(name, list);
    if (cause) return refused([...field, name], cause);
  }
  if (!isBetween(maxAge, 1, 2 ** 31)) return refused([...field, "maxAge"], "must be a number of seconds, from 1");
  return applied({
    cors: {
      origins: allowOrigins.map((origin) => origin.toLowerCase()),
      methods: allowMethods.join(", "),
      headers: allowHeaders.join(", "),
      exposedHeaders: exposeHeaders.includes("*") ? "*" : exposeHeaders.join(", "),
      maxAge,
      credentials: asked.allowCredentials === true,
      isStandard: true,
    },
  });
}
