// What an unquoted word means to kubectl: YAML 1.1 with Go's numbers, and neither dates nor `1:30`.
import { FAILSAFE_SCHEMA, Type } from "js-yaml";

const NULL = /^(~|null|Null|NULL)$/;
const TRUE = /^(y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const FALSE = /^(n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$/;
const DECIMAL = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;
const OTHER_BASE = /^([-+]?)(0x[\da-f]+|0o?[0-7]+|0b[01]+)$/i;

function numberIn(text: string | null): number | undefined {
  if (text === null || !/^[-+.\d]/.test(text)) return undefined;
  if (/^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/.test(text)) return Number.NaN;
  const plain = text.replaceAll("_", "");
  const [, sign, digits] = OTHER_BASE.exec(plain) ?? [];
  if (digits) return Number(digits.replace(/^0(?=\d)/, "0o")) * (sign === "-" ? -1 : 1);
  return DECIMAL.test(plain) && Number.isFinite(Number(plain)) ? Number(plain) : undefined;
}

function scalar(name: string, resolve: (text: string) => boolean, construct: (text: string) => unknown): Type {
  return new Type(`tag:yaml.org,2002:${name}`, { kind: "scalar", resolve, construct });
}

const isNumber = (text: string): boolean => numberIn(text) !== undefined;

export const KUBECTL_SCHEMA = FAILSAFE_SCHEMA.extend({
  implicit: [
    scalar(
      "null",
      (text) => text === null || NULL.test(text),
      () => null,
    ),
    scalar(
      "bool",
      (text) => TRUE.test(text) || FALSE.test(text),
      (text) => TRUE.test(text),
    ),
    scalar("float", isNumber, numberIn),
    scalar("merge", (text) => text === "<<", String),
  ],
  explicit: [
    scalar("int", isNumber, numberIn),
    scalar(
      "binary",
      () => true,
      (text) => Buffer.from(text ?? "", "base64").toString(),
    ),
    // Any other tag is passed over.
    ...(["scalar", "sequence", "mapping"] as const).map((kind) => new Type("", { kind, multi: true })),
  ],
});
