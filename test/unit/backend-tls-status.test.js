// The status and the warnings of BackendTLSPolicies.
import { expect, test } from "vitest";
import { judge } from "../../shared/app/judge.ts";
import { configMap, service } from "../lab/objects.js";
import { gateway, listener, route, rule, tlsPolicy, to, withGateways } from "../lab/routes.js";
import { selfSigned } from "../lab/self-signed.js";
import { desiredUnder, store } from "./model.js";

const ports = [
  { name: "http", port: 80 },
  { name: "admin", port: 81 },
];
const edge = (name) => gateway(name, [listener("HTTP", 8080), listener("TCP", 9000)]);
const [web, slice] = service("web", { name: "pod", address: "10.0.0.1" }, { spec: { ports } });
const WORLD = [configMap("ca", { "ca.crt": selfSigned("authority").cert }), web, { ...slice, ports }, edge("edge")];
const desiredWith = (...objects) => desiredUnder(withGateways(), [...WORLD, ...objects]);
const refs = (...list) => ({ caCertificateRefs: list.map(([kind, name]) => ({ group: "", kind, name })) });
const forWeb = (name, sectionName, created) =>
  tlsPolicy(name, { hostname: `${name}.test` }, { targets: [{ name: "web", sectionName }], created });

const statusOf = (desired, name) => desired.items.get(`status BackendTLSPolicy default/${name}`);
/** The reasons of Accepted and ResolvedRefs, by Gateway. */
function reasons(desired, name = "web") {
  const entries = (statusOf(desired, name)?.status.ancestors ?? []).map(({ ancestorRef, conditions }) => [
    ancestorRef.name,
    conditions.map(({ reason }) => reason).join(" "),
  ]);
  return Object.fromEntries(entries);
}

function serversOf(desired, route = "shop") {
  const backends = [...desired.items.values()].filter(({ kind, name }) => kind === "backend" && name.includes(route));
  return backends.flatMap(({ servers }) => servers.map(({ options }) => options.join(" ")));
}

test.each([
  [{}, "Accepted ResolvedRefs"],
  [{ caCertificateRefs: undefined, wellKnownCACertificates: "System" }, "Accepted ResolvedRefs"],
  [refs(["ConfigMap", "ca"], ["ConfigMap", "absent"]), "Accepted InvalidCACertificateRef"],
  [refs(["ConfigMap", "absent"]), "NoValidCACertificate InvalidCACertificateRef"],
  [refs(["Pod", "ca"]), "NoValidCACertificate InvalidKind"],
  [{ caCertificateRefs: undefined, wellKnownCACertificates: "example.com/own" }, "Invalid ResolvedRefs"],
  [{ wellKnownCACertificates: "System" }, "Invalid ResolvedRefs"],
  [refs(), "Invalid ResolvedRefs"],
  [{ hostname: "a) verify none" }, "Invalid ResolvedRefs"],
  [{ subjectAltNames: [{ type: "URI" }] }, "Invalid ResolvedRefs"],
])("%j gives %s, and a backend has servers only if that is accepted", (validation, expected) => {
  const desired = desiredWith(route("shop"), tlsPolicy("web", validation));
  expect(reasons(desired)).toEqual({ edge: expected });
  expect(serversOf(desired)).toEqual(expected.startsWith("Accepted") ? [expect.stringMatching(/verify required/)] : []);
});

test("the oldest policy for a target wins, and one for a port comes before one for the Service", () => {
  const policies = [
    forWeb("young", undefined, "2025-01-02T00:00:00Z"),
    forWeb("zealot", undefined, "2025-01-01T00:00:00Z"),
    forWeb("a", "admin"),
    forWeb("b", "admin"),
    forWeb("lost", "absent"),
  ];
  const admin = route("office", { rules: [rule("/", to("web", { port: 81 }))] });
  const desired = desiredWith(route("shop"), admin, policies);
  const accepted = policies.map(({ metadata }) => reasons(desired, metadata.name).edge.split(" ")[0]);
  expect(accepted).toEqual(["Conflicted", "Accepted", "Accepted", "Conflicted", "TargetNotFound"]);
  expect(serversOf(desired).join()).toContain("sni str(zealot.test)");
  expect(serversOf(desired, "office").join()).toContain("sni str(a.test)");
});

test("a policy for a Service that does not exist says so", () => {
  const desired = desiredWith(route("shop", { rules: [rule("/", "absent")] }), tlsPolicy("absent"));
  expect(reasons(desired, "absent")).toEqual({ edge: "TargetNotFound ResolvedRefs" });
});

test("the ancestors follow the routes, up to 16", () => {
  const desired = desiredWith(route("raw", { kind: "TCPRoute" }), tlsPolicy("web"));
  const after = (...objects) => {
    store(desired.cluster, ...objects);
    desired.settle();
    return statusOf(desired, "web");
  };
  expect(after()).toBeUndefined();
  const first = after(route("shop"));
  expect(after(route("second"))).toBe(first);
  const names = Array.from({ length: 20 }, (_, position) => `other-${position}`);
  expect(after(names.map(edge), route("shop", { parent: names })).status.ancestors).toHaveLength(16);
  after(route("shop", { rules: [rule("/", "elsewhere")] }));
  expect(Object.keys(reasons(desired))).toEqual(["edge"]);
});

test("admission warns of what status would report, and of options", () => {
  const messages = (...objects) =>
    judge(desiredWith(...objects.slice(0, -1)).cluster, objects.at(-1)).map(
      ({ severity, code, message }) => `${severity} ${code} ${message}`,
    );
  expect(messages(tlsPolicy("web", refs(["ConfigMap", "unread"])))).toEqual([]);
  expect(messages(forWeb("a"), forWeb("b"))).toEqual([expect.stringMatching(/^warning NotAccepted .*Conflicted/)]);
  expect(messages(tlsPolicy("web", {}, { options: { "example.com/level": "1" } }))).toEqual([
    expect.stringMatching(/^warning NoEffect .*example.com\/level/),
  ]);
});
