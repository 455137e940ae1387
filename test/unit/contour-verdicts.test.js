import { describe, expect, test } from "vitest";
import { translate } from "../../shared/annotations/translate.ts";
import { judge } from "../../shared/app/judge.ts";
import { settingsSchema } from "../../shared/settings/schema.ts";
import { CONTOUR, contour, controllerMap, delegation, ingress, NGINX, service } from "../lab/objects.js";
import { desiredUnder, verdict } from "./model.js";

const FORCE = "ingress.kubernetes.io/force-ssl-redirect";
const ALLOW = "kubernetes.io/ingress.allow-http";

const site = (values, options) =>
  ingress("site", { annotations: contour(values), tls: "site", paths: ["/", "/live"], ...options });
const web = (values, spec) => service("web", [], { annotations: contour(values), spec })[0];
const faults = (...objects) => verdict(...objects).filter(({ severity }) => severity !== "info");
const fault = (severity, code, text) => [{ severity, code, message: expect.stringContaining(text) }];

test.each([
  {
    "response-timeout": "1m30s",
    "retry-on": "gateway-error,connect-failure,reset",
    "num-retries": "3",
    "per-try-timeout": "2.5s",
  },
  { "response-timeout": "infinity", "websocket-routes": "/, /live," },
  { "response-timeout": "infinite", "retry-on": "5xx", "per-try-timeout": "infinity", "num-retries": "-1" },
  { "response-timeout": "0", "retry-on": "5xx", "per-try-timeout": "0s", "num-retries": "0" },
  { "response-timeout": ".5h500µs" },
  { [FORCE]: "true", [ALLOW]: "false", "tls-minimum-protocol-version": "1.3" },
  { [FORCE]: "False", [ALLOW]: "True", "tls-cert-namespace": "default", "ingress.class": "hawser" },
])("%j is accepted without a warning", (values) => {
  expect(faults(site(values))).toEqual([]);
});

test.each([
  [{ "response-timeout": "30" }, "has no unit"],
  [{ "response-timeout": "-1s" }, "not a time"],
  [{ "retry-on": "5xx,sometimes" }, '"sometimes"'],
  [{ "retry-on": "5xx", "num-retries": "-2" }, "out of range"],
  [{ "tls-minimum-protocol-version": "1.4" }, "not a TLS version"],
  [{ "tls-maximum-protocol-version": "1.1" }, "older than TLS 1.2"],
  [{ "tls-minimum-protocol-version": "1.3", "tls-maximum-protocol-version": "1.2" }, "is above"],
  [{ "tls-cert-namespace": "a/b" }, "a namespace"],
  [{ [FORCE]: "always" }, "not a boolean"],
])("%j is refused", (values, cause) => {
  expect(faults(site(values))).toMatchObject(fault("error", "InvalidAnnotation", cause));
});

test.each([
  [{ "max-connections": "2048" }, "NoEffect", "Move it to the Service"],
  [{ "num-retries": "2" }, "NoEffect", `without ${CONTOUR}retry-on`],
  [{ "retry-on": "5xx,retriable-4xx" }, "NoEffect", "409"],
  [{ "retry-on": "5xx", "per-try-timeout": "5s", "response-timeout": "2s" }, "NoEffect", "comes first"],
  [{ "websocket-routes": "/live/" }, "NoEffect", 'no path "/live/"'],
  [{ "response-timeout": "1d" }, "NonstandardValue", "86400s"],
  [{ [ALLOW]: "False" }, "NonstandardValue", '"false"'],
  [{ "force-ssl-redirect": "true" }, "UnknownAnnotation", `Did you mean ${FORCE}?`],
  [{ [`${ALLOW}s`]: "false" }, "UnknownAnnotation", `Did you mean ${ALLOW}?`],
  [{ "ingress.class": "hawser", "kubernetes.io/ingress.class": "nginx" }, "AmbiguousClass", "overrides"],
  [{ "tls-cert-namespace": "certs" }, "CertificateNotDelegated", "certs/site"],
])("%j gets a warning", (values, code, text) => {
  expect(faults(site(values))).toMatchObject(fault("warning", code, text));
});

test("a delegation to * counts only where it stands alone, as in Contour", () => {
  const borrower = site({ "tls-cert-namespace": "certs" });
  expect(faults(delegation("certs", "site", ["*"]), borrower)).toEqual([]);
  expect(faults(delegation("certs", "site", ["*", "shop"]), borrower)).toHaveLength(1);
});

test("a canary is told that the main's annotations apply, not its own", () => {
  const options = { host: "site.test", nginx: { canary: "true", "canary-weight": "10" } };
  const canary = ingress("next", { ...options, annotations: contour({ "response-timeout": "5s" }) });
  const found = faults(ingress("site"), canary);
  expect(found).toMatchObject(fault("warning", "CanaryAnnotationIgnored", `${CONTOUR}response-timeout`));
});

test("a Service's annotations are judged against its ports", () => {
  expect(faults(web({ "max-connections": "0", "upstream-protocol.h2": "80, http," }))).toEqual([]);
  expect(faults(web({ "max-retries": "-1" }))).toMatchObject(fault("error", "InvalidAnnotation", "out of range"));
  expect(faults(web({ "upstream-protocol.h2": "8080" }))).toMatchObject(fault("warning", "NoEffect", "no port"));
  expect(faults(web({ "upstream-protocol.h3": "80" }))).toMatchObject(fault("warning", "UnknownAnnotation", ".h2"));
  const both = web({ "upstream-protocol.h2": "80", "upstream-protocol.tls": "http" });
  expect(faults(both)).toMatchObject(fault("error", "InvalidAnnotation", "also in"));
  const declared = web({ "upstream-protocol.h2": "80" }, { ports: [{ port: 80, appProtocol: "http" }] });
  expect(faults(declared)).toMatchObject(fault("warning", "NoEffect", "appProtocol"));
});

test("an HTTPProxy is reported as not served, with a warning where its class is hawser's", () => {
  const proxy = (values) => ({
    kind: "HTTPProxy",
    metadata: { name: "site", namespace: "default", annotations: contour(values) },
    spec: { ingressClassName: "hawser" },
  });
  expect(verdict(proxy({}))).toMatchObject(fault("warning", "NotServed", '"hawser"'));
  expect(verdict(proxy({ "ingress.class": "hawser" }))).toMatchObject(fault("warning", "NotServed", "ingress.class"));
  expect(verdict(proxy({ "ingress.class": "other" }))).toMatchObject(fault("info", "NotServed", '"other"'));
});

describe.each(["hawser", "hawser-nginx"])("two dialects under the class %s", (className) => {
  const mixed = (nginx, values) => faults(site(values, { nginx, className }));

  test.each([
    [{ "proxy-read-timeout": "60" }, { "response-timeout": "30s" }],
    [{ "proxy-read-timeout": "90", "proxy-send-timeout": "90" }, { "response-timeout": "infinity" }],
    [{ "force-ssl-redirect": "false" }, { [FORCE]: "true" }],
    [{ "force-ssl-redirect": "true" }, { [FORCE]: "false" }],
    [{ "proxy-next-upstream": "http_404" }, { "retry-on": "5xx" }],
    [{ "proxy-next-upstream-tries": "9" }, { "num-retries": "2", "retry-on": "5xx" }],
    [{ "configuration-snippet": "proxy_read_timeout 5s;" }, { "response-timeout": "30s" }],
    [{ "proxy-request-buffering": "off" }, { "haproxy-haptic.org/request-buffering": "on" }],
  ])("%j and %j are an error that names both", (nginx, values) => {
    const found = mixed(nginx, values).filter(({ severity }) => severity === "error");
    expect(found).toMatchObject([{ code: "ConflictingAnnotations" }]);
    expect(found[0].message).toContain(NGINX + Object.keys(nginx)[0]);
    expect(found[0].message).toContain(Object.keys(contour(values))[0]);
  });

  test.each([
    [{ "proxy-read-timeout": "90" }, { "response-timeout": "1m30s" }],
    [{ "proxy-read-timeout": "90" }, { "response-timeout": "90s", "retry-on": "5xx", "per-try-timeout": "5s" }],
    [{ "proxy-connect-timeout": "3" }, { "response-timeout": "30s" }],
    [{ "force-ssl-redirect": "true", "preserve-trailing-slash": "false" }, { [FORCE]: "true" }],
    [{ "ssl-redirect": "false" }, { [FORCE]: "true" }],
  ])("%j and %j agree", (nginx, values) => {
    expect(mixed(nginx, values)).toEqual([]);
  });
});

test.each([
  [`${NGINX}proxy-read-timeout`, "60", 30_000],
  [`${CONTOUR}response-timeout`, "30s", 60_000],
])("an admin's default for %s gives way to the other dialect", (annotation, value, server) => {
  const settings = settingsSchema.parse({ policies: [{ name: "all", defaults: { [annotation]: value } }] });
  const both = site({ "response-timeout": "30s" }, { nginx: { "proxy-read-timeout": "60" } });
  const { policy, findings } = translate(both, { settings, configMap: {} });
  expect(policy.timeouts.server).toBe(server);
  expect(findings.filter(({ severity }) => severity === "error")).toEqual([]);
});

test("a pattern is checked as HAProxy gets it, with its escapes as bytes", () => {
  const settings = { classes: { hawser: "contour" } };
  const { cluster } = desiredUnder(controllerMap(settings), []);
  const object = ingress("site", { paths: [{ path: "/[%41-9]", type: "ImplementationSpecific" }] });
  expect(judge(cluster, object)).toMatchObject([{ severity: "error", code: "InvalidPath" }]);
});
