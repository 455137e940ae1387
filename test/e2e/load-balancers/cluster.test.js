import { beforeAll, expect, test } from "vitest";
import { render } from "../../lab/chart.js";
import {
  certificate,
  configMap,
  HEALTH_PORT,
  readers,
  send,
  service,
  startApp,
  tlsSecret,
  useCluster,
} from "../../lab/cluster-suite.js";
import { ARN, AWS, answerOn, loadBalancer, namer, node } from "../../lab/load-balancers.js";
import { granted } from "./support.js";

const lab = useCluster({ agent: [], webhook: [] });
const { get, events } = readers(lab);
const apply = (...objects) => lab.kubernetes.apply(...objects);
const submit = (objects) => lab.kubernetes.submit(objects);
const pathOf = (name, namespace = "default") => `/api/v1/namespaces/${namespace}/services/${name}`;
const statusOf = async (name) => (await get(pathOf(name))).status.loadBalancer.ingress;
const publicPorts = async () =>
  (await get(pathOf("public", "hawser"))).spec.ports.map(({ port, targetPort }) => `${port}:${targetPort}`);
const answer = (port) => answerOn(lab.agent.address, port);
const watchesNodes = async () =>
  (await send(lab.agent.address, "/metrics", { port: HEALTH_PORT })).text.includes('watch_up{kind="Node"}');

beforeAll(async () => {
  lab.pod = await startApp("pod", { server: namer("pod") });
  const ports = [
    { name: "http", port: 80 },
    { name: "other", port: 7900, targetPort: 8080 },
  ];
  const [front] = service("public", [], { namespace: "hawser", spec: { type: "LoadBalancer", ports } });
  front.metadata.labels = { "app.kubernetes.io/name": "hawser", "app.kubernetes.io/component": "loadbalancer" };
  await apply(front, granted());
  const ingress = [{ ip: "192.0.2.1" }, { ip: "2001:db8::7" }, { hostname: "lb.example.com" }];
  await lab.kubernetes.api("PATCH", `${pathOf("public", "hawser")}/status`, { status: { loadBalancer: { ingress } } });
  return () => lab.pod.stop();
});

test("a Service gets traffic, a status and a port on the user-facing Service, and loses them with its grant", async () => {
  await apply(loadBalancer("db", 7000, lab.pod));
  await lab.agent.until("the default role to refuse the status", () =>
    lab.agent.lines.some((line) => /services\/status/.test(line)),
  );
  const release = await render({ settings: { loadBalancers: { grants: [{ namespaces: ["*"], ports: [7000] }] } } });
  await apply(release.filter(({ kind }) => kind === "ClusterRole"));
  const published = [{ ip: "192.0.2.1", ipMode: "Proxy" }, { hostname: "lb.example.com" }];
  await expect.poll(() => statusOf("db")).toEqual(published);
  await expect.poll(publicPorts).toEqual(["80:80", "7900:8080", "7000:7000"]);
  await expect.poll(() => answer(7000)).toBe("pod");

  await apply(granted({ grants: [] }));
  await expect.poll(() => statusOf("db")).toBeUndefined();
  await expect.poll(publicPorts).toEqual(["80:80", "7900:8080"]);
  await expect.poll(() => answer(7000)).toBe("");
  await expect.poll(async () => (await events("db")).map(({ reason }) => reason)).toEqual(["PortNotGranted"]);
  await apply(granted());
  await expect.poll(() => statusOf("db")).toEqual(published);
});

test("a TLS port opens with the Secret that the settings map", async () => {
  await apply(
    granted({ certificates: { [`${ARN}db`]: "default/db-tls" } }),
    tlsSecret("db-tls", certificate("db.test")),
  );
  await apply(loadBalancer("secure", 7005, lab.pod, { aws: { "ssl-cert": `${ARN}db` } }));
  await expect.poll(() => answerOn(lab.agent.address, 7005, { tls: {} })).toBe("pod");
});

test("a Service is told when the user-facing Service sends its port elsewhere", async () => {
  await apply(loadBalancer("shadowed", 7900));
  await expect.poll(async () => (await events("shadowed"))[0]?.message).toContain("already sends port 7900 to 8080");
});

test("admission refuses ports that are taken, not granted or UDP, also within one apply", async () => {
  const { ok, text } = await submit([
    ...loadBalancer("second", 7000),
    ...loadBalancer("ssh", 22),
    ...loadBalancer("dns", 0, [], { spec: { ports: [{ port: 7053, protocol: "UDP" }] } }),
    ...loadBalancer("first", 7001),
    ...loadBalancer("twin", 7001),
  ]);
  expect(ok).toBe(false);
  for (const part of [
    "port 7000 belongs to Service default/db",
    "port 22 is not granted",
    "port 7053 is UDP",
    "port 7001 belongs to Service default/first",
  ]) {
    expect(text).toContain(part);
  }
});

test("admission keeps the ports of the admin's TCP services, and tells the admin whose port an entry takes", async () => {
  const tcp = (data) => configMap("hawser-tcp", data, { namespace: "hawser" });
  const dryRun = (path, object) =>
    lab.kubernetes.api("POST", `${path}?dryRun=All`, object).then(() => "admitted", String);
  const rival = () => dryRun("/api/v1/namespaces/default/services", loadBalancer("rival", 7100)[0]);
  const certificates = { [`${ARN}db`]: "default/db-tls" };
  await apply(
    tcp({ 7100: "default/db:7000" }),
    granted({ certificates }, { nginx: { tcpServicesConfigMap: "hawser/hawser-tcp" } }),
  );
  await expect.poll(rival).toContain("port 7100 belongs to ConfigMap hawser/hawser-tcp");
  await expect
    .poll(async () => (await submit([tcp({ 8443: "default/db:7000" })])).text)
    .toContain("itself listens on port 8443");
  expect(await apply(tcp({ 7001: "default/db:7000" }))).toContain("takes port 7001 from Service default/first");

  // The webhook's account may not read this one.
  await apply(granted({ certificates }, { nginx: { tcpServicesConfigMap: "default/tcp" } }));
  await lab.webhook.until("the warning", () => lab.webhook.lines.join().includes("may not list the TCP services"));
  expect(await rival()).toBe("admitted");
});

test("admission checks the AWS controller's Services and their changes, and leaves the legacy provider's alone", async () => {
  const onAws = (name, aws) => loadBalancer(name, 443, [], { aws, spec: { loadBalancerClass: undefined } });
  const controllers = { type: "external", "nlb-target-type": "ip" };
  expect((await submit(onAws("bad", { ...controllers, scheme: "private" }))).text).toContain(
    `[InvalidAnnotation] ${AWS}scheme = "private"`,
  );
  expect(
    await apply(
      onAws("legacy", { "ssl-ports": "*", scheme: "private" }),
      onAws("nlb", { ...controllers, name: "one" }),
    ),
  ).not.toContain("Warning");
  expect(await apply(onAws("nlb", { ...controllers, name: "two" }))).toContain("a change after creation has no effect");
  expect(await apply(onAws("nlb", {}))).toContain("should not change after creation");
  expect(await statusOf("nlb")).toBeUndefined();
});

test("Nodes are watched only while needed, and a missing permission costs only the Service that needs them", async () => {
  // Kubernetes picks random node ports only above 30085.
  const nodePort = await startApp("node", { server: namer("node"), port: 30070 });
  const rolePath = "/apis/rbac.authorization.k8s.io/v1/clusterroles/hawser-agent-watch";
  const { rules } = await get(rolePath);
  await lab.kubernetes.api("PATCH", rolePath, { rules: rules.filter(({ resources }) => !resources.includes("nodes")) });
  await lab.kubernetes.api("POST", "/api/v1/nodes", node(nodePort));
  expect(await watchesNodes()).toBe(false);

  const spec = { ports: [{ name: "http", port: 7010, nodePort: nodePort.port }] };
  const objects = loadBalancer("instances", 7010, [], { aws: { "nlb-target-type": "instance" }, spec });
  await apply(objects);
  expect(await lab.agent.finding("NoTargets", "instances")).toContain("needs to list and watch nodes");
  const restart = async () => {
    await lab.agent.process.kill();
    await lab.agent.start();
  };
  await restart();
  expect([await answer(7000), await answer(7010)]).toEqual(["pod", ""]);
  expect(await answerOn(lab.agent.address, 7005, { tls: {} })).toBe("pod");

  await lab.kubernetes.api("PATCH", rolePath, { rules });
  await expect.poll(() => answer(7010)).toBe("node");
  const before = lab.agent.lines.length;
  await restart();
  expect([await answer(7010), await watchesNodes()]).toEqual(["node", true]);

  await lab.kubernetes.remove(objects);
  await expect.poll(watchesNodes).toBe(false);
  await apply(objects);
  await expect.poll(() => answer(7010)).toBe("node");
  expect(lab.agent.lines.slice(before).join()).not.toContain("NoTargets");
  nodePort.stop();
});
