import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import {
  answers,
  CUSTOM_ON_INGRESS,
  controllerMap,
  hawser,
  ingress,
  NGINX,
  namespace,
  nginxIngress,
  readers,
  secret,
  service,
  useCluster,
  validationRules,
} from "../../lab/cluster-suite.js";
import { SHARING, takeovers } from "../governance/takeovers.js";

const lab = useCluster({ agent: [CUSTOM_ON_INGRESS], webhook: [CUSTOM_ON_INGRESS] });
const { get, ingressPath, events } = readers(lab);
const dryRun = async (...objects) => (await lab.kubernetes.submit(objects, "--dry-run=server")).text;

describe("custom annotations", () => {
  const timeout = { type: "duration", rule: "value <= duration('1m')", template: "timeout server {{.}}" };
  const tier = { type: "string", rule: "value in ['gold']", template: "http-response set-header x-tier {{.}}" };
  const rules = validationRules({ timeout, tier });
  const tiered = (value) => ingress("tiered", { annotations: { "backend.example.com/tier": value } });
  const tierOf = async () => (await lab.agent.request("tiered.test/")).headers["x-tier"];

  test("rules that do not compile are refused", async () => {
    const text = await dryRun(validationRules({ timeout: { ...timeout, rule: "value <=" } }));
    expect(text).toMatch(/"validationrules.hawser.dev" denied the request.*timeout/s);
  });

  test("are checked on Services, Ingresses and the ConfigMap, and served", async () => {
    await lab.kubernetes.apply(rules, tiered("gold"));
    await expect.poll(tierOf).toBe("gold");
    const annotations = { "backend.example.com/timeout": "2h" };
    const text = await dryRun(service("slow", [], { annotations }), tiered("tin"), controllerMap({}, {}, annotations));
    for (const name of ["Service default/slow", "Ingress default/tiered", "ConfigMap hawser/hawser"]) {
      expect(text).toContain(`${name} has 1 error`);
    }
  });

  test("outlive a deletion, and go with their rules", async () => {
    await lab.kubernetes.remove(rules);
    await lab.agent.finding("SettingsDeleted");
    expect([await tierOf(), await dryRun(tiered("tin"))]).toEqual(["gold", expect.stringContaining("denied")]);
    await lab.kubernetes.apply(validationRules({}));
    await expect.poll(tierOf).toBeUndefined();
    expect(await dryRun(tiered("tin"))).not.toContain("denied");
  });
});

describe("admin policies", () => {
  const policies = [
    {
      name: "tenants",
      namespaces: ["team-*"],
      denyAnnotations: [`${NGINX}rewrite-*`, `${NGINX}allowlist-source-range`, "example.com/secret"],
      hosts: ["*.team.test"],
      rules: [{ rule: "!object.metadata.name.startsWith('tmp-')", message: "no temporary Ingresses" }],
      defaults: { [`${NGINX}proxy-body-size`]: "1k" },
    },
    {
      name: "audit",
      namespaceSelector: { matchLabels: { audited: "true" } },
      allowAnnotations: [`${NGINX}proxy-*`],
      action: "warn",
    },
    { name: "internal", kinds: ["Service"], names: ["db-*"], rules: [{ rule: "object.spec.ports[0].port != 80" }] },
    { name: "ports", kinds: ["Service"], namespaces: ["team-a"], rules: [{ rule: "object.spec.type != 'NodePort'" }] },
  ];
  const tenant = (name, options) => ingress(name, { namespace: "team-a", host: `${name}.team.test`, ...options });
  const breaches = (suffix) => [
    tenant(`rewriter${suffix}`, { nginx: { "rewrite-target": "/elsewhere" } }),
    tenant(`listed${suffix}`, { nginx: { "whitelist-source-range": "0.0.0.0/0" } }),
    tenant(`stray${suffix}`, { host: `bank${suffix}.test` }),
    tenant(`aliased${suffix}`, { nginx: { "server-alias": `alias${suffix}.test` } }),
    tenant(`tmp-one${suffix}`),
    service(`db-one${suffix}`, lab.web),
  ];

  beforeAll(async () => {
    await lab.kubernetes.apply(
      namespace("team-a"),
      namespace("watched", { audited: "true" }),
      service("web", lab.web, { namespace: "team-a" }),
      breaches(""),
      ingress("database", { service: "db-one" }),
    );
    await answers(lab.agent, "bank.test/");
    await lab.kubernetes.apply(controllerMap({ policies }));
    await answers(lab.agent, "bank.test/", 404);
  });

  test("give the same errors at admission and in check", async () => {
    const objects = breaches("-new").flat();
    const file = join(lab.kubernetes.folder, "objects.json");
    writeFileSync(file, JSON.stringify({ kind: "List", items: [controllerMap({ policies }), ...objects] }));
    const { findings } = JSON.parse(hawser(["check", "--format", "json", file]).stdout);
    const errors = findings.filter(({ severity }) => severity === "error");
    expect(errors.map(({ code }) => code)).toEqual(Array(6).fill("PolicyViolation"));
    await expect.poll(() => dryRun(service("db-two"))).toContain("denied");
    const text = await dryRun(objects);
    for (const { message } of errors) expect(text).toContain(message);
    expect(text).toContain("policy tenants: no temporary Ingresses");
  });

  test("hold in the agent for objects that were stored before them", async () => {
    const { agent } = lab;
    expect((await agent.request("rewriter.team.test/here")).echo.url).toBe("/here");
    const hosts = ["listed.team", "tmp-one.team", "database", "aliased.team", "alias"];
    expect(await Promise.all(hosts.map((host) => agent.status(`${host}.test/`)))).toEqual([503, 503, 503, 200, 404]);
    expect(await agent.status("aliased.team.test/", { body: "x".repeat(2000) })).toBe(413);
    for (const name of ["stray", "db-one"]) {
      await expect.poll(async () => (await events(name)).map(({ reason }) => reason)).toContain("PolicyViolation");
    }
  });

  test("show in hawser explain, which reads the cluster", () => {
    const { stdout } = hawser(["explain", "listed.team.test/", "--kubeconfig", lab.agent.kubeconfig]);
    expect(stdout).toMatch(
      /Ingress +team-a\/listed\n.*from policy tenants.*1 ready endpoint.*Result +503.*PolicyViolation/s,
    );
  });

  test("add defaults where they are absent, and only to hawser's Ingresses", async () => {
    const plain = tenant("plain");
    delete plain.metadata.annotations;
    await lab.kubernetes.api("POST", ingressPath("", "team-a"), plain);
    await lab.kubernetes.apply(
      tenant("applied"),
      tenant("own", { nginx: { "proxy-body-size": "2k" } }),
      tenant("foreign", { className: "other" }),
    );
    const sizeOf = async (name) =>
      (await get(ingressPath(name, "team-a"))).metadata.annotations[`${NGINX}proxy-body-size`];
    expect(await Promise.all(["plain", "applied", "own", "foreign"].map(sizeOf))).toEqual([
      "1k",
      "1k",
      "2k",
      undefined,
    ]);
  });

  test("admit cert-manager's NodePort Service without its port on the nodes", async () => {
    const create = (namespace, labels) =>
      lab.kubernetes.submit(
        {
          apiVersion: "v1",
          kind: "Service",
          metadata: { name: labels ? "cm-acme-http-solver-abcde" : "exposed", namespace, labels },
          spec: { type: "NodePort", ports: [{ name: "http", port: 8089 }] },
        },
        "--dry-run=server",
        "--output=jsonpath=type {.spec.type}",
      );
    const solver = { "acme.cert-manager.io/http01-solver": "true" };
    await expect.poll(async () => (await create("team-a", solver)).text).toContain("type ClusterIP");
    expect((await create("default", solver)).text).toContain("type NodePort");
    expect((await create("team-a")).text).toContain("PolicyViolation");
  });

  test("warn by namespace label, and pass over other tools' annotations", async () => {
    const options = { nginx: { "ssl-redirect": "false", "proxy-body-size": "1m" }, annotations: { "a.io/b": "c" } };
    const text = await dryRun(ingress("seen", { namespace: "watched", ...options }), ingress("unseen", options));
    expect(text.match(/^Warning.*policy.*/gm)).toEqual([expect.stringMatching(/watched\/seen.*ssl-redirect.*audit/)]);
    expect(text).not.toContain("denied");
  });

  test("reach a Service through any denied annotation", async () => {
    const annotations = { "example.com/secret": "1" };
    expect(await dryRun(service("sly", [], { namespace: "team-a", annotations }))).toContain("PolicyViolation");
  });

  test.each([
    [{ rules: [{ rule: "object.spec.(" }] }, "policies.0.rules.0.rule"],
    [{ defaults: { [`${NGINX}proxy-body-size`]: "big" } }, "proxy-body-size: not a size"],
  ])("are refused when they cannot work: %j", async (fault, expected) => {
    expect(await dryRun(controllerMap({ policies: [{ name: "bad", ...fault }] }))).toContain(expected);
  });
});

describe("another namespace is told whose host it is when it tries", () => {
  const told = takeovers.filter((takeover) => takeover.told);
  let lines;
  beforeAll(async () => {
    await lab.kubernetes.apply(
      controllerMap(SHARING),
      namespace("rival"),
      told.map(({ owner }) => owner),
    );
    lines = await dryRun(told.map(({ rival }) => rival));
  });

  test.each(told)("$way", ({ owner, rival, told: finding }) => {
    const [severity, code] = finding.split(" ");
    const subject = `Ingress rival/${rival.metadata.name}`;
    const start = severity === "error" ? `${subject} has 1 error:\n- \\[${code}\\]` : `Warning: ${subject}:`;
    expect(lines).toMatch(new RegExp(`${start}.*Ingress default/${owner.metadata.name}\\b`));
  });
});

describe("new settings and rules", () => {
  const tier = (rule) =>
    validationRules({ tier: { type: "string", rule, template: "http-response set-header a {{.}}" } });
  const warnings = async (object) => (await dryRun(object)).match(/^Warning.*/gm) ?? [];

  beforeAll(() =>
    lab.kubernetes.apply(
      tier("value in ['gold', 'tin']"),
      service("tinned", [], { annotations: { "backend.example.com/tier": "tin" } }),
      ingress("roomy", { nginx: { "configuration-snippet": "client_max_body_size 1g;" } }),
    ),
  );

  test("warn of the stored objects that they would break, and of no other", async () => {
    expect(await warnings(tier("value == 'gold'"))).toEqual([
      expect.stringMatching(/would break Service default.tinned/),
    ]);
    const policy = { name: "small", namespaces: ["default"], denyAnnotations: [`${NGINX}proxy-body-size`] };
    expect(await warnings(controllerMap({ policies: [policy] }))).toEqual([
      expect.stringMatching(/would break Ingress default.roomy: .PolicyViolation.*policy small/),
    ]);
    expect(await warnings(controllerMap({ retryNonIdempotent: true }))).toEqual([]);
  });

  test("hold against a stored snippet, which closes its routes if it was a guard", async () => {
    const guarded = ingress("fenced", { nginx: { "configuration-snippet": "allow 10.0.0.0/8; deny all;" } });
    const defaults = { [`${NGINX}proxy-body-size`]: "1k" };
    const denyAnnotations = [`${NGINX}proxy-body-size`, `${NGINX}allowlist-source-range`];
    await lab.kubernetes.apply(guarded);
    await answers(lab.agent, "fenced.test/", 403);
    await lab.kubernetes.apply(controllerMap({ policies: [{ name: "small", denyAnnotations, defaults }] }));
    await answers(lab.agent, "fenced.test/", 503);
    await expect.poll(() => lab.agent.status("roomy.test/", { body: "x".repeat(2000) })).toBe(413);
  });
});

describe("the mutating webhook", () => {
  const [OLD, CURRENT, SIZE] = ["whitelist-source-range", "allowlist-source-range", "proxy-body-size"];
  const policies = [{ name: "sized", names: ["sized"], defaults: { [NGINX + SIZE]: "1k" } }];
  const listed = (name, value, more) => ingress(name, { nginx: { [OLD]: value, ...more } });
  const stored = async (name, key) => (await get(ingressPath(name))).metadata.annotations[NGINX + key];
  const apply = async (object, ...flags) => (await lab.kubernetes.submit([object], ...flags)).text;

  test("adds no current form unasked", async () => {
    await lab.kubernetes.apply(controllerMap({ policies }), listed("unasked", "10.0.0.0/8"));
    expect(await stored("unasked", CURRENT)).toBeUndefined();
    await lab.kubernetes.apply(controllerMap({ policies, admission: { addCurrentForms: true } }));
    await expect.poll(() => dryRun(listed("asked", "10.0.0.0/8"))).toContain(`${CURRENT} = "10.0.0.0/8": added`);
  });

  test("says what it added, once", async () => {
    expect(await apply(ingress("sized"))).toContain(`${SIZE} = "1k": added, as a default of policy sized`);
    const { annotations, generation } = (await get(ingressPath("sized"))).metadata;
    expect(await apply(ingress("sized"))).not.toContain("Warning");
    expect((await get(ingressPath("sized"))).metadata).toMatchObject({ annotations, generation });
  });

  test.each(["client", "server"])("keeps its copy current, and no other value, under %s-side apply", async (side) => {
    const flag = `--server-side=${side === "server"}`;
    await apply(listed(side, "10.0.0.0/8"), flag);
    expect([await stored(side, OLD), await stored(side, CURRENT)]).toEqual(["10.0.0.0/8", "10.0.0.0/8"]);
    await answers(lab.agent, `${side}.test/`, 403);
    expect(await apply(listed(side, "0.0.0.0/0"), flag)).toContain("updated, as hawser's copy");
    await answers(lab.agent, `${side}.test/`);

    await apply(listed(side, "0.0.0.0/0", { [CURRENT]: "0.0.0.0/0" }), flag);
    await apply(listed(side, "11.0.0.0/8", { [CURRENT]: "0.0.0.0/0" }), flag);
    expect([await stored(side, OLD), await stored(side, CURRENT)]).toEqual(["11.0.0.0/8", "0.0.0.0/0"]);
  });

  test("keeps its copy current after the admin has opted out, and never drops a guard", async () => {
    await apply(listed("left", "10.0.0.0/8"));
    await lab.kubernetes.apply(controllerMap());
    await expect.poll(() => dryRun(listed("asked", "10.0.0.0/8"))).not.toContain("added");
    await apply(listed("left", "11.0.0.0/8"));
    expect(await stored("left", CURRENT)).toBe("11.0.0.0/8");
    expect(await apply(ingress("left", { nginx: { [SIZE]: "1m" } }))).toContain(
      "by hawser for a deprecated annotation",
    );
    expect(await stored("left", CURRENT)).toBe("11.0.0.0/8");
  });
});

describe("a tenant", () => {
  const RBAC = "rbac.authorization.k8s.io";
  const own = { namespace: "shop" };
  const tier = {
    type: "string",
    rule: "value in ['gold']",
    description: "The plan.",
    message: "Only gold is on sale.",
  };
  const rules = validationRules({
    tier: { ...tier, template: "http-response set-header x-tier {{.}}" },
    "rivals-own": { type: "int", rule: "true", namespaces: ["rival"] },
  });
  const policies = [
    { name: "shops", namespaceSelector: { matchLabels: { shop: "true" } }, denyAnnotations: [`${NGINX}app-root`] },
    { name: "rival", namespaces: ["rival"], hosts: ["rival.test"] },
  ];
  const kubeconfigs = {};
  const as = (account, ...args) => hawser([...args, "-n", "shop", "--kubeconfig", kubeconfigs[account]]);
  const explained = (account, url) => JSON.parse(as(account, "explain", url, "--format=json").stdout);

  function binding(account, role, namespace) {
    return {
      apiVersion: `${RBAC}/v1`,
      kind: namespace ? "RoleBinding" : "ClusterRoleBinding",
      metadata: { name: `${account}-${role}`, namespace },
      roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: role },
      subjects: [{ kind: "ServiceAccount", name: account, namespace: "hawser" }],
    };
  }

  beforeAll(async () => {
    // No controller fills `edit` and `view` here, so their parts are bound.
    const [view, edit] = ["view", "edit"].map((name) => `system:aggregate-to-${name}`);
    const accounts = ["editor", "viewer", "trusted", "auditor"];
    await lab.kubernetes.apply(
      namespace("shop", { shop: "true" }),
      accounts.map((name) => ({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace: "hawser" } })),
      {
        apiVersion: `${RBAC}/v1`,
        kind: "ClusterRole",
        metadata: { name: "settings" },
        rules: [
          {
            apiGroups: ["", "ingress.v3.haproxy.org"],
            resources: ["configmaps", "validationrules"],
            resourceNames: ["hawser", "rules"],
            verbs: ["get"],
          },
        ],
      },
      ["editor", "viewer", "trusted"].map((name) => binding(name, view, "shop")),
      binding("editor", edit, "shop"),
      binding("trusted", "settings", "hawser"),
      binding("auditor", view),
      service("web", lab.web, own),
      secret("users", { auth: "ann:{PLAIN}secret" }, own),
      nginxIngress("store", own),
      ingress("foreign", { ...own, className: "nginx" }),
      nginxIngress("staff", { ...own, nginx: { "auth-type": "basic", "auth-secret": "users" } }),
      rules,
      controllerMap({ policies }, { "whitelist-source-range": "203.0.113.0/24" }),
    );
    for (const account of accounts) kubeconfigs[account] = await lab.kubernetes.kubeconfigFor(account);
    await answers(lab.agent, "store.test/", 403);
  });

  test("who may edit learns from the webhook what the files would say, and nothing of others", async () => {
    const input = JSON.stringify({
      kind: "List",
      items: [controllerMap({ policies }), rules, namespace("shop", { shop: "true" })],
    });
    const flags = ["annotations", "--all", "--format=json"];
    const { stdout } = hawser([...flags, "--from=-", "-n", "shop", CUSTOM_ON_INGRESS], { input });
    await expect.poll(() => as("editor", ...flags).stdout).toBe(stdout);
    expect(JSON.parse(stdout)).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ key: "backend.example.com/tier", note: tier.description, message: tier.message }),
        expect.objectContaining({ key: `${NGINX}app-root`, use: "denied" }),
      ]),
    );
    expect(stdout).not.toMatch(/rival|x-tier/);
    const other = hawser(["annotations", "-n", "default", "--kubeconfig", kubeconfigs.editor]);
    expect(other).toMatchObject({ status: 2, stdout: "", stderr: expect.stringContaining("is forbidden") });
  });

  test("who may only view is told that it cannot be known, unless the admin lets them read the settings", () => {
    expect(as("viewer", "annotations")).toMatchObject({
      status: 2,
      stdout: "",
      stderr: expect.stringMatching(/is not known.*dry run.*may not read ConfigMap hawser\/hawser/s),
    });
    expect(as("trusted", "annotations", "tier").stdout).toContain(tier.description);
  });

  test("gets the cluster's policies, though a file of settings is at hand", () => {
    const file = join(lab.agent.folder, "defaults.yaml");
    writeFileSync(file, "{}");
    expect(as("editor", "annotations", "--policies", "--settings", file).stdout).toContain("Policy shops");
    const env = { ...process.env, HAWSER_SETTINGS: file, HAWSER_KUBECONFIG: kubeconfigs.editor };
    expect(hawser(["annotations", "--policies", "-n", "shop"], { env }).stdout).toContain("Policy shops");
  });

  test("gets a rule's message at admission, and in an Event", async () => {
    const tiered = (name) => service(name, [], { ...own, annotations: { "backend.example.com/tier": "tin" } });
    expect(await dryRun(tiered("refused"))).toContain(tier.message);
    await lab.kubernetes.apply(validationRules({ tier: { ...tier, rule: "true" } }));
    await expect.poll(() => dryRun(tiered("stored"))).not.toContain("denied");
    await lab.kubernetes.apply(tiered("stored"), rules);
    await expect
      .poll(async () => (await events("stored")).map(({ message }) => message).join())
      .toContain(tier.message);
  });

  test("is told first that explain cannot read the settings, and gets no result", () => {
    const { stdout, stderr } = as("editor", "explain", "store.test/");
    expect(stderr + stdout).toMatch(
      /^Unknown +The settings cannot be read: you may not read ConfigMap hawser\/hawser.*\nRequest.*\nResult +unknown.*\n$/,
    );
    const report = explained("editor", "store.test/");
    expect([Object.keys(report)[0], report.route, report.outcome]).toEqual([
      "unknown",
      undefined,
      { action: "unknown" },
    ]);
  });

  test("gets a result only where nothing that is hidden could change it", async () => {
    const allowlist = expect.arrayContaining([expect.objectContaining({ name: "allowlist" })]);
    const hiding = (words) => ({
      unknown: expect.arrayContaining([expect.stringContaining(words)]),
      outcome: { action: "unknown" },
    });
    expect(explained("trusted", "store.test/")).toMatchObject({
      ...hiding("another namespace may own"),
      guards: allowlist,
    });
    expect(explained("auditor", "foreign.test/").outcome.status).toBe(await lab.agent.status("foreign.test/"));
    expect(explained("auditor", "staff.test/")).toMatchObject(hiding("may not list secrets"));
    expect(explained("auditor", "store.test/")).toMatchObject({
      unknown: [],
      guards: allowlist,
      outcome: { action: "forward" },
    });
  });

  test("is told that only a flag says whether custom annotations are read from Ingresses", async () => {
    const gate = { type: "string", rule: "true", guard: true, template: "http-request deny if { path {{.}} }" };
    const gated = ingress("gated", { ...own, annotations: { "backend.example.com/gate": "/shut" } });
    await lab.kubernetes.apply(
      validationRules({ gate }),
      controllerMap(),
      gated,
      binding("auditor", "settings", "hawser"),
    );
    await answers(lab.agent, "gated.test/shut", 403);
    const report = (...flags) => JSON.parse(as("auditor", "explain", "gated.test/", "--format=json", ...flags).stdout);
    expect(report().unknown[0]).toContain(CUSTOM_ON_INGRESS);
    expect(report(CUSTOM_ON_INGRESS)).toMatchObject({ unknown: [], outcome: { action: "forward" } });
    expect(as("trusted", "annotations", "gate").stderr).toContain(CUSTOM_ON_INGRESS);
  });
});

describe("warn-only mode", () => {
  const bad = (name) => ingress(name, { nginx: { "denylist-source-range": "nobody" } });

  test("admits what it would refuse and says so, while the agent holds the line", async () => {
    await lab.kubernetes.apply(controllerMap({ admission: { mode: "warn" } }));
    const { text } = await lab.kubernetes.submit([bad("excused")]);
    expect(text).toMatch(/^Warning: Ingress default.excused: would be refused: .InvalidAnnotation/m);
    await answers(lab.agent, "excused.test/", 503);
    expect((await lab.webhook.health("/metrics")).text).toContain('kind="Ingress",result="would_deny"} 1');
  });

  test("blocks nothing while the webhook is down", async () => {
    const path = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/hawser";
    await expect.poll(async () => (await get(path)).webhooks[0].failurePolicy).toBe("Ignore");
    await lab.webhook.stop();
    await expect.poll(() => lab.webhook.probe()).toBe("admitted");
  });
});
