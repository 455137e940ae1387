import { describe, expect, test } from "vitest";
import { Cluster } from "../../shared/app/cluster.ts";
import { readConfiguration } from "../../shared/app/controller-map.ts";
import { impactOf } from "../../webhook/impact.ts";
import { mutationOf } from "../../webhook/mutation.ts";
import { verdictOn } from "../../webhook/verdict.ts";
import { takeovers } from "../e2e/governance/takeovers.js";
import { controllerMap, ingress, NGINX, nginxIngress, service } from "../lab/objects.js";
import { store } from "./model.js";

function clusterOf(settings, ...objects) {
  const cluster = new Cluster({ configMap: "hawser/hawser" });
  const { configuration, findings } = readConfiguration(controllerMap(settings).data, {});
  expect(findings).toEqual([]);
  cluster.configuration.set(configuration);
  store(cluster, ...objects);
  cluster.graph.settle();
  return cluster;
}

function errors(settings, object, ...others) {
  return verdictOn(clusterOf(settings, ...others), "", object).filter(({ severity }) => severity === "error");
}

const codes = (findings) => findings.map(({ code }) => code);

const AWS = "service.beta.kubernetes.io/aws-load-balancer-";
const balancer = (annotations, loadBalancerClass = "service.k8s.aws/nlb") =>
  service("a", [], { annotations, spec: { type: "LoadBalancer", loadBalancerClass } })[0];

describe("a reference grant", () => {
  const grant = { from: ["team-*"], to: ["shared"], names: ["users"], annotations: [`${NGINX}auth-secret`] };
  const password = (secret) => ({ "auth-type": "basic", "auth-secret": secret });

  test.each([
    ["team-a", password("shared/users"), []],
    ["guests", password("shared/users"), ["CrossNamespaceReference"]],
    ["team-a", password("team-b/users"), ["CrossNamespaceReference"]],
    ["team-a", password("shared/admins"), ["CrossNamespaceReference"]],
    ["team-a", { "default-backend": "shared/users" }, ["CrossNamespaceReference"]],
    ["shared", password("team-a/users"), ["CrossNamespaceReference"]],
  ])("from %s, for %j", (namespace, nginx, expected) => {
    const settings = { security: { referenceGrants: [grant] } };
    expect(codes(errors(settings, ingress("a", { namespace, nginx })))).toEqual(expected);
  });
});

describe("a denied annotation", () => {
  const denying = (...names) => ({ policies: [{ name: "p", denyAnnotations: names.map((name) => NGINX + name) }] });
  const snippet = (text, name = "configuration-snippet") => ingress("a", { nginx: { [name]: text } });

  test.each([
    ["proxy-body-size", "client_max_body_size 0;"],
    ["proxy-read-timeout", "proxy_read_timeout 1h;"],
    ["proxy-ssl-name", "proxy_ssl_name other.test;"],
    ["proxy-cookie-path", "proxy_cookie_path /a /b;"],
    ["satisfy", "satisfy any;"],
    ["rewrite-target", "if ($arg_a) { rewrite ^ /b break; }"],
    ["permanent-redirect", "return 301 https://other.test;"],
    ["allowlist-source-range", "location /a { allow 10.0.0.0/8; deny all; }"],
    ["upstream-vhost", "proxy_set_header HOST other.test;"],
    ["enable-cors", "add_header Access-Control-Allow-Origin *;"],
    ["hsts", "more_clear_headers Strict-*;"],
    ["enable-access-log", "access_log off;"],
  ])("%s cannot be had from the snippet %s", (name, text) => {
    for (const kind of ["configuration-snippet", "server-snippet"]) {
      const messages = errors(denying(name), snippet(text, kind)).map(({ message }) => message);
      expect(messages).toEqual([expect.stringContaining(`does the work of ${NGINX}${name}, which policy p`)]);
      expect(errors(denying("auth-*", "use-regex", "proxy-connect-timeout"), snippet(text, kind))).toEqual([]);
    }
  });

  test("is found in a snippet that reads the other snippet's variable", () => {
    const nginx = { "server-snippet": "set $to /b;", "configuration-snippet": "rewrite ^ $to;" };
    const found = errors(denying("rewrite-target"), ingress("a", { nginx }));
    expect(found.map(({ annotation }) => annotation)).toEqual([`${NGINX}configuration-snippet`]);
  });

  const onService = (annotations) => service("a", [], { annotations })[0];
  const onIngress = (annotations) => ingress("a", { annotations });
  test.each([
    ["proxy-request-buffering", "haproxy-haptic.org/request-buffering", "off", onIngress],
    ["proxy-read-timeout", "projectcontour.io/response-timeout", "1h", onIngress],
    ["proxy-read-timeout", "projectcontour.io/request-timeout", "1h", onIngress],
    ["proxy-next-upstream-tries", "projectcontour.io/num-retries", "9", onIngress],
    ["force-ssl-redirect", "ingress.kubernetes.io/force-ssl-redirect", "false", onIngress],
    ["backend-protocol", "projectcontour.io/upstream-protocol.h2c", "80", onService],
  ])("%s cannot be had from %s", (name, other, value, on) => {
    expect(codes(errors(denying(name), on({ [other]: value })))).toEqual(["PolicyViolation"]);
    expect(errors(denying("proxy-body-size", "*-snippet"), on({ [other]: value }))).toEqual([]);
  });

  test.each([
    [`${AWS}scheme`, "internal", "false", 1],
    [`${AWS}internal`, "scheme", "internet-facing", 1],
    [`${AWS}proxy-protocol`, "target-group-attributes", "proxy_protocol_v2.enabled=true", 1],
    [`${AWS}proxy-protocol`, "target-group-attributes", "stickiness.enabled=true", 0],
    [`${AWS}access-log-enabled`, "attributes", "access_logs.s3.enabled=false", 1],
    [`${AWS}access-log-enabled`, "attributes", "deletion_protection.enabled=true", 0],
    [`${NGINX}use-proxy-protocol`, "proxy-protocol", "*", 0],
    [`${NGINX}use-proxy-protocol`, "proxy-protocol", "*", 1, "hawser.dev/haproxy"],
  ])("%s against a Service's %s: %s", (denied, name, value, count, className) => {
    const settings = { policies: [{ name: "p", denyAnnotations: [denied] }] };
    const found = codes(errors(settings, balancer({ [AWS + name]: value }, className)));
    expect(found.filter((code) => code === "PolicyViolation")).toHaveLength(count);
  });

  test("of Contour's cannot be had from nginx's, or from a snippet", () => {
    const settings = { policies: [{ name: "p", denyAnnotations: ["projectcontour.io/response-timeout"] }] };
    const nginx = { "proxy-send-timeout": "3600", "configuration-snippet": "grpc_read_timeout 1h;" };
    expect(codes(errors(settings, ingress("a", { nginx })))).toEqual(["PolicyViolation", "PolicyViolation"]);
  });

  test("cannot be had from a snippet that a denied annotation hides at first", () => {
    const settings = { policies: [{ name: "p", denyAnnotations: ["projectcontour.io/response-timeout"] }] };
    const [annotations, nginx] = [
      { "projectcontour.io/response-timeout": "5s" },
      { "configuration-snippet": "grpc_read_timeout 1h;" },
    ];
    const denied = errors(settings, ingress("a", { annotations, nginx })).map(({ annotation }) => annotation);
    expect(denied).toEqual(["projectcontour.io/response-timeout", `${NGINX}configuration-snippet`]);
  });

  test("leaves its neighbours alone", () => {
    const nginx = { "use-regex": "true", "force-ssl-redirect": "true" };
    expect(errors(denying("rewrite-target", "ssl-redirect"), ingress("a", { nginx }))).toEqual([]);
  });
});

describe("an older Ingress may not be edited to take a host through", () => {
  const refused = takeovers.filter(({ told, rival }) => told?.startsWith("error") && rival.spec.rules[0].host);
  test.each(refused)("$way", ({ owner, rival }) => {
    const metadata = { ...rival.metadata, creationTimestamp: "2010-01-01T00:00:00Z" };
    const before = ingress(metadata.name, { namespace: "rival", created: metadata.creationTimestamp });
    const found = verdictOn(clusterOf({}, owner, before), "", { ...rival, metadata }, before);
    expect(found.find(({ severity }) => severity === "error").message).toContain(`default/${owner.metadata.name}`);
  });

  test("a wildcard above an alias", () => {
    const aliased = ingress("shop", { created: "2020", nginx: { "server-alias": "a.b.test" } });
    const [before, after] = ["own.test", "*.b.test"].map((host) =>
      ingress("x", { namespace: "x", created: "2010", host }),
    );
    expect(codes(verdictOn(clusterOf({}, aliased, before), "", after, before))).toEqual(["HostConflict"]);
  });
});

describe("an older Ingress that is edited to join a shared host", () => {
  const on = (namespace, created, options) => nginxIngress("a", { namespace, created, host: "shop.test", ...options });
  const errorsOn = (before, after, ...others) =>
    verdictOn(
      clusterOf({ security: { sharedHosts: [{ hosts: ["*"] }] } }, before, ...others),
      "",
      after,
      before,
    ).filter(({ severity }) => severity === "error");
  const apart = on("rival", "2010", { host: "own.test" });
  const joined = on("rival", "2010", { paths: ["/x"] });

  test.each(["shop.test", "*.shop.test", ""])("may not come to speak for %j", (host) => {
    const found = errorsOn(apart, on("rival", "2010", { host, paths: ["/x"] }), on("shop", "2020", { host }));
    expect(found).toMatchObject([{ code: "HostConflict", message: expect.stringMatching(/shop\/a.*new Ingress/) }]);
  });

  test("may if it would be a guest, is there already, or meets its own namespace", () => {
    expect(errorsOn(apart, joined, on("shop", "2000"))).toEqual([]);
    expect(errorsOn(joined, on("rival", "2010", { paths: ["/x", "/y"] }), on("shop", "2020"))).toEqual([]);
    expect(errorsOn(apart, joined, nginxIngress("b", { namespace: "rival", host: "shop.test" }))).toEqual([]);
  });

  test("may not win a younger guest's requests with a pattern", () => {
    const pattern = on("rival", "2010", { paths: ["/api.*"], nginx: { "use-regex": "true" } });
    const found = errorsOn(joined, pattern, on("shop", "2000"), on("api", "2020", { paths: ["/api"] }));
    expect(found).toMatchObject([{ code: "RouteShadowed", message: expect.stringContaining("Ingress api/a") }]);
  });
});

describe("a pinned guard", () => {
  const GUARDS = { "whitelist-source-range": "10.0.0.0/8", "auth-url": "https://auth.test/", "proxy-body-size": "1m" };
  const pinning = (name) => ({
    name: "p",
    defaults: { [NGINX + name]: GUARDS[name] },
    denyAnnotations: [NGINX + name],
  });
  const count = (policy, nginx) => errors({ policies: [policy] }, ingress("a", { nginx })).length;

  test.each([
    [{ satisfy: "any" }, [1, 1, 0]],
    [{ satisfy: "all" }, [0, 0, 0]],
    [{ "configuration-snippet": "satisfy any; allow all;" }, [1, 1, 0]],
    [{ "server-snippet": "satisfy any;", "configuration-snippet": "expires 1h;" }, [1, 1, 0]],
    [{ "ssl-passthrough": "True" }, [0, 1, 0]],
    [{ "ssl-passthrough": "false" }, [0, 0, 0]],
  ])("against %j", (nginx, expected) => {
    expect(Object.keys(GUARDS).map((name) => count(pinning(name), nginx))).toEqual(expected);
  });

  test.each([
    ["auth-url", "https://auth.test/", { "auth-snippet": "return 200;" }, { "auth-signin": "/login" }],
    ["auth-url", "https://auth.test/", { "auth-method": "OPTIONS" }, { "auth-response-headers": "X-User" }],
    ["auth-url", "https://auth.test/", { "auth-cache-key": "all" }, { "auth-method": "" }],
    ["auth-secret", "users", { "auth-type": "" }, { "auth-type": "basic" }],
    ["limit-rps", "5", { "limit-whitelist": "0.0.0.0/0" }, { "limit-connections": "5" }],
    ["limit-rps", "5", { "limit-burst-multiplier": "100" }, { "limit-rpm": "5" }],
    [
      "enable-modsecurity",
      "true",
      { "modsecurity-snippet": "SecRuleEngine Off" },
      { "enable-owasp-core-rules": "true" },
    ],
    ["modsecurity-snippet", "SecRuleEngine On", { "enable-modsecurity": "false" }, { "enable-modsecurity": "true" }],
    ["auth-tls-secret", "ca", { "auth-tls-verify-client": "optional" }, { "auth-tls-verify-client": "on" }],
    ["auth-tls-secret", "ca", { "auth-tls-error-page": "/app" }, { "auth-tls-error-page": "https://help.test/" }],
    [
      "whitelist-source-range",
      "10.0.0.0/8",
      { "custom-http-errors": "403", "default-backend": "web" },
      { "custom-http-errors": "404", "default-backend": "web" },
    ],
  ])("%s: %s cannot be loosened by %j, though %j passes", (name, value, ...tunings) => {
    const policy = { name: "p", defaults: { [NGINX + name]: value }, denyAnnotations: [NGINX + name] };
    const refusals = (nginx) => codes(errors({ policies: [policy] }, ingress("a", { nginx })));
    expect(tunings.map(refusals)).toEqual([expect.arrayContaining(["PolicyViolation"]), []]);
  });

  test("is not one that is only a default, or that the admin has loosened", () => {
    const { defaults } = pinning("auth-url");
    const loosened = { ...pinning("auth-url"), defaults: { ...defaults, [`${NGINX}satisfy`]: "any" } };
    const allowing = { name: "p", defaults, allowAnnotations: [`${NGINX}satisfy`] };
    const counts = [{ name: "p", defaults }, loosened, allowing].map((policy) => count(policy, { satisfy: "any" }));
    expect(counts).toEqual([0, 0, 0]);
  });
});

describe("a slip in a policy", () => {
  const messages = (policy) =>
    readConfiguration(controllerMap({ policies: [{ name: "p", ...policy }] }).data, {}).findings.map(
      ({ severity, message }) => `${severity} ${message.split("Did you mean ")[1]}`,
    );

  test.each([
    [{ denyAnnotations: ["auth-*"] }, `warning ${NGINX}auth-*?`],
    [{ denyAnnotations: [`${NGINX}server-snipet`] }, `warning ${NGINX}server-snippet?`],
    [{ allowAnnotations: ["nginx.ingress.kubernets.io/*"] }, `warning ${NGINX}*?`],
    [{ defaults: { "ssl-redirect": true } }, `warning ${NGINX}ssl-redirect?`],
    [{ denyAnotations: [] }, "error denyAnnotations?"],
    [{ rules: [{ rule: "true", mesage: "no" }] }, "error message?"],
  ])("%j is pointed out", (policy, expected) => expect(messages(policy)).toEqual([expected]));

  test.each([
    [{ names: ["Shop-*"] }, /no object's name can match "Shop-\*"/],
    [{ namespaces: ["a,b"] }, /no namespace can match/],
    [{ namespaces: ["team-?"] }, /no namespace can match/],
    [{ hosts: ["https://shop.test"] }, /expected a lower-case host name/],
    [{ names: ["x-a", "!x-*"] }, /exclusions leave no/],
    [{ denyAnnotations: ["!*-snippet"] }, /exclusions leave no annotation/],
  ])("%j matches nothing, and is refused", (policy, cause) => {
    const { findings } = readConfiguration(controllerMap({ policies: [{ name: "p", ...policy }] }).data, {});
    expect(findings).toContainEqual(
      expect.objectContaining({ severity: "error", code: "InvalidSettings", message: expect.stringMatching(cause) }),
    );
  });

  test("is not seen in other tools' annotations", () => {
    const denyAnnotations = ["*-snippet", "alb.ingress.kubernetes.io/*", "cert-manager.io/*", "backend.example.com/a"];
    expect(messages({ denyAnnotations, defaults: { owner: "me" } })).toEqual([]);
  });
});

describe("new settings", () => {
  const stored = Array.from({ length: 12 }, (_, index) => ingress(`a${index}`));
  const impact = async (settings, deadline) =>
    (await impactOf(clusterOf({}, stored), "", controllerMap(settings), stored, deadline)).map(
      ({ message }) => message,
    );

  test("name ten of the objects that they break, and count them all", async () => {
    const [total, ...listed] = await impact({ classes: { other: "standard" } });
    expect(total).toContain("would break 12 stored objects");
    expect(listed).toEqual(Array(10).fill(expect.stringContaining("its class would no longer be served")));
  });

  test("say what there was no time to check", async () => {
    expect(await impact({}, 0)).toEqual([expect.stringContaining("no time to check its effect on 12")]);
  });
});

describe("the mutating webhook", () => {
  const added = (policy, object) => {
    const settings = { policies: [{ name: "p", ...policy }], admission: { addCurrentForms: true } };
    return mutationOf(clusterOf(settings), { object }).annotations;
  };

  test("adds no default over the author's value in another dialect", () => {
    const defaults = { [`${NGINX}proxy-read-timeout`]: "5", [`${NGINX}proxy-body-size`]: "1k" };
    const object = ingress("a", { annotations: { "projectcontour.io/response-timeout": "1m" } });
    expect(added({ defaults }, object)).toEqual({ [`${NGINX}proxy-body-size`]: "1k" });
  });

  test("gives AWS's deprecated annotations their current form", () => {
    const older = { internal: "true", "access-log-enabled": "true", "access-log-s3-bucket-name": "logs" };
    const annotations = Object.fromEntries(Object.entries(older).map(([name, value]) => [AWS + name, value]));
    expect(added({}, balancer(annotations))).toEqual({
      [`${AWS}scheme`]: "internal",
      [`${AWS}attributes`]: "access_logs.s3.enabled=true,access_logs.s3.bucket=logs",
    });
    expect(added({}, balancer(annotations, "another.example.com/class"))).toEqual({});
  });

  test("copies neither a bad value nor a denied one", () => {
    const timeout = (value) => ingress("a", { annotations: { "projectcontour.io/request-timeout": value } });
    expect(added({}, timeout("1m"))).toEqual({ "projectcontour.io/response-timeout": "1m" });
    expect(added({}, timeout("soon"))).toEqual({});
    expect(added({ denyAnnotations: ["*timeout"] }, timeout("1m"))).toEqual({});
  });
});
