import fc from "fast-check";
import { expect, test } from "vitest";
import { readConfiguration } from "../../shared/app/controller-map.ts";
import { keyOf } from "../../shared/base/objects.ts";
import { finish } from "../../shared/base/work.ts";
import { printFiles } from "../../shared/haproxy/files.ts";
import { isProxyItem } from "../../shared/haproxy/items.ts";
import { planBackends } from "../../shared/haproxy/plan/backends.ts";
import { planChanges } from "../../shared/haproxy/plan/plan.ts";
import { freshlyLoaded, recordEffects } from "../../shared/haproxy/plan/running.ts";
import { anObject, SETTINGS } from "../lab/arbitraries.js";
import { aGatewayObject, GATEWAY_START } from "../lab/gateway-arbitraries.js";
import { ingress, secret, service } from "../lab/objects.js";
import { GATEWAYS, gateway, listener, route, withGateways } from "../lab/routes.js";
import { runs } from "../lab/seed.js";
import { desiredFor, desiredUnder, store, unsettled } from "./model.js";

const configurations = SETTINGS.map(
  (settings) => readConfiguration({ "settings.yaml": JSON.stringify(settings) }, {}).configuration,
);

const anEvent = fc.oneof(
  { weight: 8, arbitrary: fc.record({ put: anObject }) },
  { weight: 3, arbitrary: fc.record({ remove: fc.nat() }) },
  { weight: 1, arbitrary: fc.record({ configuration: fc.constantFrom(...configurations) }) },
);

const proxyItems = (items) => new Map([...items].filter(([, item]) => isProxyItem(item)));

function carryOut(running, { steps, effects }) {
  for (const changes of steps.flatMap(({ backends }) => (backends ? [backends.values()] : []))) {
    for (let turn; !turn?.isLast; finish(recordEffects(running, turn.effects)))
      turn = planBackends(running, changes, 304);
  }
  finish(recordEffects(running, effects));
}

test("any sequence of events ends where a fresh build does, in the desired state and in the planned one", () => {
  const sequences = fc.array(fc.array(anEvent, { minLength: 1, maxLength: 3 }), {
    minLength: 1,
    maxLength: 20,
    size: "max",
  });
  fc.assert(
    fc.property(sequences, (batches) => {
      const [live, present] = [unsettled(configurations[0]), new Map()];
      let running = finish(freshlyLoaded(proxyItems(live.items)));
      for (const batch of batches) {
        for (const { put, remove, configuration } of batch) {
          const id = put ? `${put.kind} ${keyOf(put.metadata)}` : [...present.keys()][remove % present.size];
          if (configuration) live.cluster.configuration.set(configuration);
          else if (put) store(live.cluster, present.set(id, put).get(id));
          else if (present.delete(id)) live.cluster.set(...id.split(" "), undefined);
        }
        const changed = live.settle();
        const plan = finish(planChanges(running, proxyItems(live.items), changed, 304));
        if (plan.reload) running = finish(freshlyLoaded(proxyItems(live.items)));
        else carryOut(running, plan);
      }
      const fresh = unsettled(live.cluster.configuration.get(), [...present.values()].reverse());
      fresh.settle();
      expect(live.items).toEqual(fresh.items);
      expect(printFiles(running.items)).toEqual(printFiles(fresh.items));
    }),
    { numRuns: runs(60) },
  );
});

test("one change costs the same work whatever the cluster's size", () => {
  const pod = (address) => ({ name: "p", address, port: 80 });
  const workFor = (size) => {
    const sites = Array.from({ length: size }, (_, n) => [
      ingress(`s${n}`, { service: `s${n}` }),
      ...service(`s${n}`, pod("192.0.2.7")),
    ]);
    const desired = desiredFor(...sites);
    const changes = [
      service("s1", pod("192.0.2.8")),
      ingress("s2", { service: "s2", paths: ["/new"] }),
      secret("unrelated", { a: "b" }),
    ];
    return changes.map((change) => {
      const before = desired.cluster.graph.computations;
      store(desired.cluster, change);
      return { items: desired.settle().size, computations: desired.cluster.graph.computations - before };
    });
  };
  const work = workFor(5);
  expect(workFor(300)).toEqual(work);
  expect(work.map(({ items }) => items > 0)).toEqual([true, true, false]);
});

test("any sequence of events on Gateway API's objects ends where a fresh build does, statuses included", () => {
  const settings = [withGateways(), withGateways({ gateways: { ...GATEWAYS, namespaces: ["default"] } })];
  const event = fc.oneof(
    { weight: 12, arbitrary: fc.record({ put: aGatewayObject }) },
    { weight: 3, arbitrary: fc.record({ remove: fc.nat() }) },
    { weight: 1, arbitrary: fc.record({ map: fc.constantFrom(...settings) }) },
  );
  const sequences = fc.array(fc.array(event, { minLength: 1, maxLength: 3 }), { maxLength: 15, size: "max" });
  const idOf = ({ kind, metadata }) => `${kind} ${keyOf(metadata)}`;
  fc.assert(
    fc.property(sequences, fc.boolean(), (batches, isLive) => {
      const present = new Map(GATEWAY_START.map((one) => [idOf(one), one]));
      let [current] = settings;
      const live = desiredUnder(current, GATEWAY_START, { isLive });
      const told = new Map(live.items);
      for (const batch of batches) {
        for (const { put, remove, map } of batch) {
          const id = put ? idOf(put) : [...present.keys()][remove % present.size];
          current = map ?? current;
          if (map) live.cluster.configuration.set(readConfiguration(map.data, {}).configuration);
          else if (put) store(live.cluster, present.set(id, put).get(id));
          else if (present.delete(id)) live.cluster.set(...id.split(" "), undefined);
        }
        for (const id of live.settle()) {
          if (live.items.has(id)) told.set(id, live.items.get(id));
          else told.delete(id);
        }
      }
      const fresh = desiredUnder(current, [...present.values()].reverse(), { isLive });
      expect(Object.fromEntries(told)).toEqual(Object.fromEntries(fresh.items));
    }),
    { numRuns: runs(25) },
  );
});

test("one more route costs the same work whatever the cluster's size", () => {
  const gateways = [
    gateway("edge", [listener("HTTP", 9000)]),
    gateway("main", [listener("HTTP", 80)], { joins: true }),
  ];
  const site = (name) => route(name, { parent: ["edge", "main"] });
  const workFor = (size) => {
    const sites = Array.from({ length: size }, (_, n) => site(`s${n}`));
    const desired = desiredUnder(withGateways(), [...gateways, ...service("web"), ...sites]);
    const before = desired.cluster.graph.computations;
    store(desired.cluster, site("new"));
    return { items: desired.settle().size, computations: desired.cluster.graph.computations - before };
  };
  const work = workFor(5);
  expect(workFor(200)).toEqual(work);
  expect(work.items).toBeGreaterThan(0);
});
