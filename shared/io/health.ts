import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { PassThrough, pipeline } from "node:stream";
import { createGzip } from "node:zlib";
import type { Registry } from "prom-client";

/** The flags of every command that keeps running. */
export interface ProcessOptions {
  /** Left out, every address. */
  bindAddress?: string;
  healthPort: number;
  logLevel: string;
}

/** Metrics in the text format that are too many for the registry, as far as the client at this address may see them. */
type MoreMetrics = (client: string) => AsyncIterable<string> | undefined;

/** Serves /healthz, /readyz and /metrics. */
export async function serveHealth(
  options: ProcessOptions,
  metrics: Registry,
  isReady: () => boolean,
  more?: MoreMetrics,
): Promise<void> {
  async function* scrape(client = ""): AsyncGenerator<string> {
    yield await metrics.metrics();
    yield* more?.(client) ?? [];
  }
  function answerScrape({ headers, socket }: IncomingMessage, response: ServerResponse): void {
    const isZipped = /\bgzip\b/.test(headers["accept-encoding"] ?? "");
    response.writeHead(200, { "content-type": metrics.contentType, ...(isZipped && { "content-encoding": "gzip" }) });
    // A scraper that has left needs no word.
    pipeline(scrape(socket.remoteAddress), isZipped ? createGzip({ level: 1 }) : new PassThrough(), response, () => {});
  }
  const server = createServer((request, response) => {
    const path = request.url?.split("?")[0];
    if (path === "/metrics") answerScrape(request, response);
    else if (path === "/healthz" || (path === "/readyz" && isReady())) response.end("ok\n");
    else if (path === "/readyz") response.writeHead(503).end("not ready\n");
    else response.writeHead(404).end("not found\n");
  });
  await once(server.listen(options.healthPort, options.bindAddress), "listening");
}
