import { parseAddress } from "../addresses.ts";
import { tryParse } from "../parser.ts";
import { pcre } from "../pcre.ts";

export interface Argument {
  accepts: string;
  test(text: string): boolean;
  /** An empty number at the end counts as left out. */
  isNumber?: boolean;
  /** It names something that the settings do not show: from a template snippet, or from elsewhere. */
  refersTo?: "snippet" | "outside";
}

const INTEGER = /^[+-]?\d+$/;
const VARIABLE = /^(proc|sess|txn|req|res|check)\.[\w.]+$/;

function matching(accepts: string, pattern: RegExp): Argument {
  return { accepts, test: (text) => pattern.test(text) };
}

function oneOf(...words: string[]): Argument {
  return { accepts: words.filter(Boolean).join(" or "), test: (text) => words.includes(text) };
}

function between(least: number, most = Number.POSITIVE_INFINITY): Argument {
  return {
    accepts: Number.isFinite(most) ? `${least} to ${most}` : `a whole number, ${least} or more`,
    test: (text) => INTEGER.test(text) && Number(text) >= least && Number(text) <= most,
    isNumber: true,
  };
}

function address(kind: "ipv4" | "ipv6"): Argument {
  return { accepts: `an ${kind.replace("ip", "IP")} address`, test: (text) => parseAddress(text)?.kind() === kind };
}

function either(a: Argument, b: Argument): Argument {
  return { accepts: `${a.accepts}, or ${b.accepts}`, test: (text) => a.test(text) || b.test(text) };
}

const integer = { ...matching("a whole number", INTEGER), isNumber: true };
const variable = matching("a variable such as txn.name", VARIABLE);
const digest = matching(
  "a digest such as sha256",
  /^(md5(-sha1)?|sha-?1|sha([23]?-)?(224|256|384|512)|sha512-(224|256)|shake-?(128|256)|ripemd-?160|rmd160|blake2(b-?512|s-?256)|sm3)$/i,
);
const TLV_NAME =
  /^(0x[\da-f]{1,2}|alpn|authority|crc32c|noop|unique_id|ssl(_(version|cn|cipher|sig_alg|key_alg))?|netns)$/i;
const BASE64 = /^([A-Za-z\d+/]{4})*([A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?$/;

/** What HAProxy takes as an argument of a fetch or a converter. */
export const ARGUMENTS = {
  text: matching("text", /^/),
  word: matching("some text", /./),
  letter: matching("one character", /^.$/),
  integer,
  offset: between(0),
  count: between(1),
  occurrence: between(-10),
  position: { accepts: "a whole number other than 0", test: (text) => INTEGER.test(text) && Number(text) !== 0 },
  bit: between(0, 1),
  chunk: between(1, 8),
  variable,
  variableOrNone: either(variable, matching("nothing", /^$/)),
  operand: either(integer, variable),
  offsetOperand: either(between(0), variable),
  countOperand: either(between(1), variable),
  ipv4: address("ipv4"),
  ipv6: address("ipv6"),
  mask4: either(between(0, 32), address("ipv4")),
  mask6: either(between(0, 128), address("ipv6")),
  boolean: matching("true or false", /^(true|false|0|1)$/i),
  method: matching("a method", /^[\w.*+-]*$/),
  regex: { accepts: "a regular expression", test: (text) => text !== "" && tryParse(pcre, text) !== undefined },
  regexFlags: matching("the flags i and g", /^[ig]*$/),
  timeUnit: oneOf("s", "ms", "us"),
  rttUnit: oneOf("ms", "us"),
  uuidVersion: { ...oneOf("4", "7"), isNumber: true },
  shaBits: { ...oneOf("224", "256", "384", "512"), isNumber: true },
  digest,
  hex: matching("pairs of hexadecimal digits", /^([\da-f]{2})+$/i),
  nameFormat: oneOf("", "rfc2253"),
  condition: matching("a condition such as ifnotset", /^if((not)?(exists|empty|set)|gt|lt)$/),
  key: either(matching("base64", BASE64), variable),
  tlvType: either(between(0, 255), matching("a type such as 0xEA or AUTHORITY", TLV_NAME)),
  jsonInput: oneOf("", "ascii", "utf8", "utf8s", "utf8p", "utf8ps"),
  jsonOutput: oneOf("", "int"),
  urlPart: oneOf("", "query"),
  queryOption: oneOf("", "with_qm"),
  frontend: { ...matching("a frontend", /^/), refersTo: "outside" },
  backend: { ...matching("a backend", /./), refersTo: "outside" },
  server: { ...matching("backend/server", /.\/./), refersTo: "outside" },
  file: { ...matching("a file", /./), refersTo: "outside" },
  declared: { ...matching("a table, user list or ACL from a template snippet", /./), refersTo: "snippet" },
} satisfies Record<string, Argument>;

export type ArgumentKind = keyof typeof ARGUMENTS;
