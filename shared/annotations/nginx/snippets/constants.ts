// Variables whose values are known before any request comes.
import { InvalidValue } from "../../../base/parser.ts";
import { allOf, type Directive } from "./syntax.ts";

const VARIABLE = /\$(?:\{(\w+)\}|(\w+))/g;
const LONGEST_VALUE = 8000;

function replaceVariables(text: string, values: ReadonlyMap<string, string | undefined>): string {
  return text.replace(VARIABLE, (written, braced?: string, bare?: string) => {
    const value = values.get(`$${braced ?? bare}`.toLowerCase());
    // Letters may follow a closing brace.
    return (braced ? value?.replace(/\$(\w+)$/, "$${$1}") : value) ?? written;
  });
}

/** Undefined for a variable that is set twice, inside an `if`, or from another. */
function constantsIn(directives: readonly Directive[]): Map<string, string | undefined> {
  const conditional = new Set(directives.flatMap(({ name, block = [] }) => (name === "if" ? block : [])));
  const values = new Map<string, string | undefined>();
  for (const one of directives.filter(({ name }) => name === "set")) {
    const [variable, value] = [one.args[0]?.toLowerCase() ?? "", one.args[1]];
    values.set(variable, values.has(variable) || conditional.has(one) || value?.includes("$") ? undefined : value);
  }
  return values;
}

/** The URL with each variable that always has one plain value as that text. People use them to put off DNS. */
export function withConstants(url: string, directives: readonly Directive[], location?: Directive): string {
  if (!url.includes("$")) return url;
  return replaceVariables(url, new Map([...constantsIn(directives), ...constantsIn(allOf(location?.block ?? []))]));
}

/** The directives of a block, with the value of each `set` written out in the others. */
export function withoutAssignments(directives: readonly Directive[]): Directive[] {
  const values = new Map<string, string>();
  const filled = (one: Directive): Directive => ({
    ...one,
    args: one.args.map((arg) => replaceVariables(arg, values)),
    block: one.block?.map(filled),
  });
  const inOrder = directives.map((one) => {
    // These run in their place, and the others after every `set`.
    if (one.name === "if" || one.name === "return") return filled(one);
    if (one.name !== "set") return one;
    const value = replaceVariables(one.args[1] ?? "", values);
    if (value.length > LONGEST_VALUE || (value.match(VARIABLE)?.length ?? 0) > 32)
      throw new InvalidValue(`set on line ${one.line} has too long a value`);
    values.set(one.args[0]?.toLowerCase() ?? "", value);
    return one;
  });
  return inOrder.flatMap((one, at) => (one.name === "set" ? [] : one === directives[at] ? filled(one) : one));
}
