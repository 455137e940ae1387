import { once } from "node:events";
import https from "node:https";
import { connect, createServer } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import {
  certificate,
  controllerMap,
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

  test("so is a pod whose number of attempts is chosen, or that is retried on a status", async () => {
    for (const [name, nginx] of Object.entries({
      counted: { "proxy-next-upstream-tries": "1" },
      status: { "proxy-next-upstream": "error http_503" },
    })) {
      expect(await statusAfterStall(name, (pod) => service(name, [pod, { ...pod, name: "twin" }]), nginx)).toBe(200);
    }
  });

  test("so is the only pod, and a second takes no reload", async () => {
    expect(await statusAfterStall("only", (pod) => service("only", pod))).toBe(200);
    const pods = [lab.web, await forThisTest(startApp("second"))];
    await expectNoReload(lab.proxy, () => lab.proxy.apply(service("only", pods)));
  });

  test("so are plain pods that are all slow, for a POST too", async () => {
    const pods = [await stalledPod("one"), await stalledPod("two")];
    await expose("hasty", service("hasty", pods), { "proxy-connect-timeout": "250ms" });
    await expose("both", service("both", pods));
    const statuses = Promise.all([{}, { body: "x" }].map((options) => lab.proxy.status("both.test", options)));
    expect(await lab.proxy.status("hasty.test")).toBe(503);
    for (const pod of pods) pod.resume();
    expect(await statuses).toEqual([200, 200]);
  });

  test("pods that never accept give 503 in the end", async () => {
    await expose("never", service("never", [await stalledPod("one"), await stalledPod("two")]));
    expect(await lab.proxy.status("never.test")).toBe(503);
    expect(await lab.proxy.logged({ host: "never.test" })).toMatchObject({ retries: 29 });
  });

  test("a request that pods have taken gets no more attempts for that", async () => {
    let arrivals = 0;
    const handler = () => (arrivals += 1);
    const pods = await Promise.all(["one", "two"].map((name) => forThisTest(startApp(name, { handler }))));
    await expose("silent", service("silent", pods), { "proxy-read-timeout": "150ms" });
    expect([await lab.proxy.status("silent.test"), arrivals]).toEqual([504, 4]);
  });

  test("the admin's own timeout is not multiplied", async () => {
    const templateSnippets = { "defaults-settings-900-connect": { template: "timeout connect 50ms" } };
    await lab.proxy.apply(controllerMap({ templateSnippets }));
    onTestFinished(() => lab.proxy.apply(controllerMap()));
    await expose("tuned", service("tuned", await stalledPod("stalled")));
    expect(await lab.proxy.status("tuned.test")).toBe(503);
    expect(await lab.proxy.logged({ host: "tuned.test" })).toMatchObject({ retries: 3 });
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
