import { nearest } from "../nearest.ts";
import { type Token, unquote } from "./lexer.ts";
import { TemplateError, trusted } from "./values.ts";

export type Expression =
  | { kind: "constant"; value: unknown }
  | { kind: "dot" }
  | { kind: "variable"; name: string }
  | { kind: "field"; of: Expression; name: string }
  | { kind: "call"; name: string; operands: Expression[] };

/** A pipeline, with each stage folded into the next as its last operand. */
export interface Pipeline {
  value: Expression;
  variables: string[];
  /** `=` rather than `:=`. */
  isAssignment: boolean;
}

export interface Names {
  functions: readonly string[];
  /** Those in scope. A declaration adds to it. */
  variables: string[];
}

const MOST_TOKENS = 1000;
const MOST_VARIABLES = 500;

const CONSTANTS: Record<string, unknown> = { true: true, false: false, nil: null };

class ExpressionReader {
  constructor(
    readonly tokens: Token[],
    readonly names: Names,
  ) {}

  take(symbol: string): boolean {
    return this.tokens[0]?.text === symbol && this.tokens.shift() !== undefined;
  }

  stages(): Expression {
    let value = this.#command();
    while (this.take("|")) value = this.#command(value);
    return value;
  }

  known(name: string): string {
    if (!this.names.variables.includes(name)) throw new TemplateError(`the variable ${name} is not declared`);
    return name;
  }

  #command(piped?: Expression): Expression {
    const isFunction = this.tokens[0]?.kind === "name";
    const head = this.#operand();
    const operands: Expression[] = [];
    while (this.tokens[0] && !["|", ")"].includes(this.tokens[0].text)) operands.push(this.#operand());
    if (piped) operands.push(piped);
    if (isFunction && head.kind === "call") return { ...head, operands };
    if (operands.length > 0) throw new TemplateError("only a function takes arguments");
    return head;
  }

  #operand(): Expression {
    let value = this.#term();
    for (let next = this.tokens[0]; next?.kind === "field" && next.isAttached; next = this.tokens[0]) {
      this.tokens.shift();
      value = { kind: "field", of: value, name: next.text.slice(1) };
    }
    return value;
  }

  #term(): Expression {
    const token = this.tokens.shift();
    if (!token) throw new TemplateError("a value is missing");
    const { kind, text } = token;
    if (kind === "string") return { kind: "constant", value: trusted(unquote(text)) };
    if (kind === "number") return { kind: "constant", value: Number(text) };
    if (kind === "variable") return { kind, name: this.known(text) };
    if (kind === "field") return text === "." ? { kind: "dot" } : { kind, of: { kind: "dot" }, name: text.slice(1) };
    if (Object.hasOwn(CONSTANTS, text)) return { kind: "constant", value: CONSTANTS[text] };
    if (kind === "name") {
      if (this.names.functions.includes(text)) return { kind: "call", name: text, operands: [] };
      const meant = nearest(text, this.names.functions);
      throw new TemplateError(`unknown function ${text}${meant ? ` (did you mean ${meant}?)` : ""}`);
    }
    if (text !== "(") throw new TemplateError(`unexpected ${text}`);
    const inner = this.stages();
    if (!this.take(")")) throw new TemplateError("( is not closed");
    return inner;
  }
}

export function readPipeline(tokens: readonly Token[], names: Names): Pipeline {
  if (tokens.length > MOST_TOKENS) throw new TemplateError(`an action has more than ${MOST_TOKENS} words and signs`);
  const sign = tokens.findIndex(({ text }) => text === ":=" || text === "=");
  const targets = tokens.slice(0, Math.max(sign, 0)).map(({ text }) => text);
  if (sign >= 0 && !/^\$\w*( , \$\w*)?$/.test(targets.join(" "))) throw new TemplateError("only a variable can be set");
  const reader = new ExpressionReader(tokens.slice(sign + 1), names);
  const value = reader.stages();
  if (reader.tokens[0]) throw new TemplateError(`unexpected ${reader.tokens[0].text}`);
  const variables = targets.filter((text) => text !== ",");
  const isAssignment = tokens[sign]?.text === "=";
  if (isAssignment) for (const name of variables) reader.known(name);
  else if (names.variables.push(...variables) > MOST_VARIABLES) {
    throw new TemplateError(`more than ${MOST_VARIABLES} variables are in scope`);
  }
  return { value, variables, isAssignment };
}
