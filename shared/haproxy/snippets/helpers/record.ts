import { nearest } from "../../../base/nearest.ts";
import { UnsafeValue } from "../../../base/template/directives.ts";
import { entriesOf, numberOf, piecesOf, plain, TemplateError, textOf } from "../../../base/template/values.ts";

/** A helper's `dict` argument, which may have only these keys. Nil counts as left out. */
export function recordOf<K extends string>(
  helper: string,
  value: unknown,
  keys: readonly K[],
  required: readonly K[] = [],
): Partial<Record<K, unknown>> {
  const entries = entriesOf(value)?.filter(([, field]) => plain(field) !== null);
  if (!entries) throw new TemplateError(`${helper} needs a dict`);
  const unknown = entries.find(([key]) => !keys.some((known) => known === key))?.[0];
  if (unknown !== undefined) {
    const meant = nearest(unknown, keys);
    throw new TemplateError(`${helper} has no key "${unknown}"${meant ? ` (did you mean ${meant}?)` : ""}`);
  }
  const missing = required.find((key) => !entries.some(([given]) => given === key));
  if (missing) throw new TemplateError(`${helper} needs the key "${missing}"`);
  return Object.fromEntries(entries) as Partial<Record<K, unknown>>;
}

export function matching(value: unknown, pattern: RegExp, what: string): string {
  const text = textOf(value);
  if (pattern.test(text)) return text;
  throw new UnsafeValue(text, `is not ${what}`, piecesOf(value).find(({ subject }) => subject)?.subject);
}

export function portOf(value: unknown): number {
  const port = numberOf(matching(value, /^\d{1,5}$/, "a port"));
  if (port < 1 || port > 65_535) throw new UnsafeValue(String(port), "is not a port");
  return port;
}

/** A port's number or name. */
export function portOrName(value: unknown): number | string {
  return /^\d+$/.test(textOf(value)) ? portOf(value) : matching(value, /^[a-z0-9-]{1,63}$/, "a port's name");
}

/** A list, or one value in place of a list of one. */
export function manyOf(value: unknown): unknown[] {
  const inner = plain(value) ?? [];
  return Array.isArray(inner) ? inner : [value];
}
