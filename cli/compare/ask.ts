import type { X509Certificate } from "node:crypto";
import { request as plainRequest } from "node:http";
import { request as tlsRequest } from "node:https";
import { isIP } from "node:net";
import { createSecureContext, TLSSocket } from "node:tls";
import { hostAndPort } from "../../shared/base/addresses.ts";
import type { Milliseconds } from "../../shared/base/quantities.ts";
import type { Endpoint } from "./addresses.ts";
import { MARK, type Question } from "./question.ts";

const LARGEST_HEADERS = 2 ** 18;

/** Each stands where a status would. */
export type Failure =
  | "no connection"
  | "no answer in time"
  | "a closed connection"
  | "a refused handshake"
  | "something other than TLS"
  | "something other than HTTP";

export interface Answer {
  status: number | Failure;
  /** By name in lower case. */
  headers: Partial<Record<string, string[]>>;
  certificate?: X509Certificate;
  /** The address and port that were reached. */
  peer?: string;
  /** The system's word for a failure. */
  code?: string;
  time: Milliseconds;
}

export type Ask = (endpoint: Endpoint, question: Pick<Question, "method" | "headers" | "request">) => Promise<Answer>;

function failureOf({ code = "", message }: NodeJS.ErrnoException): Failure {
  if (code.startsWith("HPE_")) return "something other than HTTP";
  if (/alert|unrecognized name/.test(message)) return "a refused handshake";
  return /^(EPROTO|ERR_SSL)/.test(code) ? "something other than TLS" : "a closed connection";
}

/**
 * One request, on a connection of its own to the endpoint: the question's host is only a Host header and an SNI.
 * It reads no body, which may be endless.
 */
export function asker(timeout: Milliseconds): Ask {
  const tls = { secureContext: createSecureContext({ ca: [] }) };
  return ({ scheme, host, port }, { method, headers, request }) =>
    new Promise((resolve) => {
      const seen: Pick<Answer, "certificate" | "peer"> = {};
      const outgoing = (scheme === "https" ? tlsRequest : plainRequest)({
        ...{ host, port, method, path: request.uri, ...tls },
        headers: { host: request.authority, "user-agent": MARK, accept: "*/*", ...headers },
        servername: isIP(request.host) || request.host.startsWith("[") ? "" : request.host,
        // A fresh agent knows no proxy variable, and resumes no session, which would hide the certificate.
        agent: false,
        // The certificates are compared, and nothing confidential is sent.
        rejectUnauthorized: false,
        maxHeaderSize: LARGEST_HEADERS,
      });
      const end = (status: Answer["status"], more: Partial<Answer> = {}): void => {
        clearTimeout(timer);
        resolve({ status: seen.peer ? status : "no connection", headers: {}, time: Date.now(), ...seen, ...more });
        outgoing.destroy();
      };
      const timer = setTimeout(() => end("no answer in time"), timeout);
      outgoing.on("socket", (socket) => {
        socket.once("connect", () => {
          seen.peer = hostAndPort(socket.remoteAddress ?? host, port);
        });
        socket.once("secureConnect", () => {
          if (socket instanceof TLSSocket) seen.certificate = socket.getPeerX509Certificate();
        });
      });
      outgoing.on("response", ({ statusCode = 0, headersDistinct }) => end(statusCode, { headers: headersDistinct }));
      outgoing.on("error", (error: NodeJS.ErrnoException) => end(failureOf(error), { code: error.code }));
      outgoing.end();
    });
}
