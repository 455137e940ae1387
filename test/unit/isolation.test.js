import fc from "fast-check";
import { expect, test } from "vitest";
import { readConfiguration } from "../../shared/app/controller-map.ts";
import { explain } from "../../shared/app/explain.ts";
import { keyOf } from "../../shared/base/objects.ts";
import { parseRequest } from "../../shared/haproxy/explain/request.ts";
import { controllerMap, ingress } from "../lab/objects.js";
import { runs, timeLimit } from "../lab/seed.js";
import { desiredFor } from "./model.js";

const some = (...values) => fc.constantFrom(...values);
const NAMES = ["a.test", "www.a.test", "b.a.test", "b.test"];
const HOST_WIDE = [
  ...[...NAMES, "*.a.test", "*.test", "~.*"].map((name) => ({ "server-alias": name })),
  { "from-to-www-redirect": "true" },
  { canary: "true", "canary-weight": "100" },
  { "app-root": "/start" },
  { "permanent-redirect": "https://far.test" },
  { "default-backend": "pages" },
  { "ssl-passthrough": "true" },
  { "auth-tls-secret": "missing", "auth-tls-verify-client": "on" },
  { "use-regex": "true" },
];

const site = (namespace, created, hosts, paths) =>
  fc.array(
    fc.record({
      namespace: some(namespace),
      created: some(created),
      className: some("hawser", "hawser-nginx"),
      host: some(...hosts),
      paths: fc.array(some(...paths), { minLength: 1, maxLength: 2 }),
      nginx: fc.array(some(...HOST_WIDE), { maxLength: 2 }).map((all) => Object.assign({}, ...all)),
      tls: fc.boolean(),
    }),
    { minLength: 1, maxLength: 3 },
  );

// The newcomer's paths are no longer than the owner's, since a longer one on a shared host is rightly its own.
const owners = site("owner", "2020", [...NAMES, "*.a.test"], ["/api", "/api(/|$)(.*)"]);
const rivals = site(
  "rival",
  "2021",
  [...NAMES, "*.a.test", "*.test", ""],
  ["/", "/api", "/api/", "/(.*)(.*)", "/xx|/API"],
);
const requests = ["http", "https"].flatMap((scheme) => NAMES.map((name) => parseRequest(`${scheme}://${name}/api/x`)));

test("a newer namespace never changes what happens to an older one's requests", { timeout: timeLimit(280_000) }, () => {
  const desired = desiredFor();
  const settings = { security: { exclusiveWildcards: true } };
  desired.cluster.configuration.set(readConfiguration(controllerMap(settings).data, {}).configuration);
  const put = (all, isThere) => {
    for (const object of all) desired.cluster.set("Ingress", keyOf(object.metadata), isThere ? object : undefined);
    desired.settle();
  };
  const fateOf = (request) => ({ ...explain(desired, request), findings: [] });
  // An alias pattern reserves no name.
  const isHeld = ({ host, route }, request) =>
    route && route.match !== "unmatched" && [request.host, request.host.replace(/^\w+/, "*")].includes(host.name);

  const property = fc.property(owners, rivals, (...sites) => {
    const [older, newer] = sites.map((all) => all.map((options, index) => ingress(`site-${index}`, options)));
    put(older, true);
    const held = requests
      .map((request) => [request, fateOf(request)])
      .filter(([request, fate]) => isHeld(fate, request));
    put(newer, true);
    const fates = held.map(([request]) => fateOf(request));
    put([...older, ...newer], false);
    expect(fates).toEqual(held.map(([, fate]) => fate));
  });
  fc.assert(property, { numRuns: runs(60) });
});
