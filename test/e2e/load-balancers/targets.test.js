import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import { createServer } from "node:net";
import { describe, expect, test } from "vitest";
import { call, loadBalancer, node } from "../../lab/load-balancers.js";
import { CLIENT, certificate, expectNoReload, HAPROXIES } from "../../lab/suite.js";
import { repeat } from "../backends/support.js";
import { useBalancers } from "./support.js";

const ATTRIBUTES = "target-group-attributes";
const FAST = {
  "healthcheck-interval": "1",
  "healthcheck-healthy-threshold": "1",
  "healthcheck-unhealthy-threshold": "1",
};
const SIGNATURE = "0d0a0d0a000d0a515549540a";

const besideOn = (lab) => (pod, port, server) =>
  lab.start(`${pod.name}-${port}`, { address: pod.address, port, server });

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useBalancers({ haproxy });
  const apply = (...objects) => lab.proxy.apply(...objects);
  const beside = besideOn(lab);

  test("PROXY protocol version 2 carries the client's address, by either annotation, and in health checks", async () => {
    const seen = [];
    const server = createServer((socket) =>
      socket.on("error", () => {}).on("data", (bytes) => seen.push(bytes) && socket.write(bytes)),
    );
    const mirror = await lab.start("mirror", { server });
    await apply(
      loadBalancer("star", 7000, mirror, {
        aws: { "proxy-protocol": "*", [ATTRIBUTES]: "proxy_protocol_v2.enabled=false", ...FAST },
      }),
      loadBalancer("attribute", 7001, mirror, { aws: { [ATTRIBUTES]: "proxy_protocol_v2.enabled=true" } }),
    );
    for (const port of [7000, 7001]) {
      const { bytes, socket } = await call(lab.proxy.address, port);
      socket.destroy();
      expect([bytes.toString("hex", 0, 13), bytes.subarray(16, 20).join("."), bytes.readUInt16BE(26)]).toEqual([
        `${SIGNATURE}21`,
        CLIENT,
        port,
      ]);
    }
    await expect.poll(() => seen.map((bytes) => bytes.toString("hex", 0, 13))).toContain(`${SIGNATURE}20`);
  });

  test("health checks take a pod out and back, by TCP, HTTP and HTTPS, also one added later, and all serve while none passes", async () => {
    const { a, b, c } = lab.pods;
    const statuses = { a: 418, b: 200, c: 200 };
    const identity = certificate("health");
    const hosts = new Set();
    for (const pod of [a, b, c]) {
      const handler = ({ url, headers }, response) => {
        hosts.add(headers.host);
        response.writeHead(url === "/up?deep=%41" ? statuses[pod.name] : 404).end();
      };
      await beside(pod, 9000, createHttpServer(handler));
      await beside(pod, 9443, createHttpsServer(identity, handler));
    }
    await beside(
      a,
      9001,
      createServer((socket) => socket.on("error", () => {})),
    );
    const web = { ...FAST, "healthcheck-path": "/up?deep=%41", "healthcheck-success-codes": "204,410-420" };
    const all = (pods) => [
      ...loadBalancer("tcp", 7020, pods, { aws: { ...FAST, "healthcheck-port": "9001" } }),
      ...loadBalancer("http", 7021, pods, {
        aws: { ...web, "healthcheck-protocol": "HTTP", "healthcheck-port": "9000" },
      }),
      ...loadBalancer("https", 7022, pods, {
        aws: { ...web, "healthcheck-protocol": "https", "healthcheck-port": "9443" },
      }),
    ];
    const answers = () => Promise.all([7020, 7021, 7022].map(async (port) => (await lab.answers(port)).join()));
    await apply(all([a, b]));
    await expect.poll(answers).toEqual(["a", "a", "a"]);
    await expectNoReload(lab.proxy, async () => {
      Object.assign(statuses, { a: 500, b: 204, c: 204 });
      await apply(all([a, b, c]));
      await expect.poll(answers).toEqual(["a", "b,c", "b,c"]);
    });
    expect(hosts).toContain(`${c.address}:9443`);

    // Another kind of check moves the port to a stand-in, whose healthy pod must count.
    Object.assign(statuses, { b: 500, c: 500 });
    await apply(loadBalancer("http", 7021, [a, b, c], { aws: { ...FAST, "healthcheck-port": "9001" } }));
    await expect.poll(answers).toEqual(["a", "a", "a,b,c"]);
  });

  test("a leaving pod's connections end after the delay with connection termination, and stay without it", async () => {
    const { a, b } = lab.pods;
    const both = (pods) => [
      ...loadBalancer("cut", 7030, pods, {
        aws: {
          [ATTRIBUTES]:
            "deregistration_delay.timeout_seconds=1,deregistration_delay.connection_termination.enabled=true",
        },
      }),
      ...loadBalancer("kept", 7031, pods, { aws: { [ATTRIBUTES]: "deregistration_delay.timeout_seconds=0" } }),
    ];
    await apply(both([a]));
    const [cut, kept] = await Promise.all([7030, 7031].map((port) => call(lab.proxy.address, port)));
    // A new port reloads HAProxy, so the first two connections are an old worker's.
    await apply(loadBalancer("reloading", 7032));
    const recent = await call(lab.proxy.address, 7030);
    const leftAt = performance.now();
    const closed = [cut, recent].map(
      ({ socket }) => new Promise((resolve) => socket.on("close", () => resolve(performance.now()))),
    );
    await apply(both([{ ...a, conditions: { ready: false, terminating: true } }, b]));
    expect([await lab.answers(7030), await lab.answers(7031)]).toEqual([["b"], ["b"]]);
    for (const closedAt of await Promise.all(closed)) expect(closedAt - leftAt).toBeGreaterThanOrEqual(1000);
    kept.socket.write("still there?");
    expect(String(await once(kept.socket, "data"))).toBe("a");
    kept.socket.destroy();
  });
});

describe("targets", () => {
  const lab = useBalancers();
  const apply = (...objects) => lab.proxy.apply(...objects);
  const beside = besideOn(lab);

  test("stickiness keeps each client on one pod, and spreads the clients", async () => {
    const aws = { [ATTRIBUTES]: "stickiness.enabled=true,stickiness.type=source_ip" };
    await apply(loadBalancer("sticky", 7010, [lab.pods.a, lab.pods.b], { aws }));
    const byClient = await repeat(24, (turn) => lab.answers(7010, { from: `198.19.${turn}.7` }));
    expect([...new Set(byClient.map((pods) => pods.join()))].sort()).toEqual(["a", "b"]);
  });

  test("health checks follow their thresholds and timeout, also on a named port", async () => {
    const { a, b, c } = lab.pods;
    const held = [];
    let isHolding = false;
    await beside(
      a,
      9200,
      createHttpServer((_request, response) => (isHolding ? held.push(response) : response.end())),
    );
    await beside(
      b,
      9200,
      createHttpServer((_request, response) => setTimeout(() => response.end(), 2000).unref()),
    );
    await beside(
      c,
      9200,
      createHttpServer((_request, response) => response.end()),
    );
    const checked = (name, port, aws) => {
      const spec = {
        ports: [
          { name: "http", port },
          { name: "health", port: port + 100, targetPort: "health" },
        ],
      };
      const http = { ...FAST, "healthcheck-protocol": "http", "healthcheck-port": "health" };
      const objects = loadBalancer(name, port, [b, c], { aws: { ...http, ...aws }, spec });
      for (const slice of objects.slice(1)) slice.ports.push({ name: "health", port: 9200 });
      return objects;
    };
    const twice = { "healthcheck-healthy-threshold": "2", "healthcheck-unhealthy-threshold": "2" };
    await apply(
      loadBalancer("counted", 7060, [a, c], {
        aws: {
          ...FAST,
          ...twice,
          "healthcheck-protocol": "http",
          "healthcheck-port": "9200",
          "healthcheck-timeout": "60",
        },
      }),
      checked("hasty", 7061, { "healthcheck-timeout": "1" }),
      checked("patient", 7062),
    );
    await expect.poll(() => lab.proxy.runtimeApi("show stat")).toMatch(/counted[^,]*,a,.*,UP,.*L7OK/);
    // While a check is held, HAProxy has counted the one before it, and the pod's state cannot change.
    isHolding = true;
    await expect.poll(() => held.length).toBe(1);
    for (const [status, serving] of [
      [500, ["a", "c"]],
      [500, ["c"]],
      [200, ["c"]],
      [200, ["a", "c"]],
    ]) {
      held.shift().writeHead(status).end();
      await expect.poll(() => held.length).toBe(1);
      await expect.poll(() => lab.answers(7060)).toEqual(serving);
    }
    await expect.poll(async () => [await lab.answers(7061), await lab.answers(7062)]).toEqual([["c"], ["b", "c"]]);
  });

  test("a new pod takes no connection while its first check is unanswered", async () => {
    const { a, b } = lab.pods;
    const held = [];
    await beside(
      a,
      9300,
      createHttpServer((_request, response) => response.end()),
    );
    await beside(
      b,
      9300,
      createHttpServer((_request, response) => held.push(response)),
    );
    const aws = { ...FAST, "healthcheck-protocol": "http", "healthcheck-port": "9300", "healthcheck-timeout": "60" };
    await apply(loadBalancer("growing", 7070, [a], { aws }));
    await expect.poll(() => lab.proxy.runtimeApi("show stat")).toMatch(/growing.*L7OK/);
    await apply(loadBalancer("growing", 7070, [a, b], { aws }));
    await expect.poll(() => held.length).toBe(1);
    expect(await lab.answers(7070)).toEqual(["a"]);
    held[0].end();
    await expect.poll(() => lab.answers(7070)).toEqual(["a", "b"]);
  });

  test("instance targets are the node ports of the ready Nodes with the labels, which change without a reload", async () => {
    const { a, b, c } = lab.pods;
    const aws = { "nlb-target-type": "instance", "target-node-labels": "pool=edge" };
    const spec = { ports: [{ name: "http", port: 7040, nodePort: 8080 }] };
    const edge = { pool: "edge" };
    await apply(loadBalancer("nodes", 7040, c, { aws, spec }), node(a, edge), node(b, edge, "False"), node(c));
    expect(await lab.answers(7040)).toEqual(["a"]);
    await expectNoReload(lab.proxy, async () => {
      const excluded = { ...edge, "node.kubernetes.io/exclude-from-external-load-balancers": "" };
      await apply(node(a, excluded), node(b, edge), node(c, edge));
      expect(await lab.answers(7040)).toEqual(["b", "c"]);
    });
  });

  test("under externalTrafficPolicy Local, kube-proxy's health port says which Nodes have a pod", async () => {
    const { b, c } = lab.pods;
    for (const [pod, status] of [
      [b, 503],
      [c, 200],
    ]) {
      await beside(
        pod,
        9100,
        createHttpServer(({ url }, response) => response.writeHead(url === "/healthz" ? status : 404).end()),
      );
    }
    const ports = [{ name: "http", port: 7050, nodePort: 8080 }];
    const spec = { ports, externalTrafficPolicy: "Local", healthCheckNodePort: 9100 };
    await apply(loadBalancer("local", 7050, [], { aws: { "nlb-target-type": "instance", ...FAST }, spec }));
    await expect.poll(() => lab.answers(7050)).toEqual(["c"]);
  });
});
