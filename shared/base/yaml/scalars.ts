// What an unquoted word means to kubectl: YAML 1.1 with Go's numbers, and neither dates nor `1:30`.
import { DEFAULT_SCHEMA, dump, FAILSAFE_SCHEMA, Type } from "js-yaml";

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

const isBoolean = (text: string): boolean => TRUE.test(text) || FALSE.test(text);
const isNumber = (text: string): boolean => numberIn(text) !== undefined;

export const KUBECTL_SCHEMA = FAILSAFE_SCHEMA.extend({
  implicit: [
    scalar(
      "null",
      (text) => text === null || NULL.test(text),
      () => null,
    ),
    scalar("bool", isBoolean, (text) => TRUE.test(text)),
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

/** An unquoted word such as `on` or `1_000`, which is text in YAML 1.2. `meaning` is what kubectl makes of it. */
export class Ambiguous {
  /** With a tag, js-yaml makes a key of it by `toString`. A subclass of String would slow every string in V8. */
  readonly [Symbol.toStringTag] = "Ambiguous";

  constructor(
    readonly text: string,
    readonly meaning: unknown,
  ) {}

  toString(): string {
    return this.text;
  }
}

/** Settings that were stored as YAML 1.2 keep their meaning: the setting's type decides, and `010` is ten. */
export const SETTINGS_SCHEMA = KUBECTL_SCHEMA.extend({
  implicit: [
    scalar("bool", isBoolean, (text) =>
      /^(true|false)$/i.test(text) ? TRUE.test(text) : new Ambiguous(text, TRUE.test(text)),
    ),
    scalar("float", isNumber, (text) =>
      /_|^[-+]?0[bBOX]|^[-+]0[ox]/.test(text)
        ? new Ambiguous(text, numberIn(text))
        : Number(text.replace(/\.inf/i, "Infinity")),
    ),
  ],
  explicit: [scalar("int", isNumber, Number)],
});

/** Quotes every text that kubectl or YAML 1.2 would read as something else. */
export function printYaml(value: unknown): string {
  const schema = DEFAULT_SCHEMA.extend({ implicit: [scalar("number", isNumber, numberIn)] });
  return dump(value, { schema, lineWidth: -1, noRefs: true, quotingType: '"' });
}
