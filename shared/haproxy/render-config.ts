import { byText } from "../base/digest.ts";
import type { ObjectRef } from "../base/objects.ts";
import { type Code, cfg, comment, linesOf } from "../base/printer.ts";
import type { Work } from "../base/work.ts";
import { inRunningOrder, readRule, withImpliedFilters, withNamedDefaults, withScopedAllows } from "./admin-rules.ts";
import { Builder, type Fragment, type RenderInputs } from "./builders/builder.ts";
import { withEarlyExits } from "./early-exits.ts";
import type { ConfigContext, Lazy } from "./feature.ts";
import { endOfRequest } from "./features/counting/end-of-request.ts";
import { withEndOfRequest } from "./features/counting/log-hook.ts";
import { largeBuffers } from "./features/large-bodies/render.ts";
import { withHandOver } from "./features/process/hand-over.ts";
import { BODY_ACL } from "./features/request-body.ts";
import { ALL_FLAGS, flagAcl } from "./flags.ts";
import { bufferLines, quietSubrequests } from "./global-section.ts";
import type { Item } from "./items.ts";
import { flatRules, type ProxyRule, type ProxyRules } from "./proxy-rules.ts";
import { preloadedDefaults } from "./render-backend.ts";
import { STAGES, type Stage, trafficPoints } from "./stages.ts";

/** The object that answers for the settings. */
export function controllerRef({ cluster }: RenderInputs): ObjectRef {
  const [namespace = "", name = "settings"] = cluster.options.configMap?.split("/") ?? [];
  return { kind: "ConfigMap", namespace, name };
}

export function renderGlobal(inputs: RenderInputs): Fragment {
  const builder = new Builder(inputs, controllerRef(inputs));
  for (const feature of inputs.features) feature.global?.(builder);
  return builder.fragment;
}

/** All that the http and https frontends have in common: everything after their binds. */
function* trafficRules(context: ConfigContext, name: string): Work<Code[]> {
  const own: ProxyRule[] = [];
  for (const prefix of trafficPoints(name)) yield void own.push(...context.point(prefix));
  const rules = withEarlyExits(withScopedAllows(own), context);
  yield;
  const gates = [...ALL_FLAGS.map(flagAcl), ...BODY_ACL];
  return [...gates, ...inRunningOrder(withHandOver(rules, context))];
}

function* sections(context: ConfigContext): Work<Code[]> {
  const { point } = context;
  const global = point("global-settings-");
  const buffers = bufferLines(context);
  return [
    cfg`global`,
    ...global,
    ...buffers,
    ...largeBuffers([...global, ...buffers], context),
    cfg`defaults hawser`,
    ...point("defaults-settings-"),
    ...point("global-top-"),
    cfg`frontend stats from hawser`,
    ...point("frontend-log-"),
    ...point("status-bind-"),
    ...inRunningOrder([...point(STAGES.customStats), ...point("status-extra-")]),
    cfg`frontend http from hawser`,
    ...point("http-bind-main"),
    ...point("http-bind-extra-"),
    ...(yield* trafficRules(context, "http")),
    cfg`frontend https from hawser`,
    ...point("https-bind-main"),
    ...point("https-bind-extra-"),
    ...(yield* trafficRules(context, "https")),
    ...point("frontends-"),
    ...point("backends-"),
    ...quietSubrequests(global),
  ];
}

/** Everything that is the same for all routes. A snippet from an object or the admin replaces a built-in of its name. */
export function* renderConfig(inputs: RenderInputs, contributed: readonly Item<"snippet">[]): Work<Fragment> {
  const builder = new Builder(inputs, controllerRef(inputs));
  const snippets = new Map<string, Lazy<ProxyRules>>();
  const point = (prefix: string): ProxyRule[] =>
    [...snippets]
      .filter(([name]) => name.startsWith(prefix))
      .sort(([a], [b]) => byText(a, b))
      .flatMap(([name, source]) => {
        const rules = flatRules(typeof source === "function" ? source() : source);
        const lines = rules.flatMap((rule) => (rule.phase ? rule : linesOf([rule])));
        return lines.length > 0 ? [comment(name), ...lines] : [];
      });
  const { cluster, settings, runtime } = builder;
  const { features } = inputs;
  const context: ConfigContext = { cluster, settings, runtime, global: cluster.global, features, point, builder };

  for (const feature of features) {
    for (const [stage, rules] of Object.entries(feature.rules?.(context) ?? {}))
      snippets.set(STAGES[stage as Stage], rules);
    for (const [name, source] of Object.entries(feature.snippets?.(context) ?? {})) snippets.set(name, source);
    for (const [name, role] of Object.entries(feature.maps ?? {})) builder.add({ kind: "map", name, role });
    yield;
  }
  for (const { name, lines } of contributed) snippets.set(name, lines.map(readRule));
  for (const defaults of preloadedDefaults(builder)) builder.add(defaults);
  const backendRules = point("backend-defaults-");
  const gates = ALL_FLAGS.filter((flag) => backendRules.some(({ gate }) => gate === flag));
  const blocks = yield* sections(context);
  yield;
  const lines = withEndOfRequest(withNamedDefaults(linesOf(blocks)), endOfRequest(context));
  yield;
  builder.add({
    kind: "config",
    lines: withImpliedFilters(lines, runtime.version),
    backendLines: linesOf([...gates.map(flagAcl), ...backendRules]),
  });
  return builder.fragment;
}
