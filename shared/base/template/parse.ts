import { type Names, type Pipeline, readPipeline } from "./expressions.ts";
import { type Chunk, lex, type Token, unquote } from "./lexer.ts";
import { TemplateError } from "./values.ts";

export type Node =
  | { kind: "text"; text: string }
  | { kind: "break" | "continue" }
  | { kind: "action"; pipeline: Pipeline; line: number }
  | { kind: "template"; name: string; pipeline?: Pipeline; line: number }
  | { kind: "if" | "with" | "range"; pipeline: Pipeline; body: Node[]; otherwise: Node[]; line: number };

export interface Template {
  nodes: Node[];
  /** What `define` and `block` named. */
  definitions: ReadonlyMap<string, Node[]>;
}

const LONGEST_SOURCE = 1_048_576;
/** Each `else if` is one level more. */
const DEEPEST_NESTING = 200;

class Parser {
  readonly definitions = new Map<string, Node[]>();
  readonly calls: { name: string; line: number }[] = [];
  line = 1;
  #position = 0;
  #depth = 0;

  constructor(readonly chunks: readonly Chunk[]) {}

  /** Reads up to an `else` or `end`, which it returns, or to the end of the text. */
  list(outer: Names, isInLoop: boolean): { nodes: Node[]; closer?: Token[] } {
    const names = { ...outer, variables: [...outer.variables] };
    const nodes: Node[] = [];
    for (let chunk = this.chunks[this.#position++]; chunk; chunk = this.chunks[this.#position++]) {
      if ("text" in chunk) {
        if (chunk.text) nodes.push({ kind: "text", text: chunk.text });
        continue;
      }
      this.line = chunk.line;
      if (["else", "end"].includes(chunk.tokens[0]?.text ?? "")) return { nodes, closer: chunk.tokens };
      const { tokens } = chunk;
      nodes.push(...this.#nested(() => this.#action(tokens, names, isInLoop)));
    }
    return { nodes };
  }

  #nested<T>(read: () => T): T {
    if (++this.#depth > DEEPEST_NESTING) throw new TemplateError(`actions nest deeper than ${DEEPEST_NESTING} levels`);
    const result = read();
    this.#depth -= 1;
    return result;
  }

  #action(tokens: Token[], names: Names, isInLoop: boolean): Node[] {
    const { line } = this;
    const [kind, rest] = [tokens[0]?.text, tokens.slice(1)];
    if (kind === "if" || kind === "with" || kind === "range") return [this.#branch(kind, rest, names, isInLoop)];
    if (kind === "break" || kind === "continue") {
      if (!isInLoop || rest.length > 0) throw new TemplateError(`${kind} stands alone, inside a range`);
      return [{ kind }];
    }
    if (kind !== "define" && kind !== "block" && kind !== "template") {
      return [{ kind: "action", pipeline: readPipeline(tokens, names), line }];
    }
    if (rest[0]?.kind !== "string") throw new TemplateError(`${kind} needs a name in quotes`);
    const name = unquote(rest[0].text);
    const pipeline = rest.length > 1 ? readPipeline(rest.slice(1), names) : undefined;
    if (kind !== "template") this.definitions.set(name, this.#ended(kind, line, { ...names, variables: ["$"] }, false));
    this.calls.push({ name, line });
    return kind === "define" ? [] : [{ kind: "template", name, pipeline, line }];
  }

  #ended(kind: string, line: number, names: Names, isInLoop: boolean): Node[] {
    const { nodes, closer } = this.list(names, isInLoop);
    if (closer?.[0]?.text !== "end" || closer.length > 1) throw new TemplateError(`${kind} has no {{end}}`, line);
    return nodes;
  }

  #branch(kind: "if" | "with" | "range", tokens: Token[], outer: Names, isInLoop: boolean): Node {
    const { line } = this;
    const names = { ...outer, variables: [...outer.variables] };
    const pipeline = readPipeline(tokens, names);
    const { nodes: body, closer = [] } = this.list(names, isInLoop || kind === "range");
    const [word, chained] = closer.map(({ text }) => text);
    let otherwise: Node[] = [];
    if (word === "else" && (chained === "if" || chained === "with")) {
      otherwise = [this.#nested(() => this.#branch(chained, closer.slice(2), names, isInLoop))];
    } else if (closer.length !== 1) throw new TemplateError(`${kind} has no {{end}}`, line);
    else if (word === "else") otherwise = this.#ended(kind, line, names, isInLoop);
    return { kind, pipeline, body, otherwise, line };
  }
}

/** Go's text/template syntax. Unknown functions, variables and templates are refused here, with their line. */
export function parseTemplate(source: string, functions: readonly string[]): Template {
  if (source.length > LONGEST_SOURCE) throw new TemplateError(`it is longer than ${LONGEST_SOURCE} characters`, 1);
  const parser = new Parser(lex(source));
  try {
    const { nodes, closer } = parser.list({ functions, variables: ["$"] }, false);
    if (closer) throw new TemplateError(`{{${closer[0]?.text}}} closes nothing`);
    const unknown = parser.calls.find(({ name }) => !parser.definitions.has(name));
    if (unknown) throw new TemplateError(`no template is defined as "${unknown.name}"`, unknown.line);
    return { nodes, definitions: parser.definitions };
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    throw new TemplateError(error.message, error.line ?? parser.line);
  }
}
