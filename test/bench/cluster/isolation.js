// How long an unrelated pod's move takes while the agent has slow work to do.
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { CLIENT } from "../../lab/addresses.js";
import { controllerMap, ingress, secret } from "../../lab/objects.js";
import { workerOf } from "../load.js";
import { proportionalSize } from "../memory.js";
import { median, printRow, timed, verdict } from "../report.js";
import { inParallel } from "./api.js";
import { hawser } from "./controllers.js";
import { BETWEEN_CHANGES_MS, coldStart, served, unusedSite } from "./measure.js";
import { onStage, STAGE_SETTINGS, using } from "./stage.js";
import { podAddress, range, slice, urlOf } from "./workload.js";

const MOST_TIMES_THE_USUAL = 10;
const REPEATS = 3;
const BETWEEN_MOVES_MS = 20;
const PATIENCE_MS = 120_000;
const AT_REST_MS = 3000;
/** The moves go on while the agent saves its files and deletes what has left. */
const AFTERMATH_MS = 1000;
/** Lets the pause between reloads pass, and old workers and removed servers go. */
const BETWEEN_REPEATS_MS = 1000;
/** Pods from this number on have addresses that no site of the usual size has. */
const FIRST_MOVED = 50_000;
const FIRST_SHARED = 60_000;

const TENANTS = 60;
/** Of "secret", at the cost that most tools choose. */
const BCRYPT = "$2y$10$abcdefghijklmnopqrstuuqflPDzB6gcMhKa1rZqKiun2YGL5sa2u";
const [SHARERS, SHARED_PODS, ROLLED] = [300, 100, 25];
const [LISTED_INGRESSES, NETWORKS] = [200, 300];

const hasStatus = (agent, url, status, options) =>
  agent.status(url, options).then(
    (answer) => answer === status,
    () => false,
  );

/** Asks seldom, so that the asking takes nothing from the moves. */
async function eventually(isDone) {
  const deadline = performance.now() + PATIENCE_MS;
  while (!(await isDone())) {
    if (performance.now() > deadline) throw new Error(`This never held: ${isDone}`);
    await sleep(50);
  }
}

/** A site of its own, whose pod moves to a new address each time. Returns the delay from the apply's return. */
async function startMover(agent, api) {
  const objects = unusedSite({ nginx: { "whitelist-source-range": `${CLIENT}/32` }, paths: ["/"] });
  const { name, namespace } = objects[0].metadata;
  await api.createAll(objects);
  await served(agent, urlOf(name));
  let moves = 0;
  const move = async () => {
    const address = podAddress(FIRST_MOVED + (moves++ % (FIRST_SHARED - FIRST_MOVED)));
    await api.apply(slice(name, namespace, [address]));
    // Over new connections, since after a reload the old worker logs a line for each backend before it answers again.
    return timed(() => served(agent, urlOf(name), ({ headers }) => headers["x-pod"] === address, false));
  };
  const delays = [];
  for (const _ of range(0, 21)) delays.push(await sleep(BETWEEN_CHANGES_MS).then(move));
  return { move, usual: median(delays), undo: () => inParallel(objects, 3, api.remove) };
}

/** `disturb` resolves once HAProxy shows its change. The ratio is of each round's slowest move, as their median. */
async function measure(name, { agent, mover }, disturb, repeats = REPEATS) {
  const [rounds, lengths, reloads] = [[], [], await agent.reloads()];
  for (const round of range(0, repeats)) {
    await sleep(BETWEEN_REPEATS_MS);
    const delays = [];
    let endsAt = Number.POSITIVE_INFINITY;
    const disturbance = timed(() => disturb(round)).finally(() => (endsAt = performance.now() + AFTERMATH_MS));
    do {
      delays.push(await mover.move());
      await sleep(BETWEEN_MOVES_MS);
    } while (performance.now() < endsAt);
    lengths.push(await disturbance);
    rounds.push(delays);
  }
  const [all, slowest] = [rounds.flat(), median(rounds.map((delays) => Math.max(...delays)))];
  const ratio = slowest / mover.usual;
  const cost = [median(lengths) / 1000, ((await agent.reloads()) - reloads) / repeats];
  printRow(
    name,
    ...cost,
    all.length,
    median(all),
    slowest,
    Math.max(...all),
    ratio,
    verdict(ratio <= MOST_TIMES_THE_USUAL),
  );
}

async function withMover(scene, work) {
  const mover = await startMover(scene.agent, scene.api);
  printRow(`A pod's usual move at ${scene.routes} Ingresses, ms`, mover.usual);
  const delays = ["moves", "median ms", "slowest ms", "worst ms"];
  printRow("During", "takes s", "reloads", ...delays, "slowest/usual", `at most ${MOST_TIMES_THE_USUAL}`);
  await work({ ...scene, mover });
  await mover.undo();
  console.log();
}

async function settingsEdits(scene, repeats) {
  const { agent, api, routes } = scene;
  const edit = (settings, data) => api.apply(controllerMap({ ...STAGE_SETTINGS, ...settings }, data));
  const reload = async (settings) => {
    const before = await workerOf(agent);
    await edit(settings);
    await eventually(async () => (await workerOf(agent).catch(() => before)) !== before);
  };
  const editTimeout = (round) => reload({ timeouts: { client: `${31 + round}s` } });
  await measure("A settings edit that reloads", scene, editTimeout, repeats);
  await reload({});

  // Which site changes last is not known, so fifty are asked.
  const sample = range(0, 50).map((number) => urlOf(`site-${10 * Math.floor((number * routes) / 500)}`));
  const limitBodies = async (isLimited) => {
    await edit({}, isLimited ? { "proxy-body-size": "1k" } : {});
    const post = { method: "POST", body: "x".repeat(2000) };
    for (const url of sample) await eventually(() => hasStatus(agent, url, isLimited ? 413 : 200, post));
  };
  await measure("A settings edit that changes most routes", scene, (round) => limitBodies(round % 2 === 0), repeats);
  await limitBodies(false);
}

/** Also for a cluster of another size. */
export function measureSettingsEdits(agent, api, routes, repeats = REPEATS) {
  return withMover({ agent, api, routes }, (scene) => settingsEdits(scene, repeats));
}

async function passwords(scene) {
  const { agent, api } = scene;
  const authorization = `Basic ${btoa("ann:secret")}`;
  const addTenant = async (number) => {
    const name = `tenant-${number}`;
    const objects = unusedSite({ name, paths: ["/"], nginx: { "auth-type": "basic", "auth-secret": name } });
    const other = () => `$2y$10$${randomBytes(11).toString("hex").slice(1)}u${BCRYPT.slice(-31)}`;
    const auth = `ann:${BCRYPT}\nbob:${other()}\ncy:${other()}\n`;
    await api.createAll([secret(name, { auth }, objects[0].metadata), ...objects]);
    return () => hasStatus(agent, urlOf(name), 200, { headers: { authorization } });
  };
  for (const isServed of await Promise.all(range(0, TENANTS).map(addTenant))) await eventually(isServed);
  await measure(`A new password Secret among ${TENANTS}`, scene, async (round) =>
    eventually(await addTenant(TENANTS + round)),
  );
}

/** A Service with one pod, behind many Ingresses. `putPods` gives it the usual number, and waits for every backend. */
async function share({ agent, api }) {
  const [service] = unusedSite({ name: "shared" });
  const { namespace } = service.metadata;
  const podsFrom = (first) => range(first, first + SHARED_PODS).map((number) => podAddress(FIRST_SHARED + number));
  const names = range(0, SHARERS).map((number) => `sharer-${number}`);
  const sharers = names.map((name) => ingress(name, { namespace, className: "nginx", service: "shared" }));
  const objects = [service, slice("shared", namespace, podsFrom(0).slice(0, 1)), ...sharers];
  await api.createAll(objects);
  for (const name of names) await served(agent, urlOf(name));
  const putPods = async (first) => {
    const pods = slice("shared", namespace, podsFrom(first));
    const newest = pods.endpoints.at(-1).targetRef.name;
    await api.apply(pods);
    const backends = (await agent.runtimeApi("show backend")).split("\n").filter((name) => name.includes("_sharer-"));
    for (const backend of backends.reverse()) {
      await eventually(async () => (await agent.runtimeApi(`get weight ${backend}/${newest}`)).includes("initial"));
    }
  };
  return { putPods, undo: () => inParallel(objects.toReversed(), 4, api.remove) };
}

async function sharedRoll(scene) {
  const { putPods, undo } = await share(scene);
  await putPods(0);
  const name = `Rolling ${ROLLED} of ${SHARED_PODS} pods that ${SHARERS} Ingresses share`;
  await measure(name, scene, (round) => putPods((round + 1) * ROLLED));
  await undo();
}

/** Each Ingress has a server of its own for each pod. In a large cluster, garbage would hide what they take. */
async function serverMemory(scene) {
  const { putPods, undo } = await share(scene);
  const memory = async () => {
    await sleep(AT_REST_MS);
    return [scene.agent.process.pid, await workerOf(scene.agent)].map(proportionalSize);
  };
  const before = await memory();
  await putPods(0);
  const perServer = (await memory()).map((size, at) => ((size - before[at]) * 1024) / (SHARERS * (SHARED_PODS - 1)));
  printRow("A shared Service's server, KiB: agent, HAProxy", ...perServer);
  await undo();
}

async function addressList(scene) {
  const { agent, api, routes } = scene;
  const urls = range(0, routes / 10).map((number) => urlOf(`site-${10 * number}`));
  const allow = async (round) => {
    const from = `198.19.0.${10 + round}`;
    const networks = range(2, NETWORKS).map(
      (number) => `${11 + round}.${number % 250}.${8 * Math.floor(number / 250)}.0/21`,
    );
    await api.apply(controllerMap(STAGE_SETTINGS, { "whitelist-source-range": [CLIENT, from, ...networks].join() }));
    await eventually(() => hasStatus(agent, urls[0], 403, { from: "198.19.0.9" }));
    for (const url of urls) await eventually(() => hasStatus(agent, url, 200, { from }));
  };
  await allow(REPEATS);
  await measure(`A global list of ${NETWORKS} networks, ${routes} Ingresses`, scene, allow);
  const sizes = [...(await agent.runtimeApi("show map")).matchAll(/entry_cnt=(\d+)/g)].map(([, size]) => Number(size));
  const entries = sizes.reduce((sum, size) => sum + size);
  printRow("  Entries in all maps", entries);
  await api.apply(controllerMap(STAGE_SETTINGS));
}

export function run({ routes, scenario }) {
  // The list holds for every Ingress, so it has a cluster of its own size.
  const scenes = [
    [LISTED_INGRESSES, { servers: serverMemory, addresses: addressList }],
    [routes, { settings: settingsEdits, roll: sharedRoll, passwords }],
  ];
  return onStage(async ({ kubernetes, api, growTo }) => {
    for (const [size, scenarios] of scenes) {
      const chosen = Object.keys(scenarios).filter((name) => scenario?.includes(name) ?? true);
      if (chosen.length === 0) continue;
      await growTo(size);
      await using(await hawser(kubernetes), async (agent) => {
        await coldStart(agent, size);
        await withMover({ agent, api, routes: size }, async (scene) => {
          for (const name of chosen) await scenarios[name](scene);
        });
      });
    }
  });
}
