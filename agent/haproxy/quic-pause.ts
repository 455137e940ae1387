import { setTimeout as sleep } from "node:timers/promises";
import { PAUSE_MAP, PAUSE_RULE } from "../../shared/haproxy/features/http3/pause.ts";
import { findItem, type ItemSet } from "../../shared/haproxy/items.ts";
import { command, putEntry } from "../../shared/haproxy/plan/commands.ts";
import { mapPath } from "../../shared/haproxy/runtime.ts";
import type { RuntimeApi } from "./runtime-api.ts";

const LONGEST_PAUSE_S = 30;
/** A distant client's round trip. A handshake that takes longer may never end, and must not hold up the reload. */
const LONGEST_WAIT_MS = 250;

const SHOW_COUNTERS = command(["show", "stat", "https", "1", "-1", "typed"], /^/);

async function pause(api: RuntimeApi): Promise<void> {
  const now = Math.floor(Date.now() / 1000);
  await api.run([putEntry(PAUSE_MAP, `${now - 1}:${now + LONGEST_PAUSE_S}`, "1", false)]);
  for (const deadline = performance.now() + LONGEST_WAIT_MS; performance.now() < deadline; await sleep(10)) {
    const [counters = ""] = await api.run([SHOW_COUNTERS]);
    if (!/\.quic_half_open_conn\..*:[1-9]\d*$/m.test(counters)) return;
  }
}

/** Reloads while the running worker begins no QUIC handshake. See shared/haproxy/features/http3/pause.ts. */
export async function withQuicPaused<T>(api: RuntimeApi, running: ItemSet, reload: () => Promise<T>): Promise<T> {
  if (!findItem(running, "config")?.lines.some(({ code }) => code === PAUSE_RULE.code)) return reload();
  // The reload matters more, and may be what mends a worker that does not answer.
  await pause(api).catch(() => {});
  try {
    return await reload();
  } finally {
    // If the reload was refused, the same worker goes on.
    await api.run([command(["clear", "map", mapPath(PAUSE_MAP)])]).catch(() => {});
  }
}
