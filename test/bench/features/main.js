// What each feature costs a request, and whether memory stays flat under it.
import { controllerMap, ingress, service } from "../../lab/objects.js";
import { startProxy } from "../../lab/proxy.js";
import { startWaf } from "../../lab/waf.js";
import { load, SETTINGS, startOrigin, takeTurns, workerOf } from "../load.js";
import { residentSize } from "../memory.js";
import { median, printRow, verdict } from "../report.js";
import { SCENARIOS } from "./scenarios.js";

/** What the allocator and Lua's collector may add or give back without anything having leaked. */
const FLAT_WITHIN_MIB = 5;

async function compare(proxy, measured, { name, headers, target }, { rounds, seconds }) {
  const sides = [
    () => load(proxy, `${name}-plain.test`, headers, seconds),
    () => load(measured, `${name}.test`, headers, seconds),
  ];
  const [plain, feature] = (await takeTurns(sides, rounds)).map((runs) => runs.map(({ rate }) => rate));
  const ratios = feature.map((rate, round) => rate / plain[round]);
  const range = `${Math.min(...ratios).toFixed(2)}-${Math.max(...ratios).toFixed(2)}`;
  const figures = [Math.round(median(plain)), Math.round(median(feature)), median(ratios).toFixed(2), range];
  printRow(name, ...figures, ...(target ? [target, verdict(median(ratios) >= target)] : []));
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

function chosen(names = SCENARIOS.map(({ name }) => name)) {
  return names.map((wanted) => {
    const found = SCENARIOS.find(({ name }) => name === wanted);
    if (found) return found;
    throw new Error(`No scenario is named ${wanted}. There are: ${SCENARIOS.map(({ name }) => name).join(", ")}.`);
  });
}

export async function run(options) {
  const scenarios = chosen(options.scenario);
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
    printRow("Requests per second", "plain", "feature", "ratio", "range", "at least");
    for (const scenario of scenarios) {
      const settings = scenario.settings && controllerMap({ ...SETTINGS, ...scenario.settings });
      const own = settings && (await startProxy({ objects: [settings, ...objects] }));
      if (own) started.push(own);
      await compare(proxy, own ?? proxy, scenario, options);
    }
    if (options.requests === 0) return;
    console.log();
    printRow("Resident memory", "requests", "MiB before", "MiB after", "flat");
    for (const scenario of scenarios) if (scenario.soak) await soak(proxy, scenario, waf, options.requests);
  } finally {
    await Promise.all(started.map((one) => one.stop()));
  }
}
