// Pods that move while the graph settles.
import fc from "fast-check";
import { expect, test } from "vitest";
import { readConfiguration } from "../../shared/app/controller-map.ts";
import { Inbox } from "../../shared/app/inbox.ts";
import { Moves } from "../../shared/app/moves.ts";
import { keyOf } from "../../shared/base/objects.ts";
import { finish } from "../../shared/base/work.ts";
import { anObject, SETTINGS } from "../lab/arbitraries.js";
import { contour, controllerMap, ingress, secret, service } from "../lab/objects.js";
import { runs } from "../lab/seed.js";
import { desiredFor, desiredUnder, RUNTIME, unsettled } from "./model.js";

const pod = (name, last, more) => ({ name, address: `192.0.2.${last}`, port: 8080, ...more });
const backendOf = (desired) => [...desired.items.values()].find(({ pods }) => pods?.service === "default/web");
const addressesOf = (backend) => backend?.servers.map(({ address }) => address);

function wired(desired) {
  const inbox = new Inbox(desired.cluster);
  const moves = new Moves(desired, inbox);
  const take = (kind, key, object) => {
    const services = moves.note(kind, key, object);
    inbox.put(kind, key, object);
    return services;
  };
  const put = (...objects) => objects.flat().flatMap((one) => take(one.kind, keyOf(one.metadata), one));
  return { desired, inbox, moves, take, put };
}

/** The objects have settled, and what comes next is held back. */
function holding(...objects) {
  const scene = wired(desiredFor(...objects));
  scene.inbox.hold();
  return { ...scene, before: backendOf(scene.desired) };
}

test("settling that is interrupted by events shows a state that was true, and ends where a fresh build does", () => {
  const [first, ...others] = SETTINGS.map((one) => readConfiguration(controllerMap(one).data, {}).configuration);
  const event = fc.record({ put: anObject, isRemoved: fc.constantFrom(false, false, true), after: fc.nat(40) });
  const pass = fc.record({ configuration: fc.constantFrom(first, first, ...others), events: fc.array(event) });
  const freshWith = (configuration, objects) => {
    const fresh = unsettled(configuration, [...objects.values()]);
    fresh.settle();
    return fresh.items;
  };
  const property = fc.property(fc.array(pass, { minLength: 3, maxLength: 5 }), (passes) => {
    const { desired, inbox, take } = wired(unsettled(first));
    const [present, told] = [new Map(), new Map(desired.items)];
    let expected;
    for (const { configuration, events } of passes) {
      expected = [configuration, new Map(present)];
      desired.cluster.configuration.set(configuration);
      inbox.hold();
      const work = desired.settling();
      let step = work.next();
      for (const { put, isRemoved, after } of events) {
        for (let count = 0; count < after && !step.done; count += 1) step = work.next();
        const id = `${put.kind} ${keyOf(put.metadata)}`;
        if (isRemoved) present.delete(id);
        else present.set(id, put);
        take(put.kind, keyOf(put.metadata), present.get(id));
      }
      for (const id of step.done ? step.value : finish(work)) {
        if (desired.items.has(id)) told.set(id, desired.items.get(id));
        else told.delete(id);
      }
      finish(inbox.release());
    }
    expect(Object.fromEntries(told)).toEqual(Object.fromEntries(freshWith(...expected)));
    desired.settle();
    expect(Object.fromEntries(desired.items)).toEqual(Object.fromEntries(freshWith(expected[0], present)));
  });
  fc.assert(property, { numRuns: runs(12) });
});

test.each([
  ["plain", {}, {}],
  ["cookies", { affinity: "cookie" }, {}],
  ["a ring and TLS", { "upstream-hash-by": "$request_uri", "backend-protocol": "HTTPS" }, {}],
  ["FastCGI", { "backend-protocol": "FCGI" }, {}],
  ["shared-out connections", { affinity: "cookie" }, contour({ "max-connections": "7" })],
])("a backend that follows its pods is the one that a new rendering gives: %s", (_, nginx, annotations) => {
  const objects = [ingress("site", { nginx }), service("web", [pod("a", 7), pod("b", 8)], { annotations })];
  const { desired, inbox, moves, take, put, before } = holding(...objects);
  take("EndpointSlice", "default/web-a", undefined);
  put(service("web", [pod("b", 8, { conditions: { ready: false } }), pod("c", 9), pod("d", 10)]).slice(1));
  const followed = moves.follow(before);
  finish(inbox.release());
  desired.settle();
  expect(followed.servers.map(({ name }) => name)).toEqual(["b", "c", "d"]);
  expect(followed).toEqual(backendOf(desired));
});

test("a hand-written slice gets no address of another namespace, also of a pod or Service that is held back too", () => {
  const victim = (name, pods, clusterIP) => {
    const [head, ...slices] = service(name, pods, { namespace: "other", spec: { selector: { app: name }, clusterIP } });
    for (const { metadata } of slices)
      metadata.labels["endpointslice.kubernetes.io/managed-by"] = "endpointslice-controller.k8s.io";
    return [head, ...slices];
  };
  const { moves, put, before } = holding(
    ingress("site"),
    service("web", [pod("a", 7), pod("b", 11)]),
    victim("old", pod("x", 8)),
  );
  put(victim("new", pod("y", 9), "192.0.2.10"));
  const local = { name: "e", address: "169.254.1.1", port: 80 };
  put(
    service("web", [
      pod("c", 8),
      pod("d", 9),
      local,
      pod("f", 10),
      { name: "own", address: RUNTIME.pod.ip, port: 80 },
    ]).slice(1),
  );
  expect(addressesOf(moves.follow(before))).toEqual(["192.0.2.7", "192.0.2.11"]);
  expect(put(victim("later", pod("z", 11)))).toContain("default/web");
  expect(addressesOf(moves.follow(before))).toEqual(["192.0.2.7"]);
});

test("pods do not overtake a change to their Service's ports, or its deletion, and none that has left comes back", () => {
  const { moves, take, put, before } = holding(ingress("site"), service("web", [pod("a", 7), pod("b", 8)]));
  put(service("web", pod("a", 9), { spec: { ports: [{ name: "http", port: 80, targetPort: 9999 }] } }));
  expect([moves.follow(before), addressesOf(moves.upToDate(before))]).toEqual([undefined, ["192.0.2.8"]]);
  put(service("web"));
  expect(addressesOf(moves.upToDate(before))).toEqual(["192.0.2.9", "192.0.2.8"]);
  for (const name of ["a", "b"]) take("EndpointSlice", `default/web-${name}`, undefined);
  expect(moves.follow(before)).toBeUndefined();
});

test("a backend whose servers are not its pods does not follow them", () => {
  const objects = [
    ingress("site", { nginx: { "service-upstream": "true" } }),
    service("web", pod("a", 7), { spec: { clusterIP: "10.0.0.1" } }),
  ];
  const backends = [...desiredUnder(controllerMap(), objects).items.values()].filter(({ servers }) => servers?.length);
  expect(backends.map((one) => [addressesOf(one), one.pods])).toEqual([[["10.0.0.1"], undefined]]);
});

test("a state is incomplete if a Secret that it lacks, or the end of a list, came while it settled", () => {
  const guarded = ingress("site", { nginx: { "auth-type": "basic", "auth-secret": "users" } });
  const isIncompleteAfter = (...change) => {
    const { inbox, take } = holding(guarded, service("web"));
    take(...change);
    return inbox.holdsAnswer;
  };
  expect(["users", "other"].map((name) => isIncompleteAfter("Secret", `default/${name}`, secret(name, {})))).toEqual([
    true,
    false,
  ]);
  expect(isIncompleteAfter("Gateway", "", undefined)).toBe(true);
});
