// What each feature costs a request, and whether memory stays flat under it.
import { controllerMap, ingress, service } from "../../lab/objects.js";
import { startProxy } from "../../lab/proxy.js";
import { gateway, listener, route, rule, withGateways } from "../../lab/routes.js";
import { startWaf } from "../../lab/waf.js";
import { load, SETTINGS, startOrigin, takeTurns, workerOf } from "../load.js";
import { residentSize } from "../memory.js";
import { median, printRow, rangeOf, verdict } from "../report.js";
import { chosen, SCENARIOS } from "./scenarios.js";

/** What the allocator and Lua's collector may add or give back without anything having leaked. */
const FLAT_WITHIN_MIB = 5;

/** On a port of its own, a plain route has no condition at all. */
const GATEWAY_PORT = 8080;
const PATH = { path: "/api/items" };

async function compare(proxy, { name, headers, target }, { rounds, seconds }) {
  const sides = [
    () => load(proxy, `${name}-plain.test`, headers, seconds),
    () => load(proxy, `${name}.test`, headers, seconds),
  ];
  const [plain, feature] = (await takeTurns(sides, rounds)).map((runs) => runs.map(({ rate }) => rate));
  const ratios = feature.map((rate, round) => rate / plain[round]);
  const figures = [Math.round(median(plain)), Math.round(median(feature)), median(ratios).toFixed(2), rangeOf(ratios)];
  printRow(name, ...figures, ...(target ? [target, verdict(median(ratios) >= target)] : []));
}

/** By HAProxy's processor time, which other work on the machine disturbs less than it does the rate. */
async function compareRoutes(proxy, { name, headers, mostTime }, { rounds, seconds }) {
  const sides = [`${name}-plain.test`, `${name}.test`].map((host) => () => load(proxy, host, headers, seconds, PATH));
  const [plain, feature] = (await takeTurns(sides, rounds)).map((runs) => runs.map((run) => run.microseconds));
  const ratios = feature.map((time, round) => time / plain[round]);
  const figures = [median(plain), median(feature), median(ratios).toFixed(2), rangeOf(ratios)];
  printRow(name, ...figures, ...(mostTime ? [mostTime, verdict(median(ratios) <= mostTime)] : []));
}

/** On a proxy of their own, so that the Ingresses are measured without Gateways. */
async function runRoutes(scenarios, origin, options) {
  const routes = scenarios.flatMap(({ name, rule: asked }) => [
    route(`${name}-plain`, { rules: [rule("/api")] }),
    route(name, { rules: [rule("/api", "web", asked), rule("/")] }),
  ]);
  const edge = gateway("edge", [listener("HTTP", GATEWAY_PORT)]);
  const proxy = await startProxy({ objects: [withGateways(SETTINGS), edge, service("web", origin), routes] });
  proxy.port = GATEWAY_PORT;
  try {
    printRow("HTTPRoutes, processor µs per request", "plain", "feature", "ratio", "range", "at most");
    for (const scenario of scenarios) await compareRoutes(proxy, scenario, options);
  } finally {
    await proxy.stop();
  }
}

async function sendMany(proxy, { name, headers }, count) {
  let sent = 0;
  while (sent < count) sent += (await load(proxy, `${name}.test`, headers, 2)).count;
  return sent;
}

/** A tenth as many requests go first, so that heaps and pools have reached their working size. */
async function soak(proxy, scenario, waf, requests) {
  const watched = [
    [scenario.name, await workerOf(proxy)],
    ...(scenario.needsWaf ? [["waf, its sidecar", waf.pid]] : []),
  ];
  await sendMany(proxy, scenario, requests / 10);
  const before = watched.map(([, pid]) => residentSize(pid));
  const sent = await sendMany(proxy, scenario, requests);
  watched.forEach(([name, pid], position) => {
    const [from, to] = [before[position], residentSize(pid)];
    printRow(name, sent, from, to, verdict(to - from <= FLAT_WITHIN_MIB));
  });
}

export async function run(options) {
  const all = chosen(SCENARIOS, options.scenario);
  const [scenarios, ofRoutes] = [all.filter((one) => !one.rule), all.filter((one) => one.rule)];
  const proxy = await startProxy({ objects: [controllerMap(SETTINGS)] });
  const started = [proxy];
  try {
    const origin = await startOrigin(proxy.folder);
    const waf = scenarios.some(({ needsWaf }) => needsWaf) ? await startWaf(proxy) : undefined;
    started.push(origin, ...(waf ? [waf] : []));
    const objects = [
      service("web", origin),
      service("sso", origin),
      scenarios.flatMap(({ name, nginx, ingress: common, changes }) => [
        ingress(`${name}-plain`, common),
        ingress(name, { ...common, ...changes, nginx }),
      ]),
    ];
    await proxy.apply(...objects);
    if (scenarios.length > 0) printRow("Requests per second", "plain", "feature", "ratio", "range", "at least");
    for (const scenario of scenarios) await compare(proxy, scenario, options);
    if (ofRoutes.length > 0) await runRoutes(ofRoutes, origin, options);
    if (options.requests === 0) return;
    console.log();
    printRow("Resident memory", "requests", "MiB before", "MiB after", "flat");
    for (const scenario of scenarios) if (scenario.soak) await soak(proxy, scenario, waf, options.requests);
  } finally {
    await Promise.all(started.map((one) => one.stop()));
  }
}
