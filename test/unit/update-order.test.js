// HAProxy takes an update one command at a time, while requests flow.
import fc from "fast-check";
import { expect, test } from "vitest";
import { finish } from "../../shared/base/work.ts";
import { isProxyItem } from "../../shared/haproxy/items.ts";
import { planChanges } from "../../shared/haproxy/plan/plan.ts";
import { freshlyLoaded } from "../../shared/haproxy/plan/running.ts";
import { controllerMap, ingress, service } from "../lab/objects.js";
import { runs } from "../lab/seed.js";
import { desiredUnder, store } from "./model.js";

const HOST = "shop.test";
const PATHS = ["/", "/a", "/a/b", "/a/b/c"];
const REQUESTS = [...PATHS, "/ab", "/a/x", "/a/b/c/d"];
const NAMES = ["one", "two", "three", "four"];

const WITH_REGEX = { "use-regex": "true" };
const anIngress = fc.constantFrom(
  ...PATHS.flatMap((path) => [
    { paths: [{ path, type: "Exact" }] },
    { paths: [{ path, type: "Prefix" }] },
    { paths: [{ path: `${path}.*`, type: "ImplementationSpecific" }], nginx: WITH_REGEX },
  ]),
);
const aHost = fc.tuple(...NAMES.map(() => fc.option(anIngress, { freq: 3 })));

/** The record that the frontend's rules find in these entries, which are keyed `map key`. */
function recordFor(entries, path, regexMatchOrder) {
  const exactly = (map, key) => entries.get(`${map}.map ${key}`);
  const longest = (map, key) => key && (exactly(map, key) ?? longest(map, key.slice(0, -1)));
  if (!exactly("host", HOST)) return undefined;
  const key = HOST + path;
  const ofPattern = exactly("pattern-hosts", HOST) && longest("pattern-paths", `${key}?`);
  const ofPrefix = exactly("path-prefix-exact", key) ?? longest("path-prefix", key);
  const kinds = regexMatchOrder === "first" ? [ofPattern, ofPrefix] : [ofPrefix, ofPattern];
  return [exactly("path-exact", key), ...kinds, exactly("path-unmatched", HOST)].find(Boolean);
}

test.each(["first", "last"])("with regex paths %s, a request meets its old route or its new one", (regexMatchOrder) => {
  const desired = desiredUnder(controllerMap({ routing: { regexMatchOrder } }), [service("web")]);
  const entriesNow = () =>
    new Map(
      [...desired.items.values()].flatMap(({ kind, map, key, value }) =>
        kind === "entry" ? [[`${map} ${key}`, value]] : [],
      ),
    );
  const recordsIn = (entries) => REQUESTS.map((path) => recordFor(entries, path, regexMatchOrder));
  const proxyItems = () => new Map([...desired.items].filter(([, item]) => isProxyItem(item)));
  const touched = new Set();
  const property = fc.property(aHost, (wanted) => {
    const [running, entries] = [finish(freshlyLoaded(proxyItems())), entriesNow()];
    wanted.forEach((one, at) => {
      if (one) store(desired.cluster, ingress(NAMES[at], { host: HOST, ...one }));
      else desired.cluster.set("Ingress", `default/${NAMES[at]}`, undefined);
    });
    const changed = desired.settle();
    const [before, after] = [entries, entriesNow()].map(recordsIn);
    for (const { line } of finish(planChanges(running, proxyItems(), changed, 304)).steps.flatMap(
      ({ commands = [] }) => commands,
    )) {
      const [verb, , file, key, value] = line.split(" ");
      if (verb === "show") continue;
      const id = `${file.replace("maps/", "")} ${key}`;
      touched.add(file);
      if (verb === "del") entries.delete(id);
      else entries.set(id, value);
      for (const [at, record] of recordsIn(entries).entries()) expect([before[at], after[at]], line).toContain(record);
    }
    expect(recordsIn(entries)).toEqual(after);
  });
  // Each case starts where the one before has left the host.
  fc.assert(property, { numRuns: runs(150), endOnFailure: true });
  expect([...touched]).toEqual(expect.arrayContaining(["maps/pattern-paths.map", "maps/path-prefix.map"]));
});
