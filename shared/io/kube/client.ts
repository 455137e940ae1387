import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { Credentials } from "./credentials.ts";

const USUAL_SILENCE_MS = 30_000;

/** An answer of the API server other than success. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** For `.catch`: these answers become undefined. */
export function except(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasStatus(error, ...statuses)) throw error;
    return undefined;
  };
}

export interface Call {
  query?: Record<string, string | number | boolean | undefined>;
  body?: unknown;
  contentType?: string;
  /** The call fails after this long without a byte. */
  silenceMs?: number;
  signal?: AbortSignal;
}

/** V8's own error quotes the text, which may be a Secret. */
export function parseAnswer<T>(json: string): T {
  try {
    return JSON.parse(json);
  } catch {
    throw new Error("the API server's answer is not JSON");
  }
}

async function errorOf(response: IncomingMessage): Promise<ApiError> {
  const [status, body] = [response.statusCode ?? 0, await text(response)];
  try {
    return new ApiError(status, String(JSON.parse(body).message));
  } catch {
    return new ApiError(status, `${status} ${body.slice(0, 200).trim()}`);
  }
}

/** JSON over kept-alive connections. Objects stay as the API server sends them. */
export class KubeClient {
  readonly credentials: Credentials;
  readonly #transport: typeof http | typeof https;
  readonly #agent: http.Agent;

  constructor(
    kubeconfig?: string,
    readonly silenceMs = USUAL_SILENCE_MS,
    context?: string,
  ) {
    this.credentials = new Credentials(kubeconfig, context);
    this.#transport = this.credentials.server.startsWith("http:") ? http : https;
    this.#agent = new this.#transport.Agent({ keepAlive: true });
  }

  async send<T>(method: string, path: string, call: Call = {}): Promise<T> {
    const chunks: Buffer[] = await (await this.open(method, path, call)).toArray();
    return parseAnswer(Buffer.concat(chunks).toString());
  }

  /** Undefined if there is no such object. */
  find<T>(path: string, call?: Call): Promise<T | undefined> {
    return this.send<T>("GET", path, call).catch(except(404));
  }

  /** Server-side apply. With `force`, fields are taken from other managers. */
  apply<T>(path: string, body: object, fieldManager: string, force: boolean): Promise<T> {
    const contentType = "application/apply-patch+yaml";
    return this.send("PATCH", path, { body, contentType, query: { fieldManager, force } });
  }

  /** The successful response, with its body still to be read. */
  async open(method: string, path: string, call: Call): Promise<IncomingMessage> {
    let response = await this.#request(method, path, call);
    if (response.statusCode === 401) {
      response.resume();
      this.credentials.reload();
      response = await this.#request(method, path, call);
    }
    if ((response.statusCode ?? 0) >= 300) throw await errorOf(response);
    return response;
  }

  async #request(method: string, path: string, call: Call): Promise<IncomingMessage> {
    const { query = {}, body, contentType = "application/json", silenceMs = this.silenceMs, signal } = call;
    const url = new URL(this.credentials.server + path);
    for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, String(value));
    const { agent = this.#agent, headers, ...tls } = await this.credentials.options();
    return new Promise((resolve, reject) => {
      const request = this.#transport.request(url, {
        ...tls,
        method,
        agent,
        signal,
        timeout: silenceMs,
        headers: { ...headers, accept: "application/json", "content-type": contentType, "user-agent": "hawser" },
      });
      request.on("timeout", () => {
        request.destroy(new Error(`the API server was silent for ${silenceMs} ms`));
        // Whatever cut this connection has most likely cut the idle ones too.
        for (const socket of Object.values(this.#agent.freeSockets).flat()) socket?.destroy();
      });
      request.on("response", resolve).on("error", reject);
      request.end(body === undefined ? undefined : JSON.stringify(body));
    });
  }
}
