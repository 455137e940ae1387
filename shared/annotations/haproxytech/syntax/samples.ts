// Reads sample expressions. A tenant's may see its own request and answer, and nothing else of the proxy.
import { InvalidValue } from "../../../base/parser.ts";
import { CONVERTERS } from "../../../base/samples/converters.ts";
import { type Call, readCalls } from "../../../base/samples/expression.ts";
import { FETCHES } from "../../../base/samples/fetches.ts";
import type { SampleType } from "../../../base/samples/keywords.ts";
import type { Sample } from "../../../routing/text.ts";
import type { PatternBudget } from "./budget.ts";

/** Where a value stands, and what it may name there. */
export interface Scope {
  side: "request" | "response";
  /** Those that the same snippet sets. */
  variables?: ReadonlySet<string>;
  /** The admin's pattern files. Left out, any name passes, and its file counts as empty. */
  files?: Readonly<Record<string, string>>;
  budget?: PatternBudget;
}

const names = (text: string): ReadonlySet<string> => new Set(text.trim().split(/\s+/));

export const OPEN_FETCHES = {
  request: names(`base http_auth_bearer http_auth_user path pathq query req.body_param req.body_size req.cook
    req.cook_cnt req.fhdr req.fhdr_cnt req.hdr req.hdr_cnt req.hdr_ip req.hdr_val url url_param urlp_val`),
  response: names(`bc_dst bc_dst_port be_name res.cook res.fhdr res.hdr res.hdr_cnt res.hdr_val res.timer.hdr res.ver
    srv_name status`),
  both: names(`always_false always_true bool capture.req.method capture.req.uri capture.req.ver date dst dst_port
    fc_http_major hostname int method pid rand req.ver src src_port ssl_c_der ssl_c_i_dn ssl_c_notafter ssl_c_notbefore
    ssl_c_s_dn ssl_c_serial ssl_c_sha1 ssl_c_used ssl_c_verify ssl_fc ssl_fc_alpn ssl_fc_cipher ssl_fc_protocol
    ssl_fc_sni str txn.id32 unique-id uuid var`),
};

export const OPEN_CONVERTERS = names(`add b64dec base64 bool bytes concat crc32 div djb2 field hex host_only http_date
  iif ipmask json json_query length lower ltime ltrim mod mul not port_only regsub rtrim sdbm sha1 sha2 sub upper url_dec
  url_enc utime word wt6 xxh32 xxh64`);

/** Those that the original sets for every request. */
const USUAL_VARIABLES = ["txn.host", "txn.path", "txn.base"];

const CALL = /([\w.+-]{1,64})(?:\(((?:\\.|"(?:\\.|[^"\\])*"|'[^']*'|[^\\"')])*)\))?(,(?!$)|$)/sy;
const ARGUMENT = /((?:\\.|"(?:\\.|[^"\\])*"|'[^']*'|[^\\"',])*),/gs;
const MOST_CALLS = 16;

function argumentsIn(text: string): string[] {
  const plain = (part: string): string => part.replace(/\\([ \\"'])/g, "$1");
  return [...`${text},`.matchAll(ARGUMENT)].map(([, written = ""]) =>
    written.replace(/\\.|"((?:\\.|[^"\\])*)"|'([^']*)'/gs, (whole, weak, strong) => strong ?? plain(weak ?? whole)),
  );
}

export function callsIn(text: string): Call[] {
  const calls: Call[] = [];
  for (let at = 0; at < text.length || calls.length === 0; at = CALL.lastIndex) {
    CALL.lastIndex = at;
    const [, name, inner] = CALL.exec(text) ?? [];
    if (!name || calls.length === MOST_CALLS)
      throw new InvalidValue(
        "not a sample expression",
        "Write a fetch and then converters, as in req.hdr(Host),lower.",
      );
    calls.push({ text: name, name, args: inner ? argumentsIn(inner) : [] });
  }
  return calls;
}

/** The bare `hdr` and `cook` go by the side on which they stand. */
function usualName(name: string, side: Scope["side"]): string {
  const own = side === "request" ? "req" : "res";
  return name
    .replace(/^cookie$/, "cook")
    .replace(/^urlp$/, "url_param")
    .replace(/^s(?=hdr|cook)/, "res.")
    .replace(/^(?=hdr|cook)/, `${own}.`);
}

const FOR_ADMIN = "Use values of the request and its answer, or ask the admin for a custom annotation.";

function checkReach([fetch, ...converters]: readonly Call[], { side, variables }: Scope): void {
  const { name = "", args = [] } = fetch ?? {};
  if (OPEN_FETCHES[side === "request" ? "response" : "request"].has(name)) {
    const remedy = "Keep a request's value with http-request set-var in a backend-config-snippet.";
    throw new InvalidValue(`${name} has no value in a ${side}`, side === "response" ? remedy : "Remove it.");
  }
  if (!OPEN_FETCHES[side].has(name) && !OPEN_FETCHES.both.has(name))
    throw new InvalidValue(`an annotation may not use the fetch ${name}`, FOR_ADMIN);
  const [variable = ""] = args;
  if (name === "var" && !USUAL_VARIABLES.includes(variable) && !variables?.has(variable))
    throw new InvalidValue(`the variable ${variable} is not set here`, FOR_ADMIN);
  for (const one of converters) {
    if (!OPEN_CONVERTERS.has(one.name))
      throw new InvalidValue(`an annotation may not use the converter ${one.name}`, FOR_ADMIN);
    const kinds = CONVERTERS.get(one.name)?.parameters.map(({ kind }) => kind) ?? [];
    if (one.args.some((text, at) => /operand|variable/i.test(kinds[at] ?? "") && /^[a-z]/.test(text)))
      throw new InvalidValue(`an annotation may not give ${one.name} a variable`, FOR_ADMIN);
  }
}

/** Lua must pass HAProxy a number where that takes one. */
const NUMBERS = ["integer", "offset", "count", "occurrence", "position", "uuidVersion", "shaBits"];

/** From Lua, two converters do not take their argument as left out, and `regsub` ignores its flag for case. */
function spelledOut({ name, args }: Call): string[] {
  const [first = "", second = "", flags = ""] = args;
  if (name === "regsub" && flags.includes("i")) return [`(?i)${first}`, second, flags];
  const usual = { json: "ascii", url_enc: "query" }[name];
  return usual ? [first || usual] : args;
}

function typed(call: Call, position: number): Sample[number] {
  const [{ name }, args] = [call, spelledOut(call)];
  const kinds = (position === 0 ? FETCHES : CONVERTERS).get(name)?.parameters.map(({ kind }) => kind) ?? [];
  const given = args.at(-1) === "" && NUMBERS.includes(kinds[args.length - 1] ?? "") ? args.slice(0, -1) : args;
  return [name, ...given.map((text, at) => (NUMBERS.includes(kinds[at] ?? "") ? Number(text) : text))];
}

/** Lua gets an address as text, where HAProxy would give such a converter its bytes. */
function takesAddressAsBytes(calls: readonly Call[], position: number): boolean {
  const before = (position === 1 ? FETCHES : CONVERTERS).get(calls[position - 1]?.name ?? "");
  return /^(addr|ipv[46])$/.test(before?.gives ?? "") && CONVERTERS.get(calls[position]?.name ?? "")?.takes === "bin";
}

export function readSample(text: string, scope: Scope): { sample: Sample; gives: SampleType } {
  const calls = callsIn(text).map((call, at) => (at > 0 ? call : { ...call, name: usualName(call.name, scope.side) }));
  const { fault, newer, gives } = readCalls(calls);
  if (fault) throw new InvalidValue(fault.cause, fault.remedy);
  checkReach(calls, scope);
  if (newer) throw new InvalidValue(`HAProxy 3.0 lacks this form of ${newer}`, "Leave its argument out.");
  const sample = calls.flatMap((call, at): Sample => {
    const own = typed(call, at);
    return takesAddressAsBytes(calls, at) ? [["address_bytes"], own] : [own];
  });
  return { sample, gives };
}
