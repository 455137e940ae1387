import { marked } from "marked";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { preview } from "../../cli/migrate/migrate.ts";
import { LISTED } from "../../shared/annotations/catalog.ts";
import { configMap, controllerMap, ingress, NGINX, selected, service } from "../lab/objects.js";
import { useScratch } from "../lab/scratch.js";

const { write } = useScratch();
const old = (name, options) => ingress(name, { className: "nginx", ...options });
const output = async (objects, options) =>
  (await preview([write("input.yaml", objects)], { format: "json", ...options })).text;
const reportOn = async (objects, options) => JSON.parse(await output(objects, options));
const named = (report, name) => report.objects.find((object) => object.name === name);
const notesOf = (report, name) => named(report, name).notes.map(({ verdict, code }) => `${verdict} ${code}`);
const SHARING = controllerMap({ security: { sharedHosts: [{ hosts: ["a.test"] }] } });
const nginxMap = (data) => configMap("ingress-nginx-controller", data, { namespace: "ingress-nginx" });

describe("an annotation's verdict follows its value", () => {
  test.each([
    ["proxy-body-size", "8m", "unchanged", /^$/],
    ["proxy-body-size", "50Mi", "differs", /ingress-nginx ignores.*"50m"/],
    ["proxy-body-size", "lots", "blocking", /^not a size/],
    ["proxy-http-version", "1.1", "unchanged", /^$/],
    ["proxy-http-version", "1.0", "differs", /request line/],
    ["proxy-buffer-size", "8k", "unchanged", /^$/],
    ["proxy-buffer-size", "128k", "unchanged", /^$/],
    ["proxy-buffer-size", "256k", "differs", /tune.maxHeaderSize to 256k/],
    ["proxy-buffering", "off", "unchanged", /^$/],
    ["proxy-buffering", "on", "dropped", /always streams/],
    ["enable-influxdb", "true", "dropped", /Prometheus/],
    ["proxy-read-timout", "60", "dropped", /Did you mean .*proxy-read-timeout/],
    ["session-cookie-name", "route", "dropped", /without affinity/],
    ["affinity", "Cookie", "differs", /ingress-nginx ignores/],
    ["rewrite-target", "/index?from=a", "differs", /ignore a target with \?/],
    ["custom-response-headers", "X-A:b", "differs", /ingress-nginx ignores this annotation/],
    ["upstream-hash-by", "constant", "unchanged", /same pod/],
    ["configuration-snippet", "sendfile on;", "dropped", /only tunes nginx/],
    ["configuration-snippet", "sendfile on;\ndeny all;", "differs", /only tunes nginx/],
    ["configuration-snippet", "content_by_lua_block {}", "blocking", /content_by_lua_block/],
  ])("%s: %j is %s", async (name, value, verdict, how) => {
    const [object] = (await reportOn([old("a", { nginx: { [name]: value } })])).objects;
    const shown = name.endsWith("snippet") ? "(not shown)" : value;
    expect(object).toMatchObject({ verdict, annotations: [{ key: NGINX + name, value: shown, verdict }] });
    expect(object.annotations[0].notes.map(({ message }) => message).join(" ")).toMatch(how);
  });

  test.each([
    ["configuration-snippet", 'more_set_input_headers "X-Api-Key Hunter2";'],
    ["configuration-snippet", "add_header X-Api-Key Key Hunter2;"],
    ["configuration-snippet", "proxy_set_header X-Api-Key a$Hunter2;"],
    ["configuration-snipet", "proxy_set_header X-Api-Key Hunter2;"],
    ["auth-url", "https://sso.example.com/?api_key=Hunter2"],
  ])("%s: %j is reported without its secret", async (name, value) => {
    const [{ annotations }] = (await reportOn([old("a", { nginx: { [name]: value } })])).objects;
    expect(annotations[0].notes).not.toEqual([]);
    expect(JSON.stringify(annotations)).not.toContain("Hunter2");
  });

  test("in every dialect, on the kind that it is declared for", async () => {
    const all = LISTED;
    const carrying = ({ annotation, feature }, n) => {
      const annotations = { [annotation]: "1" };
      if (feature.on.includes("Ingress")) return old(`n${n}`, { annotations, service: `s${n}` });
      return service(`n${n}`, [], {
        annotations,
        spec: { type: "LoadBalancer", loadBalancerClass: "service.k8s.aws/nlb" },
      });
    };
    const report = await reportOn(all.map(carrying));
    const reported = report.objects.flatMap(({ annotations }) => annotations.map(({ key }) => key));
    expect(reported.sort()).toEqual(all.map(({ annotation }) => annotation).sort());
  });

  test("a cloud's load balancer stays, unless it is to move too", async () => {
    const annotations = { "service.beta.kubernetes.io/aws-load-balancer-subnets": "subnet-a" };
    const objects = [
      controllerMap({ loadBalancers: { grants: [{ namespaces: ["*"], ports: [5432] }] } }),
      service("db", [], {
        annotations,
        spec: { type: "LoadBalancer", loadBalancerClass: "service.k8s.aws/nlb", ports: [{ port: 5432 }] },
      }),
    ];
    expect(named(await reportOn(objects), "db")).toMatchObject({ verdict: "unchanged", notes: [{ code: "NotMoved" }] });
    expect(named(await reportOn(objects, { loadBalancers: true }), "db").annotations).toMatchObject([
      { verdict: "dropped" },
    ]);
  });

  test("other tools' annotations are named, and not judged", async () => {
    const report = await reportOn([old("a", { annotations: { "cert-manager.io/issuer": "le" } })]);
    expect(report.objects).toMatchObject([
      { verdict: "unchanged", annotations: [], otherAnnotations: ["cert-manager.io/issuer"] },
    ]);
  });

  test("an unquoted value blocks, beside the others' verdicts", async () => {
    const report = await reportOn([old("a", { nginx: { "use-regex": true, "enable-influxdb": "true" } })]);
    expect(report.objects).toMatchObject([{ annotations: [{ verdict: "blocking" }, { verdict: "dropped" }] }]);
  });
});

describe("what the annotations do not show", () => {
  const toStandard = { class: [["nginx", "standard"]] };

  test("defaults that change with the profile, for the Ingresses that rely on them", async () => {
    const own = { "proxy-body-size": "8m", "proxy-read-timeout": "90", "enable-cors": "true" };
    const objects = [old("bare", { tls: true }), old("own", { nginx: own })];
    const report = await reportOn(objects, toStandard);
    const changed = (name) => named(report, name).notes.map(({ message }) => /standard\.(\w+)\.$/.exec(message)[1]);
    expect(changed("bare").filter((field) => !changed("own").includes(field))).toEqual([
      "httpsRedirect",
      "hsts",
      "bodyLimit",
      "serverTimeout",
      "mismatchedCertificate",
    ]);
    expect(changed("own").filter((field) => !changed("bare").includes(field))).toEqual(["corsCredentials"]);
    expect(JSON.stringify(named(report, "bare").notes)).toContain("request bodies changes from 1m to none");
    expect((await reportOn(objects)).summary.objects.unchanged).toBe(2);
  });

  test("a default that the admin overrides", async () => {
    const report = await reportOn([controllerMap({ profiles: { "ingress-nginx": { bodyLimit: "50m" } } }), old("a")]);
    expect(named(report, "a").notes).toMatchObject([{ message: expect.stringContaining("from 1m to 50m") }]);
  });

  test("a regex that spreads over a host", async () => {
    const on = (name, options) => old(name, { host: "a.test", paths: [`/${name}`], ...options });
    const objects = [
      SHARING,
      on("regex", { nginx: { "use-regex": "true" } }),
      on("near"),
      on("far", { namespace: "other" }),
      old("apart"),
    ];
    const report = await reportOn(objects);
    expect(["regex", "near", "far", "apart"].map((name) => notesOf(report, name))).toEqual([
      [],
      ["unchanged RegexSpread"],
      ["differs RegexSpread"],
      [],
    ]);
    expect(named(report, "far").notes[0].message).toContain("Ingress default/regex");
    expect(notesOf(await reportOn(objects, toStandard), "near")).toContain("differs RegexSpread");
  });

  test("balancing and affinity that ingress-nginx shares over a Service port", async () => {
    const report = await reportOn([
      service("web"),
      old("hashed", { nginx: { "upstream-hash-by": "$uri" } }),
      old("by-name", { port: "http" }),
      old("sticky", { service: "api", nginx: { affinity: "cookie" } }),
      old("same-host", { service: "api", host: "sticky.test", paths: ["/api"] }),
      old("other-host", { service: "api" }),
    ]);
    const told = report.objects.filter(({ notes }) => notes.some(({ code }) => code === "SharedBackend"));
    expect(told.map(({ name }) => name)).toEqual(["by-name", "same-host"]);
  });

  describe("what another namespace does to a shared host", () => {
    const owner = (options) => old("owner", { host: "a.test", ...options });
    const guest = (options) => old("guest", { namespace: "other", host: "a.test", paths: ["/x"], ...options });

    test.each([
      ["app-root", "/x", "dropped", /Under ingress-nginx it holds for all of a.test/],
      ["server-snippet", "add_header A b;", "differs", /only for this Ingress's paths/],
      ["server-alias", "b.test", "differs", /only this namespace's/],
    ])("%s", async (name, value, verdict, how) => {
      const nginx = { [name]: value };
      const [entry] = named(await reportOn([SHARING, owner(), guest({ nginx })]), "guest").annotations;
      expect(entry.verdict).toBe(verdict);
      expect(entry.notes.at(-1).message).toMatch(how);
      expect(named(await reportOn([SHARING, owner({ nginx }), guest({ nginx })]), "guest").verdict).toBe("unchanged");
    });

    test("its certificate", async () => {
      const notes = async (...objects) => notesOf(await reportOn([SHARING, ...objects]), "guest");
      const secured = guest({ tls: "cert" });
      expect(await notes(owner(), secured)).toContain("blocking SharedHost");
      expect(await notes(owner(), guest({ tls: true }))).not.toContain("blocking SharedHost");
      expect(await notes(owner({ tls: "cert" }), secured)).toEqual([]);
      const later = old("later", { host: "a.test", paths: ["/y"], tls: "cert" });
      expect(await notes(owner(), secured, later)).toEqual(["differs SharedHost"]);
    });

    test.each([
      ["server-alias", "www.a.test"],
      ["from-to-www-redirect", "true"],
    ])("a rule for the name that an older %s takes", async (name, value) => {
      const report = await reportOn([owner({ nginx: { [name]: value } }), guest({ host: "www.a.test" })]);
      expect(notesOf(report, "guest")).toEqual(["blocking HostConflict", "differs SharedHost"]);
      expect(named(report, "owner").annotations).toMatchObject([{ verdict: "differs" }]);
    });
  });

  test("routes that would close, a lost route and a missing class", async () => {
    const report = await reportOn([
      old("guard", { nginx: { "allowlist-source-range": "office" } }),
      old("late", { host: "guard.test" }),
      old("classless", { className: null }),
    ]);
    expect(["guard", "late", "classless"].map((name) => notesOf(report, name))).toEqual([
      ["blocking RoutesClosed"],
      ["blocking RouteConflict"],
      ["differs NoClass"],
    ]);
  });
});

describe("what namespaces share", () => {
  const from = (namespace, options) => old(namespace, { namespace, ...options });
  const alias = (name, namespace, externalName) =>
    service(name, [], { namespace, spec: { type: "ExternalName", externalName } });
  const shared = () => [
    from("shop", { host: "shop.test" }),
    from("blog", { host: "shop.test", paths: ["/blog"] }),
    from("platform", { host: "*.apps.test" }),
    from("team", { host: "team.apps.test" }),
    from("copy", { nginx: { "mirror-target": "http://web.shop.svc.cluster.local" } }),
    from("front", { service: "api" }),
    alias("api", "front", "hop.middle.svc.cluster.local"),
    alias("hop", "middle", "web.shop.svc.cluster.local"),
    from("sso-user", { nginx: { "auth-url": "http://sso.shop.svc.cluster.local/check" } }),
  ];
  const verdicts = (report) =>
    Object.fromEntries(report.objects.filter(({ kind }) => kind === "Ingress").map((one) => [one.name, one.verdict]));
  const withUsers = (verdict) => ({
    ...{ shop: "unchanged", platform: "unchanged", "sso-user": "unchanged" },
    ...{ blog: verdict, team: verdict, copy: verdict, front: verdict },
  });

  test("is printed as the narrowest grants, under which nothing is refused", async () => {
    const printed = parse(await output([nginxMap({}), ...shared()], { printSettings: true }));
    const crossing = (from, to, name, annotation) => ({
      from: [from],
      to: [to],
      names: [name],
      annotations: [annotation],
    });
    const security = {
      sharedHosts: [
        { hosts: ["shop.test"], namespaces: ["blog", "shop"] },
        { hosts: ["team.apps.test"], namespaces: ["team"] },
      ],
      referenceGrants: [
        crossing("copy", "shop", "web", `${NGINX}mirror-target`),
        crossing("front", "middle", "hop", "externalName"),
        crossing("middle", "shop", "web", "externalName"),
      ],
    };
    expect(parse(printed.data["settings.yaml"]).security).toEqual(security);
    const report = await reportOn([printed, ...shared()]);
    expect([report.summary.objects.blocking, JSON.stringify(report).includes("NeedsGrant")]).toEqual([0, false]);
    const again = await output([nginxMap({}), printed, ...shared()], { printValues: true });
    expect(parse(again).settings.security).toEqual(security);
  });

  test("is named on each Ingress that the printed settings admit", async () => {
    const report = await reportOn([nginxMap({}), ...shared()]);
    expect(verdicts(report)).toEqual(withUsers("differs"));
    expect(named(report, "blog").notes[0].message).toContain('{hosts: ["shop.test"], namespaces: ["blog","shop"]}');
  });

  test("includes the pods that a hand-written slice lists", async () => {
    const pod = { address: "10.1.2.3", port: 8080 };
    const objects = [nginxMap({}), selected("activator", pod, { namespace: "knative" }), service("web", pod), old("a")];
    expect(parse(await output(objects.flat(), { printValues: true })).settings.security.referenceGrants).toEqual([
      { from: ["default"], to: ["knative"], names: ["activator"], annotations: ["endpoints"] },
    ]);
  });

  test("blocks where hawser's own settings lack the grant", async () => {
    const report = await reportOn([nginxMap({}), controllerMap({}), ...shared()]);
    expect(verdicts(report)).toEqual(withUsers("blocking"));
    expect(notesOf(report, "team")).toEqual(["blocking HostConflict", "differs NeedsGrant"]);
  });
});

describe("a safer default", () => {
  const loose = { paths: [{ path: "/admin", type: "ImplementationSpecific" }] };
  const hawsers = (name) => ({
    apiVersion: "networking.k8s.io/v1",
    kind: "IngressClass",
    metadata: { name },
    spec: { controller: "hawser.dev/controller" },
  });

  test("for passwords is named where it brings a redirect", async () => {
    const nginx = { "auth-type": "basic", "auth-secret": "users" };
    const report = await reportOn([
      hawsers("hawser"),
      ingress("secured", { nginx, tls: true }),
      ingress("plain", { nginx }),
      ingress("opted-out", { nginx: { ...nginx, "ssl-redirect": "false" }, tls: true }),
      old("redirected", { nginx, tls: true }),
    ]);
    const told = report.objects.filter(({ notes }) => notes.some(({ code }) => code === "SaferDefault"));
    expect(told.map(({ name }) => name)).toEqual(["secured"]);
  });

  test("for a catch-all is named where another namespace has unmatched paths", async () => {
    const catchAll = ingress("all");
    catchAll.spec = { ingressClassName: "hawser", defaultBackend: { service: { name: "web", port: { number: 80 } } } };
    const beside = async (options) => notesOf(await reportOn([catchAll, ingress("shop", options)]), "all");
    expect(await beside({ namespace: "shop", paths: ["/x"] })).toEqual(["differs SaferDefault"]);
    expect(await beside({ namespace: "shop" })).toEqual([]);
    expect(await beside({ paths: ["/x"] })).toEqual([]);
  });

  test("for ImplementationSpecific paths is named where their match changes", async () => {
    const notes = async (className, objects, options) =>
      notesOf(await reportOn([...objects, ingress("a", { className, ...loose })], options), "a");
    expect([await notes("nginx", []), await notes("contour", [])]).toEqual([[], []]);
    expect(await notes("nginx", [], { class: [["nginx", "standard"]] })).toContain("differs PathMatchChanges");
    expect(await notes("hawser-nginx", [hawsers("hawser-nginx")])).toEqual(["differs PathMatchChanges"]);
  });

  test("for forwarded headers is named unless the proxies are listed", async () => {
    const verdictOn = async (data) =>
      (await reportOn([nginxMap({ "enable-real-ip": "true", ...data })])).objects[0].verdict;
    expect([await verdictOn({}), await verdictOn({ "proxy-real-ip-cidr": "10.0.0.0/8" })]).toEqual([
      "differs",
      "unchanged",
    ]);
  });

  test("is named on each key of hawser's own ConfigMap that it touches", async () => {
    const keys = {
      "use-forwarded-headers": "true",
      "allowlist-source-range": "10.0.0.0/8",
      "global-auth-url": "https://sso.example.com/",
    };
    const [{ notes }] = (await reportOn([controllerMap({}, { ...keys, hsts: "false" })])).objects;
    expect(notes.map(({ code, message }) => `${code} ${message.split(":")[0]}`)).toEqual(
      Object.keys(keys).map((key) => `SaferDefault data.${key}`),
    );
  });

  test("is all that is said of a class that hawser serves already", async () => {
    const password = { "auth-type": "basic", "auth-secret": "users" };
    const report = await reportOn([
      hawsers("hawser"),
      ingress("main", { nginx: { "limit-rps": "5" } }),
      ingress("next", { host: "main.test", service: "next", nginx: { canary: "true", "canary-weight": "10" } }),
      ingress("wild", { host: "*.wild.test", tls: true }),
      ingress("below", { host: "a.wild.test", nginx: password }),
    ]);
    expect(["main", "next", "below"].map((name) => notesOf(report, name))).toEqual([
      [],
      ["differs SaferDefault"],
      ["differs SaferDefault"],
    ]);
  });

  test("for a guarded ACME path, and for an outranked server-snippet, is named", async () => {
    const nginx = { "auth-type": "basic", "auth-secret": "users" };
    const report = await reportOn([
      old("acme", { nginx, paths: ["/.well-known/acme-challenge"] }),
      old("first", { nginx: { "server-snippet": "add_header X-A b;" } }),
      old("second", { host: "first.test", paths: ["/b"], nginx: { "server-snippet": "deny all;" } }),
    ]);
    expect([notesOf(report, "acme"), named(report, "second").verdict]).toEqual([["differs SaferDefault"], "differs"]);
  });

  test("for a canary's own allowlist is named", async () => {
    const nginx = { canary: "true", "canary-weight": "10", "whitelist-source-range": "10.0.0.0/8" };
    const report = await reportOn([old("main"), old("next", { host: "main.test", service: "next", nginx })]);
    expect(named(report, "next").verdict).toBe("differs");
  });
});

test("a class is known by its IngressClass, its name or its annotations; any other is skipped unless asked for", async () => {
  const ingressClass = (name, controller) => ({
    apiVersion: "networking.k8s.io/v1",
    kind: "IngressClass",
    metadata: { name },
    spec: { controller },
  });
  const objects = [
    ingressClass("public", "k8s.io/ingress-nginx"),
    ingressClass("alb", "ingress.k8s.aws/alb"),
    ...["public", "nginx-internal"].map((className) => ingress(className, { className })),
    ...["edge", "alb"].map((className) => ingress(className, { className, nginx: { "enable-cors": "true" } })),
  ];
  const report = await reportOn(objects);
  expect(report.classes).toEqual(
    ["public", "nginx-internal", "edge"].map((name) => ({ name, from: "ingress-nginx", profile: "ingress-nginx" })),
  );
  expect(report.skipped).toMatchObject([{ name: "alb" }]);
  expect((await reportOn(objects, { class: [["alb", "standard"]] })).skipped).toEqual([]);
  await expect(reportOn(objects, { class: [["alb", "usual"]] })).rejects.toThrow("no profile usual");
});

describe("ingress-nginx's ConfigMap", () => {
  const data = {
    "use-forwarded-headers": "true",
    "allow-cross-namespace-resources": "true",
    "allow-snippet-annotations": "false",
    "large-client-header-buffers": "4 64k",
    "proxy-read-timeout": "90s",
    "proxy-body-size": "lots",
    "worker-processes": "4\nkind: Secret",
    "location-snippet": "log_by_lua_file /count.lua;",
  };

  test("gets a verdict for each key, and its settings count for the Ingresses", async () => {
    const borrower = old("a", { nginx: { "auth-type": "basic", "auth-secret": "other/users" } });
    const report = await reportOn([nginxMap(data), borrower]);
    expect(
      named(report, "ingress-nginx-controller")
        .annotations.map(({ verdict }) => verdict)
        .join(" "),
    ).toBe("differs unchanged unchanged unchanged differs blocking dropped blocking");
    expect([named(report, "a").verdict, named(await reportOn([borrower]), "a").verdict]).toEqual([
      "differs",
      "blocking",
    ]);
  });

  test("is printed as hawser's, with what is left out in comments", async () => {
    const text = await output([nginxMap(data), ingress("a", { className: "nginx-internal" })], { printSettings: true });
    const { "settings.yaml": settings, ...kept } = parse(text).data;
    expect(kept).toEqual({
      "use-forwarded-headers": "true",
      "proxy-read-timeout": "90s",
      "large-client-header-buffers": "4 64k",
      "location-snippet": data["location-snippet"],
    });
    expect(parse(settings)).toEqual({
      classes: { "nginx-internal": "ingress-nginx" },
      statusPatches: { enabled: false },
      metrics: { ingressNginxNames: true },
      nginx: { snippets: "off", sslPassthrough: false },
      tune: { maxHeaderSize: "256k" },
    });
    expect(text).toMatch(/^# blocking: proxy-body-size: /m);
  });

  test("is compared with hawser's, once that exists", async () => {
    const report = await reportOn([
      nginxMap({ hsts: "false", "use-gzip": "true" }),
      controllerMap({}, { hsts: "false" }),
    ]);
    expect(report.objects[0].annotations.map(({ notes }) => notes[0]?.code)).toEqual([undefined, "NotCopied"]);
  });

  test("is never guessed among several", async () => {
    const both = [nginxMap({}), configMap("internal-ingress-nginx-controller", { hsts: "false" })];
    await expect(output(both, { printSettings: true })).rejects.toThrow("--nginx-configmap");
    const options = { printSettings: true, nginxConfigmap: "default/internal-ingress-nginx-controller" };
    expect(parse(await output(both, options)).data.hsts).toBe("false");
  });
});

describe("tenant text stays text", () => {
  const values = [
    "<img src=x> [a](https://a.test) ![b](c) **d** www.a.test @team me@a.test",
    "`a` | b \\| c\n# heading\n| d |",
    "\x1b[2J\x07\u009b\u202e\u2028\r",
  ];
  const objects = values.map((value, n) =>
    old(`n${n}`, { paths: [value], nginx: { "allowlist-source-range": value } }),
  );

  test.each(["text", "markdown", "json", "html"])("%s holds no control character", async (format) => {
    expect(await output(objects, { format })).not.toMatch(/(?!\n)[\p{Cc}\p{Cf}\p{Zl}]/u);
  });

  test("JSON keeps the value", async () => {
    expect((await reportOn(objects)).objects.map(({ annotations }) => annotations[0].value)).toEqual(values);
  });

  test("Markdown has only the report's own markup", async () => {
    const html = marked.parse(await output(objects, { format: "markdown" }));
    const tags = new Set([...html.matchAll(/<(\w+)/g)].map(([, name]) => name));
    expect([...tags].sort().join(" ")).toBe("code h1 h2 li p strong table tbody td th thead tr ul");
    expect([html.match(/<strong>/g).length, html.match(/<h[12]>/g).length]).toEqual([1, 4]);
    expect(html).toContain("<td>`a` | b \\| c\\n# heading\\n| d |</td>");
  });
});
