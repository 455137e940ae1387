import { once } from "node:events";
import { connect } from "node:net";
import { join } from "node:path";
import { LOCAL_PEER, PEERS_SOCKET } from "../../shared/haproxy/features/client-limits.ts";

const RESYNC_FINISHED = Buffer.from([0, 1]);

/**
 * A worker hands its rate counters to the next only once it has received its predecessor's, or has waited ten seconds
 * for them. The first has no predecessor, so the agent greets it as one with nothing to hand over.
 */
export async function endHandover(stateDir: string): Promise<void> {
  const socket = connect(join(stateDir, PEERS_SOCKET));
  const signal = AbortSignal.timeout(2000);
  try {
    socket.write(`HAProxyS 2.1\n${LOCAL_PEER}\n${LOCAL_PEER} ${process.pid} 0\n`);
    await once(socket, "data", { signal });
    socket.write(RESYNC_FINISHED);
    await once(socket, "data", { signal });
  } finally {
    socket.destroy();
  }
}
