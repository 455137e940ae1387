import type { AnyObject, Kind } from "../../base/objects.ts";
import { trusted } from "../../base/template/values.ts";
import type { Endpoint } from "../../routing/backends/endpoints.ts";
import type { ServiceTarget } from "../../routing/model.ts";
import type { Settings } from "../../settings/schema.ts";

export type Definition = Settings["templateSnippets"][string];

/** Values by name, read one at a time so that a snippet depends only on those that it uses. */
export interface Lookup<V> {
  names(): readonly string[];
  get(name: string): V | undefined;
}

/** The admin's side of what a snippet can read. */
export interface AdminSources {
  definitions: Lookup<Definition>;
  settings: Lookup<unknown>;
  extraContext: Lookup<unknown>;
}

/** The cluster's side. */
export interface ClusterSources {
  list(kind: Kind): AnyObject[];
  get(kind: Kind, key: string): AnyObject | undefined;
  endpoints(target: ServiceTarget): Endpoint[];
  addresses(): readonly string[];
}

function lookupOf<V>(values: Readonly<Record<string, V>>): Lookup<V> {
  return {
    names: () => Object.keys(values).sort(),
    get: (name) => (Object.hasOwn(values, name) ? values[name] : undefined),
  };
}

export function adminSourcesOf(settings: Settings): AdminSources {
  const { templateSnippets, extraContext } = settings;
  return {
    definitions: lookupOf(templateSnippets),
    settings: lookupOf(settings),
    extraContext: lookupOf(extraContext),
  };
}

/** The admin's own values are configuration text, like the template around them. */
function asAdmins(value: unknown): unknown {
  if (typeof value === "string") return trusted(value);
  if (Array.isArray(value)) return value.map(asAdmins);
  if (typeof value !== "object" || value === null) return value;
  return new Map(Object.entries(value).map(([key, field]) => [key, asAdmins(field)]));
}

/** A map for templates, whose fields are read only when they are used. */
export function lazyMap(lookup: Lookup<unknown>): object {
  const get = (name: string | symbol): unknown => asAdmins(lookup.get(String(name)));
  return new Proxy(
    {},
    {
      get: (_, name) => get(name),
      ownKeys: () => [...lookup.names()],
      getOwnPropertyDescriptor: (_, name) =>
        lookup.get(String(name)) === undefined ? undefined : { enumerable: true, configurable: true },
    },
  );
}
