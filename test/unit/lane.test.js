// The agent's real loop, with an HAProxy that only notes the order of what it is told.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { ConfigurationKeeper } from "../../agent/configuration.ts";
import { RunningProxy } from "../../agent/haproxy/proxy.ts";
import { StateFolder } from "../../agent/haproxy/state-folder.ts";
import { Lane } from "../../agent/lane.ts";
import { Loop } from "../../agent/loop.ts";
import { createMetrics } from "../../agent/metrics.ts";
import { OwnersKeeper } from "../../agent/owners.ts";
import { Reconciler } from "../../agent/reconciler.ts";
import { readConfiguration } from "../../shared/app/controller-map.ts";
import { Inbox } from "../../shared/app/inbox.ts";
import { Moves } from "../../shared/app/moves.ts";
import { keyOf } from "../../shared/base/objects.ts";
import { controllerRef } from "../../shared/haproxy/render-config.ts";
import { controllerMap, ingress, nginxIngress, service } from "../lab/objects.js";
import { unsettled } from "./model.js";

const QUICK = { reload: { minInterval: 1 } };
const range = (length) => Array.from({ length }, (_, number) => number);
const pod = (name, number) => ({ name, address: `192.0.${2 + (number >> 8)}.${number % 256}`, port: 8080 });
const moveTo = (number) => service("lone", pod("p", number))[1];
const isMove = (number) => (line) => line.includes("_lone_") && line.includes(` addr ${pod("p", number).address} `);

async function start(...objects) {
  const folder = new StateFolder(mkdtempSync(join(tmpdir(), "hawser-")));
  const own = [controllerMap(QUICK), ingress("lone", { service: "lone" }), service("lone", pod("p", 7))];
  const { configuration } = readConfiguration(own[0].data, {});
  const desired = unsettled(configuration, [...own, ...objects], { configMap: "hawser/hawser" });
  const [{ cluster }, log, metrics] = [desired, pino({ level: "silent" }), createMetrics()];
  const scene = { desired, lines: [], onLine() {}, source: {} };
  const tell = (line) => scene.lines.push(line) && scene.onLine(line);
  const master = { log, version: async () => 304, oldWorkers: async () => 0 };
  master.reload = async () => ({ succeeded: true, log: tell("reload") ?? "" });
  const proxy = new RunningProxy(master, folder, () => {});
  let token;
  Object.assign(proxy.api, {
    run: async (commands) => commands.map(() => "deleted"),
    worker: async () => "1",
    generation: async () => token,
    greet: async (first) => (token = first),
    async perform(steps, _session, next = token) {
      token = next;
      for (const { line } of steps.flatMap(({ commands = [] }) => commands)) tell(line);
      await new Promise(setImmediate);
    },
  });
  const inbox = new Inbox(cluster);
  const reconciler = new Reconciler({
    ...{ source: scene.source, desired, inbox, proxy, listeners: [], metrics, log },
    lane: new Lane(new Moves(desired, inbox), proxy, metrics),
    keeper: new ConfigurationKeeper(cluster, controllerRef(desired), "", [], metrics),
    owners: new OwnersKeeper(cluster, { load() {}, save() {} }, log),
  });
  const loop = new Loop(reconciler, async () => {});
  void loop.run();
  onTestFinished(() => loop.stop().then(() => rmSync(folder.path, { recursive: true })));
  await expect.poll(() => loop.hasSynced, { timeout: 20_000 }).toBe(true);
  scene.lines.length = 0;
  const put = (...some) => some.flat().forEach((one) => void loop.take(one.kind, keyOf(one.metadata), one));
  const seen = (isWanted) => expect.poll(() => scene.lines.some(isWanted), { timeout: 20_000 }).toBe(true);
  return Object.assign(scene, { proxy, reconciler, put, seen });
}

const sites = range(120).map((number) => nginxIngress(`site-${number}`));

test("a pod's move reaches HAProxy before a settings edit is computed, and is not undone by it", async () => {
  const scene = await start(sites, service("web", pod("w", 9)));
  const { desired, proxy, reconciler, put, seen } = scene;
  const config = desired.items.get("config");
  const states = [];
  scene.onLine = (line) => void (isMove(8)(line) && states.push(desired.items.get("config") === config));
  // The move comes once the graph has begun to settle, and so is no part of the state that gets loaded.
  desired.cluster.ingresses.views.subscribe((key, _, previous) => {
    if (previous && key === "default/site-0") queueMicrotask(() => put(moveTo(8)));
  });
  put(controllerMap({ ...QUICK, timeouts: { client: "31s" } }, { "proxy-body-size": "1k" }));
  await seen((line) => line === "reload");
  await expect.poll(() => reconciler.isInSync).toBe(true);
  expect(states).toEqual([true]);
  expect(scene.lines.filter((line) => line.includes("_lone_"))).toHaveLength(1);
  expect(proxy.running.items.get("backend default_lone_svc_lone_80").servers[0].address).toBe("192.0.2.8");
});

test("a stream of moves starves no settings edit", async () => {
  const scene = await start(sites, service("web", pod("w", 9)));
  let number = 10;
  scene.onLine = (line) => {
    if (isMove(number)(line) && !scene.lines.includes("reload")) queueMicrotask(() => scene.put(moveTo(++number)));
  };
  scene.put(controllerMap({ ...QUICK, timeouts: { client: "31s" } }), moveTo(number));
  await scene.seen((line) => line === "reload");
  expect(number).toBeGreaterThan(12);
});

test("one pod's move overtakes the roll of a Service that many Ingresses share", async () => {
  const pods = (name) =>
    service(
      "web",
      range(25).map((number) => pod(`${name}-${number}`, 100 + number)),
    );
  const scene = await start(sites.slice(0, 40), pods("old"));
  scene.onLine = () => void (scene.lines.length === 1 && queueMicrotask(() => scene.put(moveTo(8))));
  scene.put(pods("new"));
  await expect.poll(() => scene.lines.filter((line) => line.startsWith("add server")).length).toBe(40 * 25);
  const ahead = scene.lines.slice(0, scene.lines.findIndex(isMove(8))).filter((line) => line.startsWith("add server"));
  expect(ahead.length).toBeLessThanOrEqual(4 * 25);
});

test("pods move while a pass waits for a Secret, and nothing else does", async () => {
  const { source, put, seen, lines } = await start();
  source.isFetching = true;
  put(ingress("late", { service: "lone" }), moveTo(8));
  await seen(isMove(8));
  expect(lines).toHaveLength(1);
});
