import { expect, test } from "vitest";
import { certificate, controllerMap, ingress, tlsSecret, useProxy } from "../../lab/suite.js";

const pairs = { own: certificate("shop.test"), usual: certificate("usual.test") };
const secrets = (change) => Object.entries(pairs).map(([name, pair]) => tlsSecret(name, { ...pair, ...change }));
const lab = useProxy({
  objects: [controllerMap({ tls: { defaultSecret: "default/usual" } }), ingress("shop", { tls: "own" }), ...secrets()],
});
const served = () =>
  Promise.all(
    ["shop", "other"].map(async (name) => (await lab.proxy.request(`https://${name}.test`)).certificate.subject.CN),
  );

test("the last good certificates outlive the agent and HAProxy, and not their Secrets", async () => {
  const { proxy } = lab;
  await proxy.apply(secrets({ key: "damaged" }));
  await proxy.process.kill("SIGTERM");
  proxy.lines.length = 0;
  await proxy.start();
  expect(await served()).toEqual(["shop.test", "usual.test"]);
  expect(await proxy.finding("InvalidCertificate", "Secret default/own")).toContain("last good certificate");

  for (const one of proxy.processes) await one.stop();
  await proxy.start();
  expect(await served()).toEqual(["shop.test", "usual.test"]);

  await proxy.remove(secrets()[0]);
  await proxy.apply(secrets({ key: "damaged" }));
  expect(await served()).toEqual(["usual.test", "usual.test"]);
});
