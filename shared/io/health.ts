import { once } from "node:events";
import { createServer } from "node:http";
import type { Registry } from "prom-client";

export interface HealthOptions {
  port: number;
  /** Left out, every address. */
  address?: string;
  metrics: Registry;
  isReady(): boolean;
}

/** Serves /healthz, /readyz and /metrics. */
export async function serveHealth({ port, address, metrics, isReady }: HealthOptions): Promise<void> {
  const server = createServer(async (request, response) => {
    const path = request.url?.split("?")[0];
    if (path === "/metrics") response.setHeader("content-type", metrics.contentType).end(await metrics.metrics());
    else if (path === "/healthz" || (path === "/readyz" && isReady())) response.end("ok\n");
    else if (path === "/readyz") response.writeHead(503).end("not ready\n");
    else response.writeHead(404).end("not found\n");
  });
  await once(server.listen(port, address), "listening");
}
