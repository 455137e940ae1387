import { createSocket } from "node:dgram";
import { once } from "node:events";
import { afterAll, beforeAll } from "vitest";
import { attempt } from "../../../shared/base/attempt.ts";
import { startHttp3Client } from "../../lab/http3.js";
import { withGateways } from "../../lab/routes.js";
import { records, useProxy } from "../../lab/suite.js";

export const OFFER = 'h3=":443"; ma=3600';

const QUICK = { reload: { minInterval: 1 }, driftRepair: { interval: 50 }, waf: { timeout: "20s" } };

export function settings(more = {}, keys = {}) {
  return withGateways(
    { ...QUICK, http3: { enabled: true }, ...more },
    { "block-cidrs": "198.19.66.0/24", "block-user-agents": "~*badbot", ...keys },
  );
}

/** Like `useProxy`. `lab.h3` asks over HTTP/3, and `lab.status` gives the status or the client's error. */
export function useHttp3(options) {
  const lab = useProxy(options);
  beforeAll(() => {
    lab.client = startHttp3Client();
  });
  afterAll(() => lab.client?.stop());
  return Object.assign(lab, {
    h3: (url, more) => lab.client.send(lab.proxy.address, url, more),
    status: (url, more) =>
      lab.h3(url, more).then(
        ({ status }) => status,
        ({ message }) => message,
      ),
    offer: async (url, more) => (await lab.proxy.request(url, more)).headers["alt-svc"],
    warnings: () => records(lab.proxy.lines).flatMap(({ code, msg }) => (code === "Http3Unavailable" ? msg : [])),
  });
}

/** A handshake that a reload interrupted keeps its worker, and so the UDP port, until it times out. */
export async function endOldWorkers(proxy) {
  const [, old = ""] = (await proxy.until("the master", () => proxy.master("show proc"))).split("# old workers");
  for (const [, pid] of old.matchAll(/^(\d+)\s+worker/gm)) attempt(() => process.kill(Number(pid), "SIGTERM"));
}

/** Takes the proxy's UDP port, once its last worker with a QUIC listener has let go of it. */
export function holdUdpPort(proxy) {
  return proxy.until("the UDP port to be free", async () => {
    const socket = createSocket("udp4").unref();
    await once(socket.bind(443, proxy.address), "listening").catch((error) => {
      socket.close();
      throw error;
    });
    return socket;
  });
}

/** A pod's handler that answers only when `release` is called. */
export function holding() {
  const waiting = [];
  return {
    waiting,
    handler: (request, response) => request.resume().on("end", () => waiting.push(response)),
    release: (count = waiting.length) => {
      for (const response of waiting.splice(0, count)) response.end("held");
    },
  };
}
