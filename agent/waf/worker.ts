// A worker thread: runs one request at a time through libmodsecurity, whose calls block.
import { parentPort, workerData } from "node:worker_threads";
import { hasSwollenNames } from "./json-names.ts";
import { type Intervention, loadLibrary, type Pointer } from "./library.ts";
import type { Job, Outcome } from "./pool.ts";
import { PARTIAL_BODY_HEADER, SWOLLEN_BODY_HEADER } from "./rule-sets.ts";

const library = await loadLibrary(workerData);
let matches: string[] = [];
const engine = library.createEngine((line) => matches.push(line));

/** The bytes as HAProxy saw them, whatever their encoding, as a NUL-terminated C string. */
const terminated = (text: string): Buffer => Buffer.from(`${text}\0`, "latin1");

function refusalOf(transaction: Pointer): Outcome["refusal"] {
  const found: Intervention = { status: 200, pause: 0, url: null, log: null, disruptive: 0 };
  if (!library.intervention(transaction, found)) return undefined;
  if (found.log) matches.push(found.log);
  return { status: found.status, location: found.url ?? undefined };
}

/** The library shows the rules no field of a multipart body that breaks off. */
function endOfParts(headers: string): string {
  const [, boundary] = /^content-type: *multipart\/[^\r\n]*?boundary="?([^\r\n";]+)/im.exec(headers) ?? [];
  return boundary ? `\r\n--${boundary}--\r\n` : "";
}

function check(transaction: Pointer, request: Job["request"]): Outcome["refusal"] {
  library.connection(
    transaction,
    request.client,
    Number(request.clientPort),
    request.server,
    Number(request.serverPort),
  );
  library.uri(transaction, terminated(request.uri), request.method, request.version);
  for (const [, name = "", value = ""] of request.headers.matchAll(/([^:\r\n]+): ?([^\r\n]*)/g)) {
    if (name !== PARTIAL_BODY_HEADER) library.addHeader(transaction, name, terminated(value));
  }
  if (request.partial) library.addHeader(transaction, PARTIAL_BODY_HEADER, terminated("1"));
  const isSwollen = hasSwollenNames(request.body);
  if (isSwollen) library.addHeader(transaction, SWOLLEN_BODY_HEADER, terminated("1"));
  library.checkHeaders(transaction);
  const early = refusalOf(transaction);
  if (early) return early;
  const body = request.partial ? request.body + endOfParts(request.headers) : request.body;
  if (body && !isSwollen) library.addBody(transaction, terminated(body), body.length);
  library.checkBody(transaction);
  return refusalOf(transaction);
}

parentPort?.on("message", ({ rules, request }: Job) => {
  matches = [];
  const transaction = library.begin(engine, rules, request.transactionId || "-", null);
  const refusal = check(transaction, request);
  library.finishLogging(transaction);
  library.end(transaction);
  parentPort?.postMessage({ refusal, matches } satisfies Outcome);
});
parentPort?.postMessage("ready");
