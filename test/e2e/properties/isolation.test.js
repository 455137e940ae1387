// Nothing that a tenant writes adds a directive, a map entry or a command, or reaches another namespace's Ingress.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { Desired } from "../../../shared/app/desired.ts";
import { directivesOf } from "../../../shared/base/printer.ts";
import { groupOf } from "../../../shared/haproxy/features/routing/groups.ts";
import { chance } from "../../lab/generated/chance.js";
import { clusterOf, referenced, SETTINGS, TENANT, Tenant } from "../../lab/generated/tenants.js";
import { INJECTED } from "../../lab/generated/values.js";
import { readBack } from "../../lab/read-back.js";
import { runs } from "../../lab/seed.js";
import {
  certificate,
  expectNoReload,
  ingress,
  nginxIngress,
  records,
  service,
  tlsSecret,
  useProxy,
} from "../../lab/suite.js";
import { RUNTIME } from "../../unit/model.js";

const theirs = { namespace: "neighbour", created: "2020-01-01T00:00:00Z" };
const NEIGHBOUR = [
  tlsSecret("tls", certificate("neighbour.test"), theirs),
  ingress("neighbour", { ...theirs, tls: "tls" }),
  ingress("partial", { ...theirs, paths: ["/a"] }),
  ingress("guarded", { ...theirs, nginx: { "allowlist-source-range": "192.0.2.0/24" } }),
  nginxIngress("busy", {
    ...theirs,
    paths: ["/a/(.*)"],
    nginx: { "rewrite-target": "/b/$1", "enable-cors": "true", "proxy-body-size": "1k", "upstream-vhost": "b.test" },
  }),
];
const REQUESTS = [
  ["neighbour.test/"],
  ["neighbour.test/a/b", { body: "a".repeat(20_000) }],
  ["https://neighbour.test/a"],
  ["partial.test/a"],
  ["guarded.test/a"],
  ["busy.test/a/c?d", { headers: { origin: "https://a.test" } }],
  ["busy.test/a/c", { body: "a".repeat(2000) }],
];

const without = (headers, ...names) => Object.entries(headers).filter(([name]) => !names.includes(name));

function answersOf(proxy) {
  const answer = async ([url, options]) => {
    const { status, headers, echo, certificate: served } = await proxy.request(url, options);
    const seen = echo && [echo.app, echo.url, echo.bodyLength, without(echo.headers, "x-request-id")];
    return { url, status, headers: without(headers, "date", "x-request-id"), seen, served: served?.fingerprint };
  };
  return Promise.all(REQUESTS.map(answer));
}

function modelOf(objects, { runtime, nginx } = {}) {
  const desired = new Desired(clusterOf(objects, nginx), { ...RUNTIME, ...runtime });
  desired.settle();
  return { items: [...desired.items.values()], hosts: desired.cluster.ingresses.hosts.entries() };
}

/** Each as `map key value`. */
function entriesIn({ items }) {
  return items.flatMap((item) => {
    if (item.kind === "entry") return `${item.map} ${item.key} ${item.value}`;
    return (item.ordered ?? []).map(([key, value]) => `${item.name} ${key} ${value}`);
  });
}

function missingFrom(list, entries) {
  const known = new Set(list);
  return entries.filter((entry) => !known.has(entry)).map((entry) => entry.slice(0, 300));
}

/** The entries whose key no other namespace's request can look up. */
function ownedBy(model, entries) {
  const own = model.hosts.filter(([, { owners }]) => owners.every(({ ref }) => ref.namespace === TENANT));
  const groups = new Set(own.map(([name]) => groupOf({ name })));
  return entries.filter((entry) => {
    const [map, key, value] = entry.split(" ");
    // Stored data is named by its content, and an auth or error Service's backend carries nothing of its users.
    if (/^[\da-f]{24}[.|]/.test(key) || /^hawser-https?_/.test(key)) return true;
    // What the check of passwords needs is the same whoever asks for it.
    if (map === "data-index.map" && ["blowfish", "password-secret"].includes(key)) return true;
    if (map === "cluster-addresses.map") return value.split(",").includes(TENANT);
    if (map === "alias-regex.map") return groups.has(value);
    if (/^tcp-2\d{4}$/.test(key)) return value.includes(TENANT);
    return /^(\d+\||any\||lb[_:-])?tenant[_:]/.test(key) || groups.has(key.split(/[/|]/)[0]);
  });
}

const random = chance();
const tenant = new Tenant(random);
const rounds = (usual) => Array.from({ length: runs(usual) }, (_, round) => round);

/** Admitted objects, and some that only the agent stands against. */
function anyObjects(pod, count) {
  const unchecked = Array.from({ length: count / 2 }, () => tenant.any());
  const objects = [...referenced(random, pod), ...tenant.some(count), ...unchecked];
  // JSON and the API server carry no half of a surrogate pair.
  return JSON.parse(JSON.stringify(objects), (_, value) => value?.toWellFormed?.() ?? value);
}

test.each(rounds(1))("round %i: a tenant's map entries have keys that are the tenant's own", () => {
  const others = [...NEIGHBOUR, ...service("web", [], theirs)];
  const objects = anyObjects({ address: "198.18.0.1", port: 8080 }, 120);
  for (const nginx of [{}, { defaultBackendService: "neighbour/web" }]) {
    const model = modelOf([...others, ...objects], { nginx });
    const [before, after] = [entriesIn(modelOf(others, { nginx })), entriesIn(model)];
    expect(after.length).toBeGreaterThan(before.length + 1000);
    expect(missingFrom(after, before)).toEqual([]);
    expect(missingFrom([...before, ...ownedBy(model, after)], after)).toEqual([]);
  }
});

describe("a running HAProxy", () => {
  const lab = useProxy({ objects: [SETTINGS, ...NEIGHBOUR] });
  let usual;
  beforeAll(async () => {
    await lab.proxy.apply(service("web", lab.web, theirs));
    usual = await answersOf(lab.proxy);
    expect(usual.map(({ status }) => status)).toEqual([200, 200, 200, 200, 403, 200, 413]);
  });

  async function expectOnlyWhatWasMeant() {
    const { proxy } = lab;
    const faults = records(proxy.lines).filter(({ code }) => code === "RefusedByHAProxy");
    expect(faults.map(({ msg }) => msg)).toEqual([]);
    expect(await answersOf(proxy)).toEqual(usual);

    const { maps, backends } = await readBack(proxy);
    const held = Object.entries(maps)
      .flatMap(([path, lines]) => lines.map((line) => `${path.replace("maps/", "")} ${line}`))
      .filter((entry) => !/mark-\d+\.lab/.test(entry));
    const { stateDir } = proxy;
    const runtime = { stateDir, fallbackCertificate: readFileSync(join(stateDir, "self-signed.pem"), "utf8") };
    const meant = entriesIn(modelOf([...proxy.objects.values()], { runtime }));
    expect({ added: missingFrom(meant, held), lost: missingFrom(held, meant) }).toEqual({ added: [], lost: [] });
    expect(Object.keys(backends)).not.toContain(INJECTED);
    const lines = ["haproxy.cfg", "certificates/crt-list"].flatMap((path) =>
      readFileSync(join(proxy.stateDir, path), "utf8").split(/[\r\n]/),
    );
    expect(lines.filter((line) => new RegExp(`^\\s*(${INJECTED}|add map)`).test(line))).toEqual([]);
  }

  /** Ingresses that bring a section, or directives of their own, always take a reload. */
  function runtimeOnly(objects) {
    const isOwnSection = (item) => item.kind === "backend" && directivesOf(item.body).length > 0;
    const names = modelOf(objects).items.flatMap((item) => (isOwnSection(item) ? item.origin.object.name : []));
    return objects.filter(({ kind, metadata }) => kind === "Ingress" && !names.includes(metadata.name));
  }

  test.each(rounds(1))("round %i: holds only what was meant, by file and by runtime update", async () => {
    const { proxy } = lab;
    const objects = anyObjects(lab.web, 50);
    const reloads = await proxy.reloads();
    await proxy.apply(objects);
    expect(await proxy.reloads()).toBeGreaterThan(reloads);
    await expectOnlyWhatWasMeant();

    // HAProxy now has every shape of configuration that these need. A command that fails would take a reload.
    const twins = runtimeOnly(objects).map((one) => ({
      ...one,
      metadata: { ...one.metadata, name: `twin-${one.metadata.name}` },
      spec: JSON.parse(JSON.stringify(one.spec).replace(/\bh(\d+)\.tenant/g, "twin$1.tenant")),
    }));
    expect(twins.length).toBeGreaterThan(30);
    await expectNoReload(proxy, () => proxy.apply(twins));
    await expectOnlyWhatWasMeant();
    await proxy.remove(objects, twins);
  });
});
