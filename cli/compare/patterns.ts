// What several values have in common, such as the redirects to a sign-in page that each have a state of their own.

/** A field that stays, or the two ends of one that changes. */
type Field = string | { start: string; end: string };

export interface Pattern {
  /** With `*` for what changes. */
  text: string;
  fits(value: string): boolean;
}

function fieldsOf(value: string): string[] {
  return value.split(/([?&#;, '"]+)/);
}

/** It ends with a word, since two random words may begin alike. */
function commonStart(values: readonly string[]): string {
  const [first = ""] = values;
  let length = 0;
  while (length < first.length && values.every((value) => value[length] === first[length])) length += 1;
  while (/[\w+%-]/.test(first[length - 1] ?? "")) length -= 1;
  return first.slice(0, length);
}

function commonField(values: readonly string[]): Field {
  if (new Set(values).size === 1) return values[0] ?? "";
  const backwards = (text: string): string => [...text].reverse().join("");
  const start = commonStart(values);
  return { start, end: backwards(commonStart(values.map((value) => backwards(value.slice(start.length))))) };
}

function fitsField(field: Field, value = ""): boolean {
  return typeof field === "string" ? field === value : value.startsWith(field.start) && value.endsWith(field.end);
}

export function patternOf(values: readonly string[]): Pattern {
  const isAligned = new Set(values.map((value) => fieldsOf(value).length)).size === 1;
  const split = (value: string): string[] => (isAligned ? fieldsOf(value) : [value]);
  const rows = values.map(split);
  const fields = (rows[0] ?? []).map((_, at) => commonField(rows.map((row) => row[at] ?? "")));
  return {
    text: fields.map((field) => (typeof field === "string" ? field : `${field.start}*${field.end}`)).join(""),
    fits(value) {
      const parts = split(value);
      return parts.length === fields.length && fields.every((field, at) => fitsField(field, parts[at]));
    },
  };
}
