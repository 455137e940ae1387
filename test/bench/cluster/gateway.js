// HTTPRoutes beside Traefik. Each route names both controllers' Gateways, and the two run one after another.
import { setTimeout as sleep } from "node:timers/promises";
import { render } from "../../lab/chart.js";
import { installGatewayCrds } from "../../lab/gateway-crds.js";
import { GATEWAYS, gateway, gatewayObject, listener, route, rule, withGateways } from "../../lab/routes.js";
import { load, SETTINGS, takeTurns } from "../load.js";
import { median, printRow, printTarget, timed } from "../report.js";
import { inParallel } from "./api.js";
import { hawser, traefik } from "./controllers.js";
import { BETWEEN_CHANGES_MS, coldStart, served, unusedSite } from "./measure.js";
import { onStage, using } from "./stage.js";
import { range, site, urlOf } from "./workload.js";

const CONTROLLERS = { hawser: "hawser.dev/gateway-controller", traefik: "traefik.io/gateway-controller" };
/** The first of the pod ports, which the only Gateway gets. */
const POD_PORT = 20_000;
const CHANGES = { hawser: 41, traefik: 5 };
const AT_REST_MS = 3000;

const REWRITE = { type: "URLRewrite", urlRewrite: { path: { type: "ReplacePrefixMatch", replacePrefixMatch: "/v2" } } };
const ADDED = { type: "RequestHeaderModifier", requestHeaderModifier: { set: [{ name: "x-site", value: "shop" }] } };
const BETA = { headers: [{ name: "x-version", value: "beta" }] };

/** Routes take these in turn. */
const MIX = [
  (service) => [rule("/", service)],
  (service) => [rule({ path: { value: "/api" }, ...BETA }, service, { filters: [REWRITE] }), rule("/", service)],
  (service) => [rule("/api", service, { filters: [REWRITE] })],
  (service) => [rule("/", service, { filters: [ADDED] })],
  (service) => [rule("/api", service), rule("/static", service)],
];

function routeFor({ metadata: { name, namespace } }, rules = MIX[0](name)) {
  return route(name, { namespace, parent: Object.keys(CONTROLLERS), rules });
}

async function prepare({ kubernetes, api }, size) {
  await installGatewayCrds(kubernetes);
  const chart = await render({ settings: { gateways: GATEWAYS } });
  const isNeeded = ({ kind, metadata }) => /Role/.test(kind) || (kind === "Service" && metadata.name === "hawser");
  await kubernetes.apply(chart.filter(isNeeded), withGateways(SETTINGS));
  for (const [name, controllerName] of Object.entries(CONTROLLERS)) {
    const { metadata, ...rest } = gatewayObject("GatewayClass", name, { controllerName });
    await api.createAll([{ ...rest, metadata: { name } }, gateway(name, [listener("HTTP", 80)], { className: name })]);
  }
  await api.createAll(
    range(0, size).flatMap((number) => {
      const [service, slice] = site(number);
      return [service, slice, routeFor(service, MIX[number % MIX.length](service.metadata.name))];
    }),
  );
}

/** A side for `takeTurns`: from the API server's answer to the first request that is served. */
function newRoutes(controller, api, asRoute) {
  return async () => {
    const [service, slice, ingress] = unusedSite({ className: "hawser", nginx: {}, paths: ["/"] });
    await api.createAll([service, slice]);
    await sleep(BETWEEN_CHANGES_MS);
    await api.apply(asRoute ? routeFor(service) : ingress);
    return timed(() => served(asRoute ? controller : { ...controller, port: 80 }, urlOf(service.metadata.name)));
  };
}

const ROUTES = "/apis/gateway.networking.k8s.io/v1/httproutes?resourceVersion=0";

function entryOf({ status }, name) {
  return status?.parents?.find(({ controllerName }) => controllerName === CONTROLLERS[name]);
}

/** Runs a controller until the routes are as wanted, and gives them. */
async function runUntil(controller, kubernetes, isDone) {
  controller.launch();
  for (;;) {
    await sleep(1000);
    const { items } = await kubernetes.api("GET", ROUTES);
    if (isDone(items)) return controller.stop().then(() => items);
  }
}

/** Traefik writes five statuses a second, and serves nothing until it is done. So its first is copied to all routes. */
async function copyStatus({ kubernetes, api }, create) {
  const isWritten = (route) => entryOf(route, "traefik");
  await runUntil(await create(), kubernetes, (routes) => routes.some(isWritten));
  const { items } = await kubernetes.api("GET", ROUTES);
  const { parents } = items.find(isWritten).status;
  const entries = parents.filter(({ controllerName }) => controllerName === CONTROLLERS.traefik);
  const lacking = items.filter((route) => !isWritten(route));
  await inParallel(lacking, 8, (route) => api.putStatus(route, { parents: [...entries, ...route.status.parents] }));
}

/** On routes whose status is written already, as that of a running cluster is. */
async function start(controller, size) {
  const cold = await coldStart(controller, size);
  await sleep(AT_REST_MS);
  return { cold, memory: controller.memory() };
}

async function measureHawser(stage, { routes, rounds, seconds }) {
  const create = async () => Object.assign(await hawser(stage.kubernetes), { port: POD_PORT });
  const isWritten = (all) => all.every((route) => entryOf(route, "hawser"));
  const status = await timed(async () => runUntil(await create(), stage.kubernetes, isWritten));
  return using(await create(), async (agent) => {
    const started = { status, ...(await start(agent, routes)) };
    const reloads = await agent.reloads();
    const times = await takeTurns(
      [true, false].map((asRoute) => newRoutes(agent, stage.api, asRoute)),
      CHANGES.hawser,
    );
    const side = (host) => async () =>
      (await load(agent, host, { "x-version": "beta" }, seconds, { path: "/api/cart" })).microseconds;
    const [plain, matched] = await takeTurns([side("site-0.test"), side("site-1.test")], rounds);
    const [route, ingress] = times.map(median);
    const ratio = median(matched.map((cost, round) => cost / plain[round]));
    const costs = { plain: median(plain), matched: median(matched), ratio };
    return { ...started, route, ingress, ...costs, reloads: (await agent.reloads()) - reloads };
  });
}

async function measureTraefik(stage, { routes }) {
  const create = () => traefik(stage.kubernetes, "kubernetesgateway");
  await copyStatus(stage, create);
  return using(await create(), async (rival) => {
    const started = await start(rival, routes);
    const [times] = await takeTurns([newRoutes(rival, stage.api, true)], CHANGES.traefik);
    return { ...started, route: median(times) };
  });
}

export function run(options) {
  return onStage(async (stage) => {
    await prepare(stage, options.routes);
    const own = await measureHawser(stage, options);
    const both = [own, await measureTraefik(stage, options)];
    printRow(`${options.routes} HTTPRoutes`, "hawser", "Traefik");
    printRow("New HTTPRoute, ms", ...both.map(({ route }) => route));
    printRow("New Ingress beside them, ms", own.ingress);
    printRow("First status of all routes, s", own.status / 1000);
    printRow("Cold start, s", ...both.map(({ cold }) => cold / 1000));
    printRow("Memory after the start, MiB", ...both.map(({ memory }) => memory.total));
    printRow("CPU per request, µs: plain", own.plain);
    printRow("  with a header match and a prefix rewrite", own.matched);
    console.log();
    printRow("Targets", "measured", "at most");
    printTarget("New HTTPRoute / new Ingress", own.route / own.ingress, 1.5);
    printTarget("Header match and prefix rewrite / plain", own.ratio, 1.4);
    printTarget("Reloads", own.reloads, 0);
  });
}
