import { describe, expect, test } from "vitest";
import { Cluster } from "../../shared/app/cluster.ts";
import { judge } from "../../shared/app/judge.ts";
import { settingsSchema } from "../../shared/settings/schema.ts";
import { missingTargetGrants } from "../../shared/sources/ingress/targets.ts";
import { ingress, NGINX, service } from "../lab/objects.js";
import { selfSigned } from "../lab/self-signed.js";
import { store } from "./model.js";

const alias = (externalName) => service("alias", [], { spec: { type: "ExternalName", externalName } });
const OTHERS = [
  service("admin", [], { namespace: "bank", spec: { clusterIPs: ["10.96.0.7", "fd12::7"] } }),
  service("outer", [], { namespace: "bank", spec: { externalIPs: ["10.1.0.7", "8.8.8.8"] } }),
  service("myco", [], { namespace: "dev" }),
];

function clusterOf(objects, security = {}) {
  const cluster = new Cluster({ configMap: "edge/hawser" });
  cluster.configuration.set({ settings: settingsSchema.parse({ security }), configMap: {} });
  store(cluster, ...OTHERS, ...objects);
  cluster.graph.settle();
  return cluster;
}

/** For the last object. */
function verdicts(objects, security) {
  return judge(clusterOf(objects, security), objects.at(-1)).map(({ severity, code }) => `${severity} ${code}`);
}

const errors = (...args) => verdicts(...args).filter((one) => !one.startsWith("info"));
const inUrl = (host) => (host.includes(":") ? `[${host}]` : host);
const annotated = (nginx) => ingress("app", { nginx });

const USES = {
  "a backend": (host) => [alias(host), ingress("app", { service: "alias" })],
  "a default backend": (host) => [alias(host), annotated({ "default-backend": "alias" })],
  "a mirror": (host) => [annotated({ "mirror-target": `http://${inUrl(host)}/` })],
  "a mirror behind an ExternalName": (host) => [alias(host), annotated({ "mirror-target": "http://alias/" })],
  "auth-method": (host) => [annotated({ "auth-url": `http://${inUrl(host)}/`, "auth-method": "DELETE" })],
  proxy_method: (host) => [annotated({ "auth-url": `http://${inUrl(host)}/`, "auth-snippet": "proxy_method POST;" })],
};

describe.each(Object.entries(USES))("%s", (_, use) => {
  test.each([
    "admin.bank",
    "admin.bank.svc",
    "ADMIN.bank.svc.cluster.local.",
    "first.absent.bank.svc.cluster.local",
    "10-0-0-9.bank.pod.cluster.local",
    "10-96-0-7.default.pod.cluster.local",
    "10.96.0.7",
    "::ffff:10.96.0.7",
    "fd12:0::7",
    "10.1.0.7",
  ])("needs a grant for %s, and the one that is listed is enough", (host) => {
    const objects = use(host);
    expect(errors(objects)).toEqual(["error CrossNamespaceReference"]);
    const grants = missingTargetGrants(clusterOf(objects), objects.at(-1));
    expect(grants).toEqual([expect.objectContaining({ from: "default", to: "bank" })]);
    const referenceGrants = grants.map(({ from, to, name, annotation }) => ({
      from: [from],
      to: [to],
      names: [name],
      annotations: [annotation],
    }));
    expect(errors(objects, { referenceGrants })).toEqual([]);
    expect(missingTargetGrants(clusterOf(objects, { referenceGrants }), objects.at(-1))).toEqual([]);
  });

  test("needs none for a Service's public address", () => expect(errors(use("8.8.8.8"))).toEqual([]));

  test.each(["hawser-webhook.edge.svc", "anything.edge", "fd00:ec2::254", "127-0-0-1.default.pod.cluster.local"])(
    "never reaches %s",
    (host) => expect(errors(use(host), { allowCrossNamespaceReferences: true })).toEqual(["error ForbiddenTarget"]),
  );

  test.each(["web.default.svc", "example.com", "admin.bank.", "admin.bank.example.com", "10.96.0.8"])(
    "reaches %s",
    (host) => expect(errors(use(host))).toEqual([]),
  );
});

test("a short name of a Service that is not known gets a warning", () => {
  expect(errors(USES["a mirror"]("shop.staging"))).toEqual(["warning CrossNamespaceReference"]);
});

test("a Service cannot make a public name need a grant", () => {
  expect(errors([annotated({ "mirror-target": "https://myco.dev" })])).toEqual([]);
  expect(errors(USES["a backend"]("myco.dev"))).toEqual([]);
});

test.each([
  ["an ExternalName", USES["a backend"]("myco.dev")],
  ["an auth-url", [annotated({ "auth-url": "http://myco.dev/" })]],
  ["a mirror-target", [annotated({ "mirror-target": "https://myco.dev/" })]],
])("%s that a Service would have captured is named", (_, objects) => {
  expect(judge(clusterOf(objects), objects.at(-1))).toContainEqual(
    expect.objectContaining({ code: "BehaviourDiffers", message: expect.stringContaining("not to Service dev/myco") }),
  );
});

test("variables do not hide the namespace", () => {
  const nginx = { "mirror-target": "http://$host:8080/" };
  const objects = [ingress("app", { host: "admin.bank.svc.cluster.local", nginx })];
  expect(missingTargetGrants(clusterOf(objects), objects[0])).toEqual([
    { from: "default", to: "bank", name: "admin", annotation: `${NGINX}mirror-target` },
  ]);
});

test("a sign-on question by GET needs no grant, also behind an ExternalName", () => {
  expect(verdicts([annotated({ "auth-url": "https://admin.bank.svc/" })])).toEqual([]);
  expect(verdicts([alias("admin.bank.svc"), annotated({ "auth-url": "https://alias/" })])).toEqual([]);
});

test("a loop of ExternalName Services is refused", () => {
  expect(errors(USES["a backend"]("alias.default.svc"))).toEqual(["error ForbiddenTarget"]);
});

test.each([
  [{ "auth-url": "https://sso.example.com/" }, true],
  [{ "auth-url": "https://alias/" }, true],
  [{ "auth-url": "http://sso.example.com/" }, false],
  [{ "auth-url": "https://$host/" }, false],
  [{ "auth-url": "http://sso/", "auth-cache-key": "$host" }, true],
  [{ "auth-url": "http://sso/", "auth-cache-key": "$http_authorization$cookie_id" }, false],
  [{ "backend-protocol": "HTTPS", "proxy-ssl-secret": "ca", "proxy-ssl-verify": "on" }, true],
  [
    { "backend-protocol": "HTTPS", "proxy-ssl-secret": "ca", "proxy-ssl-verify": "on", "proxy-ssl-name": "a.test" },
    false,
  ],
])("%j differs from ingress-nginx: %s", (nginx, differs) => {
  expect(verdicts([alias("sso.example.com"), annotated(nginx)])).toEqual(differs ? ["info BehaviourDiffers"] : []);
});

test("tls.caBundle takes certificates, and neither a key nor a path", () => {
  const { cert, key } = selfSigned("authority", { isAuthority: true });
  const bundles = [`# ours\n${cert}${cert}`, cert + key, "/etc/ssl/ours.pem", cert.slice(0, 200)];
  expect(bundles.map((caBundle) => settingsSchema.safeParse({ tls: { caBundle } }).success)).toEqual([
    true,
    false,
    false,
    false,
  ]);
});

test.each(["169.254.169.254", "fd00:ec2::254", "::ffff:169.254.169.254"])("%s is no endpoint", (address) => {
  const objects = service("listed", { name: "listed", address, port: 80 });
  const endpoints = (security) =>
    clusterOf(objects, security).endpoints({ namespace: "default", name: "listed", port: 80 });
  expect(endpoints({ allowCrossNamespaceReferences: true })).toEqual([]);
  expect(endpoints({ allowLocalTargets: true })).toHaveLength(1);
});

test("the grant that a hand-written endpoint lacks is listed", () => {
  const objects = [
    ...service("listed", { name: "listed", address: "10.96.0.7", port: 80 }),
    ingress("app", { service: "listed" }),
  ];
  const grant = { from: "default", to: "bank", name: "admin", annotation: "endpoints" };
  expect(missingTargetGrants(clusterOf(objects), objects.at(-1))).toEqual([grant]);
});
