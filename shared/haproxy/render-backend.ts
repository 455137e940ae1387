import { byText, digest } from "../base/digest.ts";
import { errorText, quote } from "../base/findings.ts";
import { type Code, cfg, directivesOf, linesOf } from "../base/printer.ts";
import { Recent } from "../base/recent.ts";
import { BackendBuilder } from "./builders/backend.ts";
import type { BackendRequest, Builder, Fragment, RenderInputs } from "./builders/builder.ts";
import { SERVICE_MAP } from "./features/access-log.ts";
import { defaultLines, TCP_LINES } from "./features/backend-defaults.ts";
import { poolOptions } from "./features/connections/young-connections.ts";
import { manyAttempts } from "./features/patience.ts";
import type { Item, Items } from "./items.ts";
import { serversOf } from "./servers.ts";

type Slots = Iterable<readonly [slot: string, Code]>;

const REFUSAL = cfg`
  http-request set-var(txn.denied_by) str(route_closed)
  http-request deny deny_status 503`;
const CLOSED: Slots = [["closed", REFUSAL]];

/** Thousands of backends have a few shapes between them, and so share their lines. */
const shapes = new Recent<Pick<Item<"profile">, "name" | "lines">>(64);

function shapeOf(blocks: Code[], mode: string): Pick<Item<"profile">, "name" | "lines"> {
  const key = [mode, ...blocks.map(({ code, origin }) => (origin ? JSON.stringify([code, origin]) : code))].join("\n");
  const known = shapes.get(key);
  if (known) return known;
  const lines = linesOf(blocks);
  return shapes.keep(key, { name: `hawser-be-${digest([mode, lines.map(({ code }) => code)])}`, lines });
}

export function defaultsItem(slots: Slots, mode: Items["profile"]["mode"] = "http"): Item<"profile"> {
  const blocks = [...new Map(slots)].sort(([a], [b]) => byText(a, b)).map(([, code]) => code);
  const { name, lines } = shapeOf(blocks, mode);
  return { kind: "profile", name, mode, lines };
}

export function isClosedBackend({ profile }: Item<"backend">): boolean {
  return profile === defaultsItem(CLOSED).name;
}

/** The `defaults` sections that are loaded before any backend uses them, since HAProxy cannot add one at runtime. */
export function preloadedDefaults(builder: Builder): Item<"profile">[] {
  const { settings, cluster, inputs } = builder;
  const stock = [{}, ...inputs.features.flatMap((feature) => feature.preloaded?.(builder) ?? [])];
  const extras = [{}, ...inputs.features.flatMap((feature) => feature.preloadedWith?.(builder) ?? [])];
  const variants = extras.flatMap((slots) => stock.map((shape) => ({ ...shape, ...slots })));
  const bases = cluster.global.classBackends.flatMap((defaults) => {
    const [lines, many] = [defaultLines(defaults), manyAttempts(settings, defaults)];
    return many ? [lines, { ...lines, ...many }] : [lines];
  });
  return [
    defaultsItem(CLOSED),
    ...(settings.gateways.enabled ? [TCP_LINES, {}] : []).map((lines) => defaultsItem(Object.entries(lines), "tcp")),
    ...bases.flatMap((lines) => variants.map((variant) => defaultsItem(Object.entries({ ...lines, ...variant })))),
  ];
}

function reportMissing(builder: BackendBuilder): void {
  const { request, service, serviceKey, servicePort } = builder;
  if (servicePort) return;
  const fault = service ? `has no TCP port ${quote(String(request.target.port ?? ""))}` : "does not exist";
  builder.report("warning", "ServiceNotFound", { cause: `Service ${serviceKey} ${fault}, so its requests get 503` });
}

export function renderBackend(inputs: RenderInputs, request: BackendRequest): Fragment {
  const builder = new BackendBuilder(inputs, request);
  const { name, mode = "http" } = request;
  reportMissing(builder);
  try {
    for (const feature of inputs.features) feature.backend?.(builder);
  } catch (error) {
    builder.close("RenderFailed", { cause: `${errorText(error)}, so backend ${name} answers 503` });
  }
  const body = linesOf(builder.body);
  const { name: profile, lines } = defaultsItem(builder.shared, mode);
  const origin = builder.admit([name, profile, directivesOf(body), builder.serverOptions]);
  builder.entry(SERVICE_MAP, name, builder.serviceKey);

  if (builder.isClosed || !origin) {
    const closed = mode === "http" ? defaultsItem(CLOSED) : defaultsItem([], mode);
    const comments = body.filter(({ code }) => code.startsWith("#"));
    builder.add(closed);
    builder.add({ kind: "backend", name, profile: closed.name, body: comments, servers: [] });
    return builder.fragment;
  }
  const { serviceKey: service, servicePort: port, podTerms } = builder;
  const options = builder.serverOptions.concat(poolOptions(builder), builder.podOptions);
  const servers = serversOf({ options, pool: podTerms.pool }, builder.servers);
  const following = port && builder.followsPods && { pods: { service, port, options, ...podTerms } };
  builder.add({ kind: "profile", name: profile, mode, lines, origin });
  const { drainTimeout } = builder.policy;
  const draining = drainTimeout !== undefined && { drainTimeout };
  builder.add({ kind: "backend", name, profile, body, servers, origin, ...draining, ...following });
  return builder.fragment;
}
