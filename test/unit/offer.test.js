// What a tenant is told: by `hawser annotations`, and by a refusal.
import { describe, expect, test } from "vitest";
import { assembleCluster } from "../../cli/assemble.ts";
import { LISTED } from "../../shared/annotations/catalog.ts";
import { judge } from "../../shared/app/judge.ts";
import { offerTo } from "../../shared/app/offer/offer.ts";
import { readOffer } from "../../shared/app/offer/schema.ts";
import { enforce } from "../../shared/governance/enforce.ts";
import { answerToQuestion } from "../../webhook/question.ts";
import { ARNS, plainValues } from "../lab/generated/values.js";
import { controllerMap, ingress, NGINX, service, validationRules } from "../lab/objects.js";

const AWS = "service.beta.kubernetes.io/aws-load-balancer-";
const nginx = (...names) => names.map((name) => NGINX + name);
const BALANCER = { type: "LoadBalancer", loadBalancerClass: "hawser.dev/haproxy" };
const RULES = validationRules({
  timeout: {
    type: "duration",
    rule: "value <= duration('1m')",
    description: "How long.",
    template: "timeout server {{.}} # private",
  },
  tier: { type: "string", rule: "value in ['gold']", message: "Only gold is on sale", namespaces: ["a", "rival"] },
  pool: { type: "int", rule: "true", resources: ["web", "rival_svc_bank_http"] },
  "rivals-own": { type: "int", rule: "true", namespaces: ["rival"] },
  edge: { type: "int", rule: "true", section: "frontend" },
});

function clusterOf(settings, ...objects) {
  const cluster = assembleCluster([controllerMap(settings), structuredClone(RULES), ...objects], {});
  expect(cluster.configuration.get().settings.policies).toHaveLength(settings.policies?.length ?? 0);
  return cluster;
}

function carrying(kind, annotations, name = "web") {
  const options = { namespace: "a", annotations };
  return kind === "Ingress" ? ingress(name, options) : service(name, [], { ...options, spec: BALANCER })[0];
}

const told = (cluster, object) =>
  judge(cluster, object)
    .map(({ message }) => message)
    .join("\n");

describe("the offer", () => {
  const pins = {
    [`${NGINX}allowlist-source-range`]: "10.0.0.0/8",
    [`${NGINX}auth-type`]: "basic",
    [`${NGINX}limit-rps`]: "5",
  };
  test.each([
    [
      "denials",
      [
        {
          denyAnnotations: [
            ...nginx("rewrite-*", "proxy-read-timeout", "backend-protocol"),
            `${AWS}scheme`,
            `${AWS}proxy-protocol`,
          ],
        },
      ],
    ],
    [
      "an allow list",
      [
        {
          allowAnnotations: nginx("proxy-*", "whitelist-source-range", "*-snippet"),
          denyAnnotations: nginx("proxy-ssl-*"),
        },
      ],
    ],
    ["pins", [{ defaults: pins }, { denyAnnotations: Object.keys(pins) }]],
    [
      "policies for others",
      [
        { denyAnnotations: ["*"], namespaces: ["b"] },
        { denyAnnotations: ["*"], action: "warn" },
        { denyAnnotations: ["*"], kinds: ["Service"] },
      ],
    ],
  ])("agrees with admission on every annotation, under %s", (_, policies) => {
    const cluster = clusterOf({ policies: policies.map((one, position) => ({ name: `p${position}`, ...one })) });
    const { terms, custom } = offerTo(cluster, "a");
    const all = [
      ...LISTED.map(({ annotation, feature, key }) => [annotation, feature.on, plainValues(key)]),
      ...custom.map(({ key, on }) => [key, on, ["1"]]),
    ];
    const uses = new Set();
    const disagreements = all.flatMap(([annotation, on, values]) => {
      const { use = "allowed", default: usual } = terms[annotation] ?? {};
      uses.add(use);
      const tried = [...values.slice(0, 3), ...values.slice(3).slice(-3), ...(usual ? [usual] : [])];
      return on
        .filter((kind) => kind === "Ingress" || kind === "Service")
        .flatMap((kind) =>
          tried.flatMap((value) => {
            const { findings } = enforce(cluster, carrying(kind, { [annotation]: value }));
            const isRefused = findings.some(({ severity }) => severity === "error");
            const expected = { allowed: false, denied: true, pinned: value !== usual, limited: isRefused }[use];
            return isRefused === expected ? [] : `${kind} ${annotation} = ${value} is ${use}`;
          }),
        );
    });
    expect(disagreements).toEqual([]);
    expect(uses.size).toBeGreaterThan(1);
  });

  test("names bounds, defaults, pins, and what holds only for some objects", () => {
    const size = `${NGINX}proxy-body-size`;
    const { terms } = offerTo(
      clusterOf({
        nginx: { snippets: "off" },
        policies: [
          {
            name: "size",
            defaults: { [size]: "1m" },
            rules: [{ rule: `object.metadata.annotations['${size}'] != '0'`, description: "Bodies have a limit" }],
          },
          { name: "pins", defaults: pins, denyAnnotations: Object.keys(pins) },
          { name: "named", names: ["db-*"], denyAnnotations: nginx("app-root") },
          { name: "labelled", namespaceSelector: { matchLabels: { x: "y" } }, denyAnnotations: nginx("enable-cors") },
        ],
      }),
      "a",
    );
    expect(terms).toMatchObject({
      [size]: { use: "limited", default: "1m", limits: ["policy size: Bodies have a limit."] },
      [`${NGINX}whitelist-source-range`]: { use: "pinned", default: "10.0.0.0/8" },
      [`${NGINX}satisfy`]: { use: "limited", limits: [expect.stringContaining("lets requests around")] },
      [`${NGINX}app-root`]: { use: "limited", limits: [expect.stringContaining("for objects named db-*")] },
      [`${NGINX}enable-cors`]: { use: "limited", limits: [expect.stringContaining("labels are not known")] },
      [`${NGINX}server-snippet`]: { use: "denied" },
    });
  });

  test("holds nothing of other namespaces, and no template, snippet or password", () => {
    const defaults = {
      [`${NGINX}configuration-snippet`]: "add_header X-Key private;",
      [`${NGINX}auth-url`]: "https://sso.test/?token=private",
    };
    const offer = offerTo(
      clusterOf({
        policies: [
          {
            name: "all",
            namespaces: ["*", "!rival"],
            defaults,
            rules: [{ rule: "object.metadata.namespace != 'rival'" }],
          },
          { name: "rival", namespaces: ["rival"], hosts: ["rival.test"] },
        ],
      }),
      "a",
    );
    expect(offer.custom.map(({ key }) => key)).toEqual(
      ["pool", "tier", "timeout"].map((name) => `backend.example.com/${name}`),
    );
    expect(JSON.stringify(offer)).not.toMatch(/rival|private/);
  });

  test("answers only a dry run that asks, for a class of this release", () => {
    const ask = (className, dryRun) =>
      answerToQuestion(clusterOf({}), {
        dryRun,
        object: carrying("Ingress", { "hawser.dev/list-annotations": className }),
      });
    expect(readOffer(`denied the request: ${ask("", true).status.message}`).namespace).toBe("a");
    expect([ask("", false), ask("other", true)]).toEqual([undefined, { allowed: true }]);
  });
});

describe("a refusal says what is allowed", () => {
  const policy = (limits) => ({ policies: [{ name: "p", ...limits }] });
  const root = { [`${NGINX}app-root`]: "/a" };
  const grants = [
    { from: ["a"], to: ["shared-*", "!rival"], names: ["users"] },
    { from: ["rival"], to: ["rival-data"] },
  ];
  const certificates = { [ARNS[0]]: "a/tls", "arn:rival": "rival/tls" };
  test.each([
    [
      policy({ denyAnnotations: nginx("app-*") }),
      "Ingress",
      root,
      `allows every annotation but ${NGINX}app-*. \`hawser annotations -n a\``,
    ],
    [policy({ allowAnnotations: nginx("proxy-*") }), "Ingress", root, `allows only ${NGINX}proxy-*.`],
    [
      policy({ denyAnnotations: nginx("app-root"), defaults: { [`${NGINX}app-root`]: "/b" } }),
      "Ingress",
      root,
      'The only value allowed is "/b"',
    ],
    [policy({ hosts: ["*.a.test"] }), "Ingress", {}, "Use a host that matches *.a.test"],
    [policy({ hosts: [] }), "Ingress", {}, "It allows no host"],
    [
      policy({ rules: [{ rule: "has(object.spec.tls)", message: "TLS is required", description: "Add spec.tls" }] }),
      "Ingress",
      {},
      "policy p: TLS is required. Add spec.tls.",
    ],
    [
      { security: { referenceGrants: grants } },
      "Ingress",
      { [`${NGINX}default-backend`]: "b/web" },
      "Granted so far: shared-*/users (with exceptions).",
    ],
    [{ loadBalancers: { certificates } }, "Service", { [`${AWS}ssl-cert`]: ARNS[1] }, `Use ${ARNS[0]}, or ask`],
    [{}, "Service", { "backend.example.com/timeout": "2h" }, "or 1h30m, where value <= duration('1m')."],
    [{}, "Service", { "backend.example.com/tier": "tin" }, "Only gold is on sale."],
    [{}, "Service", { "backend.example.com/rivals-own": "1" }, "not for namespace a."],
    [{}, "Service", { "backend.example.com/unheard-of": "1" }, "Use timeout, tier, pool, or ask"],
  ])("%j, %s %j", (settings, kind, annotations, words) => {
    const text = told(clusterOf(settings), carrying(kind, annotations));
    expect(text).toContain(words);
    expect(text).not.toMatch(/rival(?!s-own)/);
  });

  test("of a rule's resources, only the namespace's own", () => {
    const object = carrying("Service", { "backend.example.com/pool": "1" }, "other");
    expect(told(clusterOf({}), object)).toContain("limited to the resources web. ");
  });
});
