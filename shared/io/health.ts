import { once } from "node:events";
import { createServer } from "node:http";
import type { Registry } from "prom-client";

/** The flags of every command that keeps running. */
export interface ProcessOptions {
  /** Left out, every address. */
  bindAddress?: string;
  healthPort: number;
  logLevel: string;
}

/** Serves /healthz, /readyz and /metrics. */
export async function serveHealth(options: ProcessOptions, metrics: Registry, isReady: () => boolean): Promise<void> {
  const server = createServer(async (request, response) => {
    const path = request.url?.split("?")[0];
    if (path === "/metrics") response.setHeader("content-type", metrics.contentType).end(await metrics.metrics());
    else if (path === "/healthz" || (path === "/readyz" && isReady())) response.end("ok\n");
    else if (path === "/readyz") response.writeHead(503).end("not ready\n");
    else response.writeHead(404).end("not found\n");
  });
  await once(server.listen(options.healthPort, options.bindAddress), "listening");
}
