// HTTPRoutes beside Traefik. Each route names both controllers' Gateways, and the two run one after another.
import { setTimeout as sleep } from "node:timers/promises";
import { render } from "../../lab/chart.js";
import { installGatewayCrds } from "../../lab/gateway-crds.js";
import { GATEWAYS, gateway, gatewayObject, listener, route, rule, withGateways } from "../../lab/routes.js";
import { load, SETTINGS, takeTurns } from "../load.js";
import { median, printRow, printTarget, timed } from "../report.js";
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

/** Until the controller has written the status of every route, which a running cluster has long had. */
async function statusWritten(kubernetes, controllerName) {
  const isWritten = ({ status }) => status?.parents?.some((parent) => parent.controllerName === controllerName);
  const list = () => kubernetes.api("GET", "/apis/gateway.networking.k8s.io/v1/httproutes?resourceVersion=0");
  while (!(await list()).items.every(isWritten)) await sleep(AT_REST_MS);
}

/** The first start writes the status, and the second is measured. */
async function start(create, { kubernetes }, name, size) {
  const status = await using(await create(), (first) => {
    first.launch();
    return timed(() => statusWritten(kubernetes, CONTROLLERS[name]));
  });
  const controller = await create();
  const cold = await coldStart(controller, size).catch((error) => controller.stop().then(() => Promise.reject(error)));
  await sleep(AT_REST_MS);
  return [controller, { status, cold, memory: controller.memory() }];
}

async function measureHawser(stage, { routes, rounds, seconds }) {
  const create = async () => Object.assign(await hawser(stage.kubernetes), { port: POD_PORT });
  const [agent, started] = await start(create, stage, "hawser", routes);
  return using(agent, async () => {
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
  const [rival, started] = await start(() => traefik(stage.kubernetes, "kubernetesgateway"), stage, "traefik", routes);
  const [times] = await using(rival, () => takeTurns([newRoutes(rival, stage.api, true)], CHANGES.traefik));
  return { ...started, route: median(times) };
}

export function run(options) {
  return onStage(async (stage) => {
    await prepare(stage, options.routes);
    const own = await measureHawser(stage, options);
    const both = [own, await measureTraefik(stage, options)];
    printRow(`${options.routes} HTTPRoutes`, "hawser", "Traefik");
    printRow("New HTTPRoute, ms", ...both.map(({ route }) => route));
    printRow("New Ingress beside them, ms", own.ingress);
    printRow("First status of all routes, s", ...both.map(({ status }) => status / 1000));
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
