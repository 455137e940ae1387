import { createServer } from "node:https";
import { describe, expect, test } from "vitest";
import { issueCertificate } from "../../../shared/io/certificates.ts";
import {
  answers,
  CUSTOM_ON_INGRESS,
  clusterAgent,
  configMap,
  controllerMap,
  forThisTest,
  ingress,
  LOOPBACK,
  readers,
  service,
  startApp,
  useCluster,
  validationRules,
} from "../../lab/cluster-suite.js";

const ARGS = ["--lease-duration=3s", CUSTOM_ON_INGRESS];
const lab = useCluster({ agent: ARGS });
const { get, ingressPath, addresses, events } = readers(lab);
const apply = (...objects) => lab.kubernetes.apply(...objects);
const servicePath = (name, namespace = "hawser") => `/api/v1/namespaces/${namespace}/services/${name}`;
const setAddresses = (path, ...list) =>
  lab.kubernetes.api("PATCH", `${path}/status`, { status: { loadBalancer: { ingress: list } } });
const startSibling = async (...args) => forThisTest((await clusterAgent(lab.kubernetes, [...ARGS, ...args])).start());

function balancer(name, namespace = "hawser") {
  const [object] = service(name, [], { namespace, spec: { type: "LoadBalancer" } });
  object.metadata.labels = { "app.kubernetes.io/name": "hawser", "app.kubernetes.io/component": "loadbalancer" };
  return object;
}

const PUBLISHED = [{ ip: "192.0.2.1" }, { hostname: "lb.example.com" }];

describe("status", () => {
  test("has the addresses of the controller's Services, and never a tenant's or a pending one's cluster IP", async () => {
    const inner = balancer("public");
    inner.spec.type = "ClusterIP";
    await apply(inner, balancer("impostor", "default"), ingress("shop"));
    await setAddresses(servicePath("impostor", "default"), { ip: "192.0.2.66" });
    await expect.poll(() => addresses("shop")).toEqual([{ ip: (await get(servicePath("public"))).spec.clusterIP }]);
    await apply(balancer("public"));
    await expect.poll(() => addresses("shop")).toEqual([]);

    // What the previous controller wrote stays until there is something better.
    await setAddresses(ingressPath("shop"), { ip: "192.0.2.9" });
    await apply(balancer("internal"), ingress("later", { nginx: { invented: "1" } }));
    await expect.poll(() => events("later")).toHaveLength(1);
    expect([await addresses("shop"), await addresses("later")]).toEqual([[{ ip: "192.0.2.9" }], []]);
    await setAddresses(servicePath("public"), { hostname: "lb.example.com" }, { ip: "192.0.2.1" });
    await setAddresses(servicePath("internal"), { ip: "192.0.2.1" });
    await expect.poll(() => addresses("shop")).toEqual(PUBLISHED);
  });

  test("is cleared when an Ingress leaves hawser's classes, unless another controller wrote it", async () => {
    await apply(ingress("leaver"), ingress("foreign", { className: "other" }));
    await setAddresses(ingressPath("foreign"), ...PUBLISHED);
    await expect.poll(() => addresses("leaver")).toEqual(PUBLISHED);
    await apply(ingress("leaver", { className: "other" }));
    await expect.poll(() => addresses("leaver")).toEqual([]);
    expect(await addresses("foreign")).toEqual(PUBLISHED);
  });

  test("is left alone while statusPatches is off", async () => {
    await apply(controllerMap({ statusPatches: { enabled: false }, classes: { hawser: "standard", old: "standard" } }));
    await apply(ingress("migrating", { className: "old", nginx: { invented: "1" } }));
    await setAddresses(ingressPath("migrating"), { ip: "192.0.2.9" });
    await apply(ingress("witness", { nginx: { invented: "1" } }));
    await expect.poll(() => events("witness")).toHaveLength(1);
    expect([await addresses("migrating"), await addresses("witness")]).toEqual([[{ ip: "192.0.2.9" }], []]);
    await apply(controllerMap({ classes: { hawser: "standard", old: "standard" } }));
    await expect.poll(() => addresses("migrating")).toEqual(PUBLISHED);
  });
});

test("extra ports come and go beside the Service's own, and a deleted Service stays deleted", async () => {
  const ports = async () => (await get(servicePath("public"))).spec.ports.map(({ name, port }) => `${name} ${port}`);
  const extraPorts = [
    { name: "postgres", port: 5432 },
    { name: "shadow", port: 80, targetPort: 1 },
    { name: "http", port: 81 },
  ];
  await apply(controllerMap({ service: { extraPorts } }));
  await expect.poll(ports).toEqual(["http 80", "postgres 5432"]);
  // The API server may have Events of its own for a Service.
  const messages = async () => (await events("public")).map(({ message }) => message).join();
  await expect.poll(messages).toContain("port 81 is not added");
  await lab.kubernetes.remove(balancer("internal"));
  await apply(controllerMap({ service: { extraPorts: [{ name: "dns", port: 53, protocol: "UDP" }] } }));
  await expect.poll(ports).toEqual(["http 80", "dns 53"]);
  await apply(controllerMap());
  await expect.poll(ports).toEqual(["http 80"]);
  expect(await get(servicePath("internal"))).toBeUndefined();
  expect((await get(servicePath("impostor", "default"))).spec.ports).toHaveLength(1);
});

test("a snippet's status patch and a TCP service's port reach the cluster", async () => {
  const template = `{{ range resources "Ingress" }}{{ if eq .metadata.name "shop" }}
    {{ statusPatch . (dict "loadBalancer" (dict "ingress" (list (dict "hostname" "cdn.example.com")))) }}
  {{ end }}{{ end }}`;
  const settings = {
    templateSnippets: { "status-patches-cdn": { template } },
    nginx: { tcpServicesConfigMap: "hawser/tcp" },
  };
  await apply(configMap("tcp", { 5432: "default/web:80" }, { namespace: "hawser" }), controllerMap(settings));
  await expect.poll(() => addresses("shop")).toEqual([{ hostname: "cdn.example.com" }]);
  await expect.poll(async () => (await get(servicePath("public"))).spec.ports[1]?.port).toBe(5432);
  await apply(controllerMap({ ...settings, service: { addsTcpServices: false } }));
  await expect.poll(async () => (await get(servicePath("public"))).spec.ports).toHaveLength(1);
  await apply(controllerMap());
  await expect.poll(() => addresses("shop")).toEqual(PUBLISHED);
});

test("a snippet follows the discovered addresses, and its port comes and goes with it", async () => {
  const ports = async () => (await get(servicePath("public"))).spec.ports;
  const template = `{{ with resource "Ingress" "default/shop" }}
      {{ statusPatch . (dict "loadBalancer" (dict "ingress" (append addresses (dict "hostname" "cdn.example.com")))) }}
    {{ end }}
    {{ servicePort (dict "name" "http-alt" "port" 9090 "targetPort" 19090) }}`;
  await apply(controllerMap({ templateSnippets: { "status-patches-more": { template } } }));
  await expect.poll(() => addresses("shop")).toEqual([...PUBLISHED, { hostname: "cdn.example.com" }]);
  await expect.poll(ports).toMatchObject([{ port: 80 }, { name: "http-alt", port: 9090, targetPort: 19090 }]);
  await setAddresses(servicePath("public"), { ip: "192.0.2.7" });
  await expect.poll(() => addresses("shop")).toEqual([{ ip: "192.0.2.7" }, { hostname: "cdn.example.com" }]);
  await setAddresses(servicePath("public"), ...PUBLISHED);
  await apply(controllerMap());
  await expect.poll(ports).toHaveLength(1);
  await expect.poll(() => addresses("shop")).toEqual(PUBLISHED);
});

test("routes follow while every write of status and Events hangs", async () => {
  const identity = { commonName: "tarpit", names: [LOOPBACK], validForMs: 3_600_000 };
  const { certificate: cert, key } = await issueCertificate(identity);
  const held = [];
  const server = createServer({ cert, key }, (request) => held.push(request));
  const tarpit = await forThisTest(startApp("tarpit", { server, address: LOOPBACK, port: 0 }));
  const resources = ["ingresses/status", "events"];
  const configuration = {
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingWebhookConfiguration",
    metadata: { name: "tarpit" },
    webhooks: [
      {
        name: "tarpit.example.com",
        admissionReviewVersions: ["v1"],
        sideEffects: "None",
        timeoutSeconds: 30,
        clientConfig: { url: `https://${LOOPBACK}:${tarpit.port}`, caBundle: btoa(cert) },
        rules: [{ apiGroups: ["*"], apiVersions: ["*"], resources, operations: ["*"] }],
      },
    ],
  };
  await apply(configuration);
  let count = 0;
  await lab.agent.until("both writes to hang", async () => {
    await apply(ingress(`stuck-${count++}`, { nginx: { invented: "1" } }));
    return held.length === 2;
  });
  await apply(ingress("urgent"));
  await answers(lab.agent, "urgent.test/");
  expect([await addresses("urgent"), held.length]).toEqual([[], 2]);

  await lab.kubernetes.remove(configuration);
  tarpit.stop();
  await expect.poll(() => addresses("urgent")).toEqual(PUBLISHED);
});

test("bad settings and rules give Events, and a new pod serves the last good ones", async () => {
  const tier = { type: "string", rule: "true", template: "http-response set-header tier {{.}}" };
  const special = ingress("special", { className: "special", annotations: { "backend.example.com/tier": "gold" } });
  await apply(
    controllerMap({ classes: { hawser: "standard", special: "standard" } }),
    validationRules({ tier }),
    special,
  );
  await expect
    .poll(async () => (await get("/api/v1/namespaces/hawser/configmaps/hawser-last-good")).data["last-good.json"])
    .toMatch(/special.*set-header tier/);
  await apply(controllerMap("clases: {}"), validationRules({ tier: { ...tier, rule: "(" } }));
  await expect.poll(() => events("hawser")).toMatchObject([{ type: "Warning", reason: "UnknownSetting" }]);
  await expect.poll(() => events("rules")).toMatchObject([{ type: "Warning" }]);

  const sibling = await startSibling();
  expect((await sibling.request("special.test/")).headers.tier).toBe("gold");
  expect(await sibling.metric('hawser_configuration_valid{source="settings"}')).toBe(0);
});

test("one replica writes, and another takes over from a dead one without repeating its Events", async () => {
  const sibling = await startSibling("--publish-service=default/impostor");
  const before = await events("witness");
  expect([await lab.agent.metric("hawser_leader"), await sibling.metric("hawser_leader")]).toEqual([1, 0]);
  expect(await addresses("shop")).toEqual(PUBLISHED);

  await lab.agent.stop();
  await expect.poll(() => addresses("shop")).toEqual([{ ip: "192.0.2.66" }]);
  await apply(ingress("later", { nginx: { invented: "1" } }));
  await expect.poll(() => events("later")).toHaveLength(1);
  expect(await events("witness")).toEqual(before);

  await sibling.process.kill("SIGTERM");
  const lease = await get("/apis/coordination.k8s.io/v1/namespaces/hawser/leases/hawser-leader");
  expect(lease.spec).toMatchObject({ holderIdentity: "", leaseTransitions: 1 });
});
