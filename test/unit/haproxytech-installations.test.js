import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { classesOf, notesOf, useAudits, without } from "../lab/audits.js";
import { customResource, haproxytech } from "../lab/haproxytech-installation.js";
import { ingressClass, ingressNginx } from "../lab/ingress-nginx.js";
import { configMap, controllerMap, ingress, service, validationRules } from "../lab/objects.js";

const { run, audit, printed, valuesOf } = useAudits();
const OWN = "lb-kubernetes-ingress";
const lb = (options) => haproxytech("lb", options);
const flagged = (...args) => lb({ args });
const edge = () => ingressNginx("edge", { className: "nginx", controller: "k8s.io/ingress-nginx" });
const app = (name, options) => ingress(name, { className: "haproxy", ...options });
const classless = (annotations) => app("a", { className: null, annotations });
const beside = (name, data) => configMap(name, data, { namespace: "lb" });
const objectOf = (report, kind, name) => report.objects.find((one) => one.kind === kind && one.name === name);
const entriesOf = (report, kind, name = OWN) =>
  Object.fromEntries(objectOf(report, kind, name).annotations.map(({ key, verdict }) => [key, verdict]));

describe("an installation", () => {
  test.each([
    ["its chart's Deployment", {}],
    ["a DaemonSet", { kind: "DaemonSet" }],
    ["a start script that is named", { container: { command: ["/start.sh"] } }],
    ["a renamed image with its flags", { container: { image: "example.com/haproxy:stable" } }],
    ["the enterprise image", { container: { image: "example.com/hapee-ingress:v3.0" } }],
    ["no class at all", { className: null }],
  ])("is found by %s", async (_, options) => {
    const { releases } = await audit([lb(options)]);
    expect(releases).toMatchObject([{ name: "hawser-haproxy", classes: ["haproxy"], selector: `lb/${OWN}` }]);
  });

  test("is known by its ConfigMap alone, and the report says what the flags would tell", async () => {
    const report = await audit([without([lb()], "Deployment"), app("a")]);
    expect(report.releases).toMatchObject([{ classes: ["haproxy"], replaces: { kind: "ConfigMap" } }]);
    expect(report.remarks.join()).toContain("--configmap-patternfiles haproxytech.patternFiles");
  });

  test("with a ConfigMap of any name is told from ingress-nginx by its keys", async () => {
    const values = await valuesOf([beside("settings", { "timeout-server": "7s" })]);
    expect(values).toMatchObject({
      haproxytechConfig: { "timeout-server": "7s" },
      settings: { classes: { haproxy: "haproxytech" } },
    });
  });

  test("is not jcmoraisjr/haproxy-ingress, nor takes its class", async () => {
    const container = {
      image: "quay.io/jcmoraisjr/haproxy-ingress:v0.14.7",
      command: ["/haproxy-ingress-controller"],
      args: ["--configmap=other/other-kubernetes-ingress", "--ingress-class=haproxy"],
    };
    const other = [
      ...without([haproxytech("other", { container })], "IngressClass", "ConfigMap"),
      ingressClass("haproxy", "haproxy-ingress.github.io/controller"),
      app("a", { annotations: { "ingress.kubernetes.io/ssl-redirect": "true" } }),
    ];
    const [alone, both] = [await audit(other), await audit([other, lb({ className: null })])];
    expect([alone.releases[0].replaces, classesOf(both)]).toEqual([
      undefined,
      { "hawser-haproxytech": ["haproxytech"] },
    ]);
    for (const { skipped } of [alone, both])
      expect(skipped).toMatchObject([{ reason: expect.stringContaining("another controller's") }]);
  });

  test.each([
    [{ "haproxy.org/check": "true" }, [{ name: "haproxy", from: "haproxytech", profile: "haproxytech" }]],
    [{ "ingress.kubernetes.io/ssl-redirect": "true" }, []],
  ])("that was not seen has the class of an Ingress with %j: %j", async (annotations, classes) => {
    expect((await audit([app("a", { annotations })])).classes).toEqual(classes);
  });
});

test("an Ingress without a class is its own by its Service's annotations, unless ingress-nginx was seen", async () => {
  const objects = [classless(), service("web", [], { annotations: { "haproxy.org/check": "true" } })].flat();
  const taker = ingressNginx("edge", { className: "nginx", flags: { "watch-ingress-without-class": true } });
  expect((await audit(objects)).classes).toMatchObject([{ name: "haproxy", from: "haproxytech" }]);
  expect(classesOf(await audit([...objects, taker]))).toEqual({ hawser: ["nginx"] });
});

describe("its classes", () => {
  const legacy = (name) => classless({ "kubernetes.io/ingress.class": name });
  const othersDefault = ingressClass("alb", "example.com/alb", {
    annotations: { "ingressclass.kubernetes.io/is-default-class": "true" },
  });
  const stored = (object) => ({ ...object, metadata: { ...object.metadata, uid: "1" } });
  const outcome = (report) =>
    report.skipped.length > 0 ? "skipped" : (notesOf(report, "a").find((note) => note.endsWith("Served")) ?? "served");

  test.each([
    ["its class", {}, [app("a")], "served"],
    ["no class", {}, [classless()], "skipped"],
    ["no class, under --empty-ingress-class", { args: ["--empty-ingress-class"] }, [classless()], "served"],
    ["no class, without --ingress.class", { className: null }, [classless()], "served"],
    ["no class, where its own is the default", { isDefault: true }, [stored(classless())], "served"],
    ["no class, where another is the default", { className: null }, [othersDefault, stored(classless())], "skipped"],
    [
      "the same under --empty-ingress-class",
      { args: ["--empty-ingress-class"] },
      [othersDefault, stored(classless())],
      "blocking NoLongerServed",
    ],
    [
      "an IngressClass of another name",
      { className: "prod" },
      [ingressClass("haproxy", "haproxy.org/ingress-controller/prod"), app("a")],
      "served",
    ],
    [
      "another installation's IngressClass",
      { className: "prod" },
      [ingressClass("haproxy", "haproxy.org/ingress-controller"), app("a")],
      "skipped",
    ],
    ["the annotation, before v3.2", { tag: "3.1.7" }, [legacy("haproxy")], "served"],
    ["the annotation, since v3.2", {}, [legacy("haproxy")], "blocking NewlyServed"],
    ["the annotation, at an unknown version", { tag: "latest" }, [legacy("haproxy")], "served"],
    ["another's annotation, before v3.2", { className: null, tag: "1.11.4" }, [legacy("alb")], "skipped"],
    ["another's annotation, since v3.2", { className: null }, [legacy("alb")], "blocking NoLongerServed"],
  ])("decide on an Ingress with %s", async (_, options, objects, expected) => {
    expect(outcome(await audit([lb(options), objects]))).toBe(expected);
  });

  test("include the one in --ingress.class whose IngressClass lacks that suffix", async () => {
    const objects = [
      without([lb({ tag: "3.0.4" })], "IngressClass"),
      ingressClass("haproxy", "haproxy.org/ingress-controller"),
    ];
    const outcomes = [legacy("haproxy"), app("a")].map(async (one) => outcome(await audit([...objects, one])));
    expect(await Promise.all(outcomes)).toEqual(["served", "blocking NewlyServed"]);
  });

  test.each([
    [{}, undefined],
    [{ args: ["--empty-ingress-class"] }, "haproxy"],
    [{ className: null }, "haproxy"],
  ])("under %j have the default class %s", async (options, defaultClass) => {
    expect((await valuesOf([lb(options)])).settings.defaultClass).toBe(defaultClass);
  });

  test.each([
    [["--namespace-whitelist=shop", "--namespace-whitelist blog"], { namespaces: ["shop", "blog"] }],
    [
      ["--namespace-blacklist=default", "--namespace-blacklist", "lab"],
      {
        namespaceSelector: {
          matchExpressions: [{ key: "kubernetes.io/metadata.name", operator: "NotIn", values: ["default", "lab"] }],
        },
      },
    ],
  ])("hold only in the namespaces of %j", async (args, watch) => {
    const objects = [lb({ args }), app("a"), app("b", { namespace: "shop" })];
    const report = await audit(objects);
    expect([(await valuesOf(objects)).watch, report.skipped.map(({ name }) => name)]).toEqual([watch, ["a"]]);
    expect(objectOf(report, "Ingress", "b").verdict).not.toBe("blocking");
  });
});

describe("beside ingress-nginx", () => {
  const both = (options) => [edge(), lb(options), ingress("old", { className: "nginx" }), app("new")];

  test("each has a release, and values of its own", async () => {
    expect(classesOf(await audit(both()))).toEqual({ hawser: ["nginx"], "hawser-haproxy": ["haproxy"] });
    for (const options of [{ installation: `lb/${OWN}` }, { nginxConfigmap: `lb/${OWN}` }]) {
      const { settings, nginxConfig } = await valuesOf(both(), options);
      expect([settings, nginxConfig]).toEqual([
        { classes: { haproxy: "haproxytech" }, statusPatches: { enabled: false } },
        undefined,
      ]);
    }
  });

  test("printing still needs no name for ingress-nginx, and tells of the other", async () => {
    const { text, warnings } = await run(both(), { printValues: true });
    expect(parse(text).settings.classes).toEqual({ nginx: "ingress-nginx" });
    expect(warnings).toEqual([`The release hawser-haproxy is printed with --installation lb/${OWN}.`]);
  });

  test("an Ingress without a class goes with the one that takes it", async () => {
    const report = await audit([both({ className: null }), classless()]);
    expect(report.objects.filter(({ name }) => name === "a")).toMatchObject([{ release: "hawser-haproxy" }]);
  });

  test("ingress-nginx's differences are told only to its own Ingresses", async () => {
    const pair = (className, host) => [
      ingress(`${className}-regex`, { className, host, paths: ["/a"], nginx: { "use-regex": "true" } }),
      ingress(`${className}-plain`, { className, host, paths: ["/b"], namespace: "shop" }),
    ];
    const report = await audit([edge(), lb(), pair("nginx", "a.test"), pair("haproxy", "b.test")]);
    expect(notesOf(report, "nginx-plain").join()).toContain("RegexSpread");
    expect(JSON.stringify(objectOf(report, "Ingress", "haproxy-plain"))).not.toMatch(/nginx|RegexSpread/);
  });

  test("and its own differences only to its own", async () => {
    const secure = (className) => ingress(className, { className, tls: "cert" });
    const report = await audit([edge(), lb(), secure("nginx"), secure("haproxy")]);
    const told = ["nginx", "haproxy"].map((name) =>
      JSON.stringify(objectOf(report, "Ingress", name)).includes("ssl-redirect-port"),
    );
    expect(told).toEqual([false, true]);
    const [own, others] = [await audit([lb(), app("a")]), await audit([edge()])].map(({ remarks }) => remarks.join());
    expect([/haproxy\.log-format/.test(own), /nginx's/.test(own), /haproxy\.log-format/.test(others)]).toEqual([
      true,
      false,
      false,
    ]);
  });

  test("--exclude leaves it and its custom resources out", async () => {
    const report = await audit([both({ className: null }).slice(0, 3), customResource("TCP", "default/queue", [])], {
      exclude: ["haproxy"],
    });
    expect([classesOf(report), report.isBlocked, objectOf(report, "TCP", "queue")]).toEqual([
      { hawser: ["nginx"] },
      false,
      undefined,
    ]);
  });
});

describe("the values", () => {
  test("keep its pods and its Service, without the ports of its stats", async () => {
    const objects = [
      lb({
        args: ["--default-ssl-certificate=lb/wildcard", "--default-backend-service=lb/sorry", "--stats-bind-port=1025"],
        ports: [{ name: "stat", port: 1024, targetPort: 1025 }],
        pod: { nodeSelector: { role: "edge" } },
        podAnnotations: { "prometheus.io/scrape": "true", "prometheus.io/port": "1025" },
      }),
    ];
    expect(await valuesOf(objects)).toMatchObject({
      ingressClasses: [],
      settings: { tls: { defaultSecret: "lb/wildcard" }, nginx: { defaultBackendService: "lb/sorry" } },
      haproxy: {
        replicas: 3,
        nodeSelector: { role: "edge" },
        podAnnotations: { "prometheus.io/port": "8404" },
        service: { type: "LoadBalancer", http: { port: 80 }, https: { port: 443 }, stats: { port: 0 } },
      },
    });
    expect(entriesOf(await audit(objects), "Service")).toEqual({ "port 1024": "differs" });
  });

  test.each([
    [{ tag: "1.10.9" }, [80, 443]],
    [{ tag: "latest", container: { ports: [{ containerPort: 80 }] } }, [80, 443]],
    [{ args: ["--http-bind-port=81", "--https-bind-port", "444"] }, [81, 444]],
  ])("on the host's network have the ports of %j", async (options, [http, https]) => {
    const { haproxy } = await valuesOf([without([lb({ ...options, pod: { hostNetwork: true } })], "Service")]);
    expect(haproxy).toMatchObject({ hostNetwork: true, containerPorts: { http, https } });
  });

  test("open no port and no address that is closed today", async () => {
    const onHost = (...args) => [lb({ args, pod: { hostNetwork: true } })];
    expect((await valuesOf([flagged("--disable-http")])).haproxy.service.http).toEqual({ port: 0 });
    expect(entriesOf(await audit(onHost("--disable-http")), "Deployment")).toEqual({ "--disable-http": "blocking" });
    const { haproxy } = await valuesOf(onHost("--ipv4-bind-address=10.0.0.1"));
    expect([haproxy.hostNetwork, haproxy.hostPorts]).toEqual([
      undefined,
      { http: 8080, https: 8443, address: "10.0.0.1" },
    ]);
  });

  test("have its TCP services, but none that ends TLS", async () => {
    const data = { 5432: "shop/db:5432", 6379: "shop/cache:6379:ssl", 25: "shop/mail:25:PROXY", 22: "shop/git:ssh" };
    const objects = [flagged("--configmap-tcp-services=lb/tcp"), beside("tcp", data)];
    expect((await valuesOf(objects)).tcpServices).toEqual({ 5432: "shop/db:5432", 25: "shop/mail:25" });
    expect(entriesOf(await audit(objects), "ConfigMap", "tcp")).toEqual({
      5432: "unchanged",
      6379: "blocking",
      25: "dropped",
      22: "dropped",
    });
  });

  test("have the bodies of its error files, and its pattern files", async () => {
    const page = (status, header = "") =>
      `HTTP/1.0 ${status} Oh\r\nContent-Type: text/html\r\n${header}\r\n<p>${status}</p>`;
    const objects = [
      flagged("--configmap-errorfiles=lb/pages", "--configmap-patternfiles=lb/lists"),
      beside("pages", { 503: page(503), 502: page(502, "Retry-After: 5\r\n"), 404: page(404) }),
      beside("lists", { office: "192.0.2.0/24\n" }),
      app("a", { annotations: { "haproxy.org/allow-list": "patterns/office" } }),
    ];
    const [{ settings }, report] = [await valuesOf(objects), await audit(objects)];
    expect([settings.errorPages, settings.haproxytech]).toEqual([
      { 502: "<p>502</p>", 503: "<p>503</p>" },
      { patternFiles: { office: "192.0.2.0/24\n" } },
    ]);
    expect(entriesOf(report, "ConfigMap", "pages")).toEqual({ 503: "unchanged", 502: "differs", 404: "dropped" });
    expect(report.isBlocked).toBe(false);
  });

  test("have its custom annotations, which are judged by its rules", async () => {
    const rule = { section: "all", type: "int", rule: "value < 10", template: "fullconn {{.}}" };
    const annotations = { "backend.example.com/limit": "5" };
    const objects = [
      lb({ args: ["--custom-validation-rules=hawser/rules", "--enable-custom-annotations-on-ingress"], annotations }),
      validationRules({ limit: rule }),
      app("good", { annotations }),
      app("bad", { annotations: { "backend.example.com/limit": "50" } }),
    ];
    const [{ customAnnotations }, report] = [await valuesOf(objects), await audit(objects)];
    expect(customAnnotations).toEqual({
      onIngress: true,
      global: annotations,
      rules: { prefix: "example.com", validation_rules: { limit: rule } },
    });
    expect(["good", "bad"].map((name) => Object.values(entriesOf(report, "Ingress", name)))).toEqual([
      ["unchanged"],
      ["blocking"],
    ]);
  });

  test("have its keys without a prefix, and the settings have them with one", async () => {
    const objects = [lb({ data: { "timeout-server": "7s", "timeout-sever": "8s", maxconn: "many" } })];
    const { data } = parse((await run(objects, { printSettings: true })).text);
    expect([(await valuesOf(objects)).haproxytechConfig, data["haproxy.timeout-server"]]).toEqual([
      { "timeout-server": "7s" },
      "7s",
    ]);
    const { annotations } = objectOf(await audit(objects), "ConfigMap", OWN);
    expect(annotations.map(({ verdict }) => verdict)).toEqual(["unchanged", "dropped", "blocking"]);
    expect(annotations[1].notes[0].message).toContain("Did you mean timeout-server?");
  });

  test("leave out the snippets that are off, and the report shows none", async () => {
    const data = {
      "global-config-snippet": "tune.maxrewrite 2048",
      "frontend-config-snippet": "http-request set-header X-Key Hunter2",
    };
    const objects = [lb({ data, args: ["--disable-config-snippets=global"] })];
    expect(Object.keys((await valuesOf(objects)).haproxytechConfig)).toEqual(["frontend-config-snippet"]);
    expect((await run(objects)).text).not.toContain("Hunter2");
  });

  test("grant the hosts and the Secrets that namespaces share", async () => {
    const annotations = { "haproxy.com/auth-type": "basic-auth", "haproxy.com/auth-secret": "vault/users" };
    const objects = [
      lb(),
      app("a", { annotations }),
      app("b", { namespace: "shop", host: "a.test", paths: ["/b"] }),
      service("web", [], { namespace: "shop", annotations: { "haproxy.org/server-ca": "vault/ca" } }),
    ];
    const { sharedHosts, referenceGrants } = (await valuesOf(objects)).settings.security;
    expect(sharedHosts).toEqual([{ hosts: ["a.test"], namespaces: ["default", "shop"] }]);
    expect(referenceGrants).toMatchObject([
      { from: ["default"], to: ["vault"], names: ["users"] },
      { from: ["shop"], to: ["vault"], names: ["ca"] },
    ]);
    expect([(await audit(objects)).isBlocked, (await audit([...objects, edge()])).isBlocked]).toEqual([false, false]);
  });

  test("have the ConfigMap's certificate before the flag's, in the old namespace", async () => {
    const objects = [lb({ args: ["--default-ssl-certificate=lb/generated"], data: { "ssl-certificate": "wildcard" } })];
    const { settings, haproxytechConfig } = await valuesOf(objects);
    expect([settings.tls, haproxytechConfig]).toEqual([undefined, { "ssl-certificate": "lb/wildcard" }]);
  });

  test("keep a snippet that hawser refuses only if it may be a guard, and the rest is still judged", async () => {
    const data = {
      "global-config-snippet": "frontend own",
      "frontend-config-snippet": "http-request deny\nfrontend own",
      maxconn: "9",
    };
    const objects = [
      lb({ data, args: ["--configmap-patternfiles=lb/lists"] }),
      beside("lists", { office: "192.0.2.0/24" }),
      app("a", { annotations: { "haproxy.org/allow-list": "patterns/office" } }),
    ];
    const report = await audit(objects);
    expect(Object.keys((await valuesOf(objects)).haproxytechConfig)).toEqual(["frontend-config-snippet", "maxconn"]);
    expect(Object.values(entriesOf(report, "ConfigMap"))).toEqual(["blocking", "blocking", "unchanged"]);
    expect(objectOf(report, "Ingress", "a").verdict).not.toBe("blocking");
  });

  test("keep tenants' snippets off where they are off", async () => {
    const annotations = { "haproxy.org/backend-config-snippet": "balance first" };
    const objects = [flagged("--disable-config-snippets=all"), app("a", { annotations })];
    expect((await valuesOf(objects)).settings.nginx).toEqual({ snippets: "off" });
    expect(notesOf(await audit(objects), "a")).toContain("dropped Dormant");
  });

  test("pass as --settings, and an installed release that lacks a guard does not", async () => {
    const objects = [lb({ data: { "allow-list": "10.0.0.0/8" } }), app("a")];
    expect((await audit(objects, { settings: await printed(objects) })).isBlocked).toBe(false);
    const report = await audit([objects, controllerMap({ classes: { haproxy: "haproxytech" } })].flat());
    expect(notesOf(report, OWN, "ConfigMap")).toContain("blocking NotCopied");
  });
});

describe("HTTP/3", () => {
  const [certificate, announced] = ["--default-ssl-certificate=lb/any", "--quic-announce-port=443"];
  const udp = (port) => [{ name: "quic", port, targetPort: 8443, protocol: "UDP" }];

  test.each([
    [
      "as its chart serves it",
      { args: [certificate, announced], ports: udp(443) },
      { enabled: true, advertisedPort: 443 },
      "unchanged",
    ],
    [
      "on another port",
      { args: [certificate, "--quic-announce-port=444"], ports: udp(444) },
      { enabled: true },
      "differs",
    ],
    [
      "with the ConfigMap's certificate",
      { data: { "ssl-certificate": "lb/any" }, ports: udp(443) },
      { enabled: true },
      "differs",
    ],
    [
      "on the host's network",
      { args: [certificate], pod: { hostNetwork: true } },
      { enabled: true, advertisedPort: 8443 },
      undefined,
    ],
    ["without a UDP port", { args: [certificate, announced] }, undefined, undefined],
    ["without a certificate", { args: [announced], ports: udp(443) }, undefined, "unchanged"],
    ["under --disable-quic", { args: [certificate, "--disable-quic"], ports: udp(443) }, undefined, "unchanged"],
  ])("%s", async (_, options, http3, verdict) => {
    const [values, report] = [await valuesOf([lb(options)]), await audit([lb(options)])];
    expect([values.http3, Object.values(entriesOf(report, "Service"))[0]]).toEqual([http3, verdict]);
  });
});

describe("a flag", () => {
  test.each([
    ["--configmap-tcp-services=lb/absent", "blocking NotSeen"],
    ["--configmap-errorfiles=lb/absent", "blocking NotSeen"],
    ["--configmap-patternfiles=lb/absent", "blocking NotSeen"],
    ["--custom-validation-rules=lb/absent", "blocking NotSeen"],
    ["--default-ssl-certificate=$(UNSET)/a", "blocking NotSeen"],
    ["--namespace-whitelist=a,b", "blocking NewlyServed"],
    ["--gateway-controller-name=example.com/gateways", "differs BehaviourDiffers"],
    ["--experimental=use-ingress-merge", "differs BehaviourDiffers"],
    ["--prometheus", "differs BehaviourDiffers"],
    ["--http-bind-thread=1-2", "dropped NoEffect"],
    ["--unheard-of", "dropped NoEffect"],
    ["--disable-service-external-name", "unchanged BecomesSetting"],
    ["--disable-ingress-status-update", "unchanged BecomesSetting"],
    ["--sync-period=1s --log=debug --pprof --with-s6-overlay --disable-ipv6 --localpeer-port 9", undefined],
  ])("%s is %s", async (flag, note) => {
    expect(notesOf(await audit([flagged(flag)]), OWN, "Deployment").at(-1)).toBe(note);
  });

  test("for Gateways blocks while one has its class", async () => {
    const apiVersion = "gateway.networking.k8s.io/v1";
    const listeners = [{ name: "db", port: 5432, protocol: "TCP" }];
    const report = await audit([
      flagged("--gateway-controller-name=example.com/gateways"),
      { apiVersion, kind: "GatewayClass", metadata: { name: "old" }, spec: { controllerName: "example.com/gateways" } },
      { apiVersion, kind: "Gateway", metadata: { name: "db" }, spec: { gatewayClassName: "old", listeners } },
    ]);
    expect(notesOf(report, "db", "Gateway")).toEqual(["blocking CannotMove"]);
  });
});

test.each([
  ["3.1.7", "example.com/allow-list", true],
  ["3.2.4", "example.com/allow-list", false],
  ["3.1.7", "allow-list", false],
])("under v%s, a guard that is written as %s blocks: %s", async (tag, key, blocks) => {
  const report = await audit([lb({ tag }), app("a", { annotations: { [key]: "10.0.0.0/8" } })]);
  expect(notesOf(report, "a").includes("blocking CannotMove")).toBe(blocks);
});

describe("a custom resource", () => {
  const relay = [{ frontend: { binds: { v4: { port: 5672 } } }, service: { name: "queue", port: 5673 } }];
  const objects = () => [
    lb({ data: { "cr-global": "main", "cr-defaults": "ops/usual", "cr-frontend-https": "lb/secure" } }),
    app("a", { annotations: { "haproxy.org/cr-backend": "tuned" } }),
    service("web", [], { annotations: { "haproxy.com/cr-backend": "ops/shared" } }),
    customResource("Global", "lb/main", { config: { maxconn: 9 } }, { apiVersion: "core.haproxy.org/v1alpha2" }),
    customResource("Defaults", "ops/usual", { config: { retries: 1 } }, { apiVersion: "ingress.v1.haproxy.org/v1" }),
    customResource("Frontend", "lb/secure", { http_request_rule_list: [{ hdr_format: "Hunter2" }] }),
    customResource("Backend", "default/tuned", { balance: {} }),
    customResource("Backend", "ops/shared", null),
    customResource("Backend", "ops/idle", {}),
    customResource("Backend", "ops/foreign", {}, { apiVersion: "gateway.envoyproxy.io/v1alpha1" }),
    customResource("TCP", "shop/queue", relay, { annotations: { "ingress.class": "haproxy" } }),
    customResource("TCP", "shop/elsewhere", relay, { annotations: { "ingress.class": "other" } }),
  ];

  test.each([
    [
      "Global",
      "main",
      "blocking",
      /core.haproxy.org.*cr-global of ConfigMap lb\/.*sets maxconn.*global-config-snippet/,
    ],
    ["Defaults", "usual", "blocking", /cr-defaults of ConfigMap.*sets retries/],
    ["Frontend", "secure", "blocking", /cr-frontend-https of ConfigMap.*sets http_request_rule_list\./],
    ["Backend", "tuned", "blocking", /haproxy.org\/cr-backend of Ingress default\/a.*custom annotation/],
    ["Backend", "shared", "blocking", /haproxy.com\/cr-backend of Service default\/web/],
    ["Backend", "idle", "dropped", /Nothing that moves was seen to use it/],
    ["TCP", "queue", "blocking", /5672 to shop\/queue:5673.*tcpServices/],
    ["TCP", "elsewhere", "dropped", /Nothing that moves was seen to use it/],
  ])("%s %s is %s", async (kind, name, verdict, words) => {
    const notes = [{ code: "NotServed", message: expect.stringMatching(words) }];
    expect(objectOf(await audit(objects()), kind, name)).toMatchObject({ verdict, line: expect.any(Number), notes });
  });

  test.each(["text", "markdown", "html", "json"])(
    "is named in %s, without its values or another project's kinds",
    async (format) => {
      const { text, isBlocked } = await run(objects(), { format });
      expect([isBlocked, text.includes("hawser does not serve Frontend"), /Hunter2|foreign/.test(text)]).toEqual([
        true,
        true,
        false,
      ]);
    },
  );

  test("that is named and was not found blocks too", async () => {
    expect(notesOf(await audit(without(objects(), "Backend")), "tuned", "Backend")).toEqual(["blocking NotSeen"]);
  });

  test("is named above the values, and on standard error", async () => {
    const { text, warnings } = await run(objects(), { printValues: true });
    expect(text).toContain("# blocking: TCP shop/queue: hawser does not serve TCP");
    expect(warnings.filter((line) => line.includes("hawser does not serve "))).toHaveLength(6);
  });
});
