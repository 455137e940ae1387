// What ingress-nginx's end-to-end suite shows of the keys for TLS sessions and kept connections.
import { once } from "node:events";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { connect as connectTls } from "node:tls";
import { describe, expect, test } from "vitest";
import { service } from "../../lab/suite.js";
import { useBackends } from "../backends/support.js";
import { play } from "./scenes.js";

const tellPort = ({ socket }, response) => response.end(String(socket.remotePort));
const lab = useBackends({
  objects: async ({ start }) => [service("ports", await start("ports", { handler: tellPort }))],
});

const SCENES = { site: { service: "ports", shows: [["/", 200]] } };

async function handshake(session) {
  const options = { servername: "site.test", rejectUnauthorized: false, maxVersion: "TLSv1.2", session };
  const socket = connectTls(443, lab.proxy.address, options);
  await once(socket, "secureConnect");
  const seen = {
    session: socket.getSession(),
    hasTicket: !!socket.getTLSTicket(),
    isResumed: socket.isSessionReused(),
  };
  socket.write("GET / HTTP/1.1\r\nhost: site.test\r\nconnection: close\r\n\r\n");
  await text(socket);
  return seen;
}

async function resumption() {
  const { session, hasTicket } = await handshake();
  return { hasTicket, isResumed: (await handshake(session)).isResumed };
}

describe("by default", () => {
  play(lab, SCENES);

  test("a session is resumed from the cache, without a ticket", async () => {
    expect(await resumption()).toEqual({ hasTicket: false, isResumed: true });
  });
});

describe("with tickets, and short-lived connections", () => {
  const keys = { "ssl-session-tickets": "true", "keep-alive": "1", "upstream-keepalive-requests": "1" };
  play(lab, SCENES, { keys });

  test("a session is resumed from its ticket", async () => {
    expect(await resumption()).toEqual({ hasTicket: true, isResumed: true });
  });

  test("an idle client is let go, and each request has its own connection to the pod", async () => {
    const socket = connect(80, lab.proxy.address);
    socket.setTimeout(20_000, () => socket.destroy(new Error("The connection was kept.")));
    socket.write("GET / HTTP/1.1\r\nhost: site.test\r\n\r\n".repeat(3));
    expect(new Set((await text(socket)).match(/\r\n\r\n\d+/g)).size).toBe(3);
  });
});

describe("without the cache", () => {
  play(lab, SCENES, { keys: { "ssl-session-cache": "false" } });

  test("no session is resumed", async () => expect(await resumption()).toEqual({ hasTicket: false, isResumed: false }));
});
