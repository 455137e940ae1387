// hawser alone, with far more than is usual: routes, unrelated objects, applies at once, and paths.
import { randomBytes } from "node:crypto";
import { configMap, secret } from "../../lab/objects.js";
import { proportionalSize } from "../memory.js";
import { printRow, printTarget, timed } from "../report.js";
import { hawser } from "./controllers.js";
import { measureSettingsEdits } from "./isolation.js";
import { changes, coldStart, dryRun, served, unusedSite, WARM_REVIEWS } from "./measure.js";
import { onStage, using, withWebhook } from "./stage.js";
import { NAMESPACES, range, urlOf } from "./workload.js";

const UNRELATED = 20_000;
const GROWTH = 10;
const CONCURRENT_APPLIES = 200;
const PATHS = 1000;
/** Two runs of the same thing differ by this much. */
const NOISE = 1.2;

/** Secrets and ConfigMaps in turn, of 4 kB each. */
function* unrelatedObjects() {
  for (const number of range(0, UNRELATED)) {
    const place = { namespace: NAMESPACES[number % NAMESPACES.length] };
    yield (number % 2 ? secret : configMap)(`unrelated-${number}`, { value: randomBytes(2048).toString("hex") }, place);
  }
}

async function measure(name, size, { kubernetes, api }) {
  const result = await using(await hawser(kubernetes), async (agent) => ({
    start: await coldStart(agent, size),
    ...(await changes(agent, api, 21)),
    ...agent.memory(),
  }));
  await result.undo();
  const [admission, webhook] = await withWebhook(kubernetes, async ({ process }) => {
    await dryRun(api, WARM_REVIEWS);
    return [await dryRun(api, WARM_REVIEWS), proportionalSize(process.pid)];
  });
  const { start, route, endpoint, slowest, own, total } = result;
  printRow(name, start / 1000, route, endpoint, slowest, own, total - own, admission, webhook);
  return result;
}

async function bursts(agent, api) {
  const sites = range(0, CONCURRENT_APPLIES).map(() => unusedSite());
  const paths = range(0, PATHS).map((number) => `/part-${number}`);
  const [service, pods, wide] = unusedSite({ paths, nginx: {} });
  await api.createAll([service, pods, ...sites.flatMap((objects) => objects.slice(0, 2))]);
  const reloads = await agent.reloads();
  console.log();
  printRow("Through the webhooks", "applied ms", "served ms");
  printRow(
    `${CONCURRENT_APPLIES} applies at once`,
    await timed(() => Promise.all(sites.map(([, , route]) => api.apply(route)))),
    await timed(() => Promise.all(sites.map(([{ metadata }]) => served(agent, urlOf(metadata.name))))),
  );
  printRow(
    `One Ingress with ${PATHS} paths`,
    await timed(() => api.apply(wide)),
    await timed(() => served(agent, `${wide.metadata.name}.test${paths.at(-1)}`)),
  );
  printTarget("Reloads", (await agent.reloads()) - reloads, 0);
  console.log();
}

export function run({ routes }) {
  return onStage(async (stage) => {
    const { kubernetes, api } = stage;
    await stage.growTo(routes);
    await using(await hawser(kubernetes), async (agent) => {
      await coldStart(agent, routes);
      await withWebhook(kubernetes, () => bursts(agent, api));
    });
    const times = ["start s", "route ms", "endpoint ms", "slowest ms"];
    printRow("Ingresses", ...times, "agent MiB", "HAProxy MiB", "dry run ms", "webhook MiB");
    const usual = await measure(String(routes), routes, stage);
    await api.createAll(unrelatedObjects());
    const cluttered = await measure(`  with ${UNRELATED} unrelated Secrets and ConfigMaps`, routes, stage);
    await stage.growTo(routes * GROWTH);
    const large = await measure(`${routes * GROWTH}, with the same`, routes * GROWTH, stage);
    console.log();
    await using(await hawser(kubernetes), async (agent) => {
      await coldStart(agent, routes * GROWTH);
      await measureSettingsEdits(agent, api, routes * GROWTH);
    });
    console.log();
    printRow("Growth", "measured", "at most");
    for (const [name, field] of Object.entries({ "Cold start": "start", "New route": "route", Memory: "total" })) {
      printTarget(`${name}, with unrelated objects`, cluttered[field] / usual[field], NOISE);
      printTarget(`${name}, with ${GROWTH} times the routes`, large[field] / usual[field], GROWTH);
    }
  });
}
