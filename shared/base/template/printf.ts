import { concat, decimal, isTrusted, numberOf, plain, type Spliced, TemplateError, textOf, trusted } from "./values.ts";

/** In double quotes. Data is escaped when the line is printed, and the admin's own text here. */
export function quoted(value: unknown): Spliced {
  const inner = isTrusted(value) ? trusted(textOf(value).replace(/["\\$]/g, "\\$&")) : value;
  return concat([trusted('"'), inner, trusted('"')]);
}

function whole(value: unknown): bigint {
  const inner = plain(value);
  if (typeof inner === "bigint") return inner;
  if (!Number.isInteger(numberOf(inner))) throw new TemplateError(`${textOf(inner)} is not a whole number`);
  return BigInt(numberOf(inner));
}

function convert(verb: string, precision: number | undefined, value: unknown): unknown {
  if (verb === "q") return quoted(value);
  if (verb === "d") return whole(value).toString();
  if (verb === "x") return whole(value).toString(16);
  if (verb === "f") return numberOf(value).toFixed(precision ?? 6);
  if (verb === "g") return decimal(numberOf(value));
  if (!"svt".includes(verb)) throw new TemplateError(`printf does not know %${verb}`);
  return precision === undefined ? value : textOf(value).slice(0, precision);
}

export function printf(format: unknown, ...values: unknown[]): Spliced {
  const literal = (text: string): unknown => (isTrusted(format) ? trusted(text) : text);
  const parts = [...textOf(format).matchAll(/%([-0]?)(\d{0,3})(?:\.(\d{1,2}))?(.?)|[^%]+/gs)].flatMap((match) => {
    const [text, flag, width, precision, verb] = match;
    if (verb === undefined || verb === "%") return [literal(verb ?? text)];
    if (values.length === 0) throw new TemplateError(`printf has no value for ${text}`);
    const value = convert(verb, precision ? Number(precision) : undefined, values.shift());
    const padding = (flag === "0" ? "0" : " ").repeat(Math.max(0, Number(width) - textOf(value).length));
    if (!padding) return [value];
    if (flag === "0") return [textOf(value).replace(/^-?/, (sign) => sign + padding)];
    return flag === "-" ? [value, literal(padding)] : [literal(padding), value];
  });
  if (values.length > 0) throw new TemplateError("printf has more values than verbs");
  return concat(parts);
}
