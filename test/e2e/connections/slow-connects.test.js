import { once } from "node:events";
import https from "node:https";
import { connect, createServer } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import {
  certificate,
  echo,
  expectNoReload,
  forThisTest,
  freshAddress,
  HAPROXIES,
  ingress,
  service,
  start,
  startApp,
  until,
  useProxy,
} from "../../lab/suite.js";

const identity = certificate("slow");

/** A healthy pod whose handshakes take longer than `timeouts.connect`. */
function slowTlsPod(name) {
  const secure = https.createServer(identity, echo(name));
  const late = (socket) =>
    setTimeout(
      () =>
        secure.emit(
          "connection",
          socket.on("error", () => {}),
        ),
      250,
    );
  return forThisTest(startApp(name, { server: createServer({ pauseOnConnect: true }, late) }));
}

/** A pod whose queue is full, so that connections hang until `resume`. */
async function stalledPod(name) {
  const address = await freshAddress();
  const script = `require("http").createServer((_, response) => response.end())
    .listen({ host: "${address}", port: 8080, backlog: 1 }, () => {
      require("fs").writeSync(1, "listening\\n");
      process.kill(process.pid, "SIGSTOP");
    })`;
  const pod = await forThisTest(start(process.execPath, ["-e", script]));
  await until("the listener", () => pod.lines.includes("listening"));
  const fillers = [1, 2].map(() => connect(8080, address).on("error", () => {}));
  onTestFinished(() => fillers.map((socket) => socket.destroy()));
  await Promise.all(fillers.map((socket) => once(socket, "connect")));
  return { name, address, port: 8080, resume: () => process.kill(pod.pid, "SIGCONT") };
}

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useProxy({ haproxy });
  const expose = (name, objects, nginx) => lab.proxy.apply(ingress(name, { service: name, nginx }), objects);

  /** The pod resumes only once another backend has used up all its short attempts on it. */
  async function statusAfterStall(name, objectsFor, nginx) {
    const pod = await stalledPod("stalled");
    await expose("hasty", service("hasty", pod), { "proxy-connect-timeout": "150ms" });
    await expose(name, objectsFor(pod), nginx);
    const status = lab.proxy.status(`${name}.test`);
    expect(await lab.proxy.status("hasty.test")).toBe(503);
    pod.resume();
    return status;
  }

  test("a slow TLS handshake is waited for, unless an annotation says otherwise", async () => {
    const pods = [await slowTlsPod("one"), await slowTlsPod("two")];
    await expose("tls", service("tls", pods), { "backend-protocol": "HTTPS" });
    expect(await lab.proxy.status("tls.test")).toBe(200);
    await expose("strict", service("strict", pods), { "backend-protocol": "HTTPS", "proxy-connect-timeout": "100ms" });
    expect(await lab.proxy.status("strict.test")).toBe(503);
  });

  test("so is an ExternalName", async () => {
    const external = ({ address, port }) =>
      service("far", [], {
        spec: { type: "ExternalName", externalName: address, ports: [{ port: 80, targetPort: port }] },
      });
    expect(await statusAfterStall("far", external)).toBe(200);
  });

  test("so are endpoints that are no pods", async () => {
    const bare = (pod) => {
      const [own, slice] = service("bare", pod);
      const endpoints = [pod.address, lab.web.address].map((address) => ({ addresses: [address] }));
      return [own, { ...slice, endpoints }];
    };
    expect(await statusAfterStall("bare", bare)).toBe(200);
    await lab.proxy.status("bare.test");
    await expect
      .poll(() => lab.proxy.accessLog().filter(({ host }) => host === "bare.test"))
      .toMatchObject([{ retries: 0 }, { retries: 0 }]);
  });

  test("so is a pod that gets one attempt", async () => {
    const twice = (pod) => service("once", [pod, { ...pod, name: "twin" }]);
    expect(await statusAfterStall("once", twice, { "proxy-next-upstream": "off" })).toBe(200);
  });

  // Before 3.4 the timeout cannot follow the number of pods.
  if (haproxy === process.env.LAB_HAPROXY)
    test("so is the only pod, and a second takes no reload", async () => {
      expect(await statusAfterStall("only", (pod) => service("only", pod))).toBe(200);
      const pods = [lab.web, await forThisTest(startApp("second"))];
      await expectNoReload(lab.proxy, () => lab.proxy.apply(service("only", pods)));
    });

  test("a request moves on from a plain pod that is slow to connect, where there is another", async () => {
    const pod = await stalledPod("stalled");
    await expose("pair", service("pair", [pod, lab.web]));
    // A request that is still waiting when the pod resumes gets its empty answer.
    const answers = Promise.all([1, 2].map(() => lab.proxy.request("pair.test")));
    await expose("hasty", service("hasty", pod), { "proxy-connect-timeout": "150ms" });
    expect(await lab.proxy.status("hasty.test")).toBe(503);
    pod.resume();
    expect((await answers).map(({ echo }) => echo?.app)).toEqual(["web", "web"]);
  });
});
