import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, request } from "node:https";
import { join } from "node:path";
import { LOOPBACK } from "./cluster.js";

/** A proxy in front of the API server. `faults` maps a pattern of paths to a status, or to "hang". */
export async function startFaultyApi(kubernetes) {
  const [cert, key] = ["crt", "key"].map((end) => readFileSync(join(kubernetes.folder, `certs/apiserver.${end}`)));
  const [faults, refused] = [new Map(), []];
  const server = createServer({ cert, key }, (incoming, outgoing) => {
    const { url: path, method, headers } = incoming;
    const [, fault] = [...faults].find(([pattern]) => method === "GET" && pattern.test(path)) ?? [];
    if (fault) refused.push(path);
    if (fault === "hang") return;
    if (fault) return outgoing.writeHead(fault).end(JSON.stringify({ message: `the lab says ${fault}` }));
    const onward = request({ host: LOOPBACK, port: kubernetes.port, path, method, headers, ca: cert }, (answer) => {
      outgoing.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.on("error", () => outgoing.destroy()).pipe(outgoing);
    });
    outgoing.on("close", () => outgoing.writableEnded || onward.destroy());
    incoming.pipe(onward.on("error", () => outgoing.destroy()));
  });
  await once(server.listen(0, LOOPBACK), "listening");
  return {
    port: server.address().port,
    faults,
    refused,
    /** Also ends the requests that hang. */
    mend() {
      faults.clear();
      server.closeAllConnections();
    },
    stop() {
      server.close().closeAllConnections();
    },
  };
}
