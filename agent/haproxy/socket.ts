import { connect } from "node:net";

/** One command on the master socket, which closes only when told to. */
export function askMaster(path: string, line: string, timeoutMs = 5000): Promise<string> {
  return new Promise((resolve, reject) => {
    const received: Buffer[] = [];
    // The socket stays open for writing: HAProxy takes a half-close as an abort.
    const socket = connect(path, () => socket.write(`${line}; quit\n`));
    socket.setTimeout(timeoutMs, () => socket.destroy(new Error(`no answer from ${path}`)));
    socket.on("data", (chunk: Buffer) => received.push(chunk));
    socket.on("error", (error: NodeJS.ErrnoException) => {
      // After `quit`, HAProxy may close with input unread.
      if (error.code !== "ECONNRESET" || received.length === 0) reject(error);
    });
    socket.on("close", () => resolve(Buffer.concat(received).toString()));
  });
}

/** One command's reply as it arrives. HAProxy goes on only as fast as this is read. */
export async function* streamFromWorker(path: string, line: string): AsyncGenerator<Buffer> {
  const socket = connect(path, () => socket.write(`${line}\n`));
  socket.setTimeout(30_000, () => socket.destroy(new Error(`no answer from ${path}`)));
  yield* socket;
}

/** Whether a connection is refused, as opposed to accepted by a process that may be too busy to answer. */
export function isAbandoned(path: string): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(path, () => {
      socket.destroy();
      resolve(false);
    });
    socket.on("error", ({ code }: NodeJS.ErrnoException) => resolve(code === "ENOENT" || code === "ECONNREFUSED"));
  });
}
