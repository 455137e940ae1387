import { translateConfigMap } from "../annotations/config-map.ts";
import { byText } from "../base/digest.ts";
import type { ObjectRef } from "../base/objects.ts";
import { type Code, cfg, comment, linesOf } from "../base/printer.ts";
import { inRunningOrder, withImpliedFilters, withNamedDefaults, withScopedAllows } from "./admin-rules.ts";
import { Builder, type Fragment, type RenderInputs } from "./builders/builder.ts";
import type { ConfigContext, SnippetSource } from "./feature.ts";
import { FEATURES } from "./features/index.ts";
import { withHandOver } from "./features/process/hand-over.ts";
import { flagAcls, maskOf, withEarlyExits } from "./flags.ts";
import { quietSubrequests, roomForAddedHeaders } from "./global-section.ts";
import type { Item } from "./items.ts";
import { stockProfiles } from "./render-backend.ts";

/** The object that answers for the settings. */
export function controllerRef({ cluster }: RenderInputs): ObjectRef {
  const [namespace = "", name = "settings"] = cluster.options.configMap?.split("/") ?? [];
  return { kind: "ConfigMap", namespace, name };
}

export function renderGlobal(inputs: RenderInputs): Fragment {
  const builder = new Builder(inputs, controllerRef(inputs));
  for (const feature of FEATURES) feature.global?.(builder);
  return builder.fragment;
}

/** All that the http and https frontends have in common: everything after their binds. */
function trafficRules(context: ConfigContext, name: string): Code[] {
  const { point } = context;
  const rules = linesOf([
    ...point("frontend-log-"),
    ...point("frontend-extra-"),
    ...point("frontend-client-"),
    ...point("frontend-routing-logic"),
    ...point(`custom-annotations-${name}:`),
    ...point("frontend-spoe-filters-"),
    ...point("frontend-spoe-set-pass-headers-"),
    ...point("frontend-spoe-set-fail-headers-"),
    ...point("frontend-filters-"),
    ...point("frontend-dispatch-"),
  ]);
  const complete = withHandOver(linesOf(withEarlyExits(withScopedAllows(rules), context)), context.runtime);
  return [...flagAcls(complete), ...inRunningOrder(complete)];
}

function sections(context: ConfigContext): Code[] {
  const { point } = context;
  const global = point("global-settings-");
  return [
    cfg`global`,
    ...global,
    ...roomForAddedHeaders(global),
    cfg`defaults hawser`,
    ...point("defaults-settings-"),
    ...point("global-top-"),
    cfg`frontend stats from hawser`,
    ...point("frontend-log-"),
    ...point("status-bind-"),
    ...inRunningOrder([...point("custom-annotations-stats:"), ...point("status-extra-")]),
    cfg`frontend http from hawser`,
    ...point("http-bind-main"),
    ...point("http-bind-extra-"),
    ...trafficRules(context, "http"),
    cfg`frontend https from hawser`,
    ...point("https-bind-main"),
    ...point("https-bind-extra-"),
    ...trafficRules(context, "https"),
    ...point("frontends-"),
    ...point("backends-"),
    ...quietSubrequests(global),
  ];
}

/** Everything that is the same for all routes. A snippet from an object or the admin replaces a built-in of its name. */
export function renderConfig(inputs: RenderInputs, contributed: readonly Item<"snippet">[]): Fragment {
  const builder = new Builder(inputs, controllerRef(inputs));
  const snippets = new Map<string, SnippetSource>();
  const point = (prefix: string): Code[] =>
    [...snippets]
      .filter(([name]) => name.startsWith(prefix))
      .sort(([a], [b]) => byText(a, b))
      .flatMap(([name, source]) => {
        const lines = linesOf(typeof source === "function" ? source() : source ? [source] : []);
        return lines.length > 0 ? [comment(name), ...lines] : [];
      });
  const { cluster, settings, runtime } = builder;
  const global = translateConfigMap(cluster.configuration.get().configMap);
  const context: ConfigContext = { cluster, settings, runtime, global, point, maskOf, builder };

  for (const feature of FEATURES) {
    for (const [name, source] of Object.entries(feature.snippets?.(context) ?? {})) snippets.set(name, source);
    for (const [name, role] of Object.entries(feature.maps ?? {})) builder.add({ kind: "map", name, role });
  }
  for (const { name, lines } of contributed) snippets.set(name, () => lines);
  for (const profile of stockProfiles(builder)) builder.add(profile);
  const backendRules = point("backend-defaults-");
  builder.add({
    kind: "config",
    lines: withImpliedFilters(withNamedDefaults(linesOf(sections(context))), runtime.version),
    backendLines: [...flagAcls(backendRules), ...backendRules],
  });
  return builder.fragment;
}
