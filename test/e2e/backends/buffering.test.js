import { once } from "node:events";
import { request } from "node:http";
import { expect, test } from "vitest";
import { controllerMap, ingress } from "../../lab/suite.js";
import { NGINX_CLASS, QUICK, useBackends } from "./support.js";

const sized = (name, size, className) => ingress(name, { className, nginx: { "proxy-buffer-size": size } });

const lab = useBackends({
  objects: () => [
    controllerMap({ ...QUICK, requestBuffering: { enabled: true, waitTimeout: "300ms" } }),
    ingress("held"),
    ingress("streamed", { nginx: { "proxy-request-buffering": "off" } }),
    sized("small", "2k", NGINX_CLASS),
    sized("standard", "2k", "hawser"),
    sized("large", "32k", NGINX_CLASS),
    sized("huge", "256k", NGINX_CLASS),
  ],
});

function sendHalfABody(host) {
  const upload = request({ host: lab.proxy.address, method: "POST", headers: { host, "content-length": 10 } });
  upload.on("error", () => {}).write("12345");
  return upload;
}

const reachedPod = (host) => lab.web.requests.some(({ headers }) => headers.host === host);

test("an unfinished body reaches the pod only with request buffering off", async () => {
  const streamed = sendHalfABody("streamed.test");
  await lab.proxy.until("the pod to see the request", () => reachedPod("streamed.test"));
  streamed.destroy();
  expect((await once(sendHalfABody("held.test"), "response"))[0].statusCode).toBe(408);
  expect(reachedPod("held.test")).toBe(false);
});

test("under ingress-nginx, response headers above proxy-buffer-size give 502", async () => {
  const status = (host, bytes) =>
    lab.proxy.status(host, { headers: { "x-respond": JSON.stringify({ "x-big": "x".repeat(bytes) }) } });
  expect([await status("small.test", 1000), await status("small.test", 3000)]).toEqual([200, 502]);
  expect([await status("standard.test", 3000), await status("large.test", 3000)]).toEqual([200, 200]);
});

test("a size above the ceiling is reported with the setting that fits", async () => {
  expect(await lab.proxy.finding("ProxyBufferSizeExceeded", "huge")).toContain("tune.maxHeaderSize to 256k");
});
