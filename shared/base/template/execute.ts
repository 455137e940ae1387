import { errorText } from "../findings.ts";
import type { Expression, Pipeline } from "./expressions.ts";
import type { Functions } from "./functions.ts";
import type { Node, Template } from "./parse.ts";
import { entriesOf, fieldOf, isTrue, type Piece, piecesOf, plain, Spliced, TemplateError } from "./values.ts";
import { CHARACTERS_PER_STEP, weightOf } from "./weight.ts";

const DEEPEST_CALL = 50;
/** Blocks within blocks, through all calls. */
const DEEPEST_WALK = 500;
/** `append` only copies its list, and a loop calls it once for each member. */
const COPIES_PER_STEP = 256;
/** These do not look into the members of a list or a map. Any other function may print them. */
const SHALLOW = /^(and|or|not|empty|default|ternary|required|list|append|has|slice|dict|keys|hasKey)$/;

/** One rendering. Templates that include each other share it. */
export interface Run {
  /** The steps that are left of its cost limit. */
  steps: number;
  /** Names a value that `range` or `with` enters, so that errors inside can be attributed to it. */
  subjectOf?(value: unknown): string | undefined;
}

interface Frame {
  dot: unknown;
  /** Innermost last. */
  variables: { name: string; value: unknown }[];
  depth: number;
  blocks: number;
  subject?: string;
}

type Jump = "break" | "continue" | undefined;

function* iterationsOf(value: unknown): Iterable<[key: unknown, member: unknown]> {
  const inner = plain(value) ?? [];
  if (typeof inner === "number") {
    for (let iteration = 0; iteration < inner; iteration += 1) yield [iteration, iteration];
    return;
  }
  const iterations = Array.isArray(inner) ? inner.entries() : entriesOf(inner);
  if (!iterations) throw new TemplateError("range needs a list, a map or a number");
  yield* iterations;
}

class Execution {
  readonly output: Piece[] = [];
  line = 1;
  subject: string | undefined;

  constructor(
    readonly template: Template,
    readonly functions: Functions,
    readonly run: Run,
  ) {}

  walk(nodes: readonly Node[], outer: Frame): Jump {
    this.#spend(1);
    const frame = { ...outer, blocks: outer.blocks + 1, variables: [...outer.variables] };
    for (const node of nodes) {
      if ("line" in node) this.line = node.line;
      this.subject = frame.subject;
      const jump = this.#node(node, frame);
      if (jump) return jump;
    }
    return undefined;
  }

  #spend(steps: number): void {
    this.run.steps -= steps;
    if (this.run.steps < 0) throw new TemplateError("the template exceeded its cost limit");
  }

  #attribute(pieces: readonly Piece[]): readonly Piece[] {
    const { subject } = this;
    return subject ? pieces.map((piece) => (piece.isData ? { subject, ...piece } : piece)) : pieces;
  }

  #write(pieces: readonly Piece[]): undefined {
    for (const piece of pieces) {
      this.#spend(piece.text.length / CHARACTERS_PER_STEP);
      this.output.push(piece);
    }
  }

  #node(node: Node, frame: Frame): Jump {
    if (node.kind === "text") return this.#write([{ text: node.text, isData: false }]);
    if (!("line" in node)) return node.kind;
    const value = node.pipeline && this.#evaluate(node.pipeline.value, frame);
    if (node.kind === "template") {
      if (frame.depth >= DEEPEST_CALL || frame.blocks >= DEEPEST_WALK)
        throw new TemplateError("templates call each other too deeply");
      const inner = { ...frame, dot: value, variables: [{ name: "$", value }], depth: frame.depth + 1 };
      return this.walk(this.template.definitions.get(node.name) ?? [], inner);
    }
    const { pipeline } = node;
    if (node.kind === "action") {
      return pipeline.variables.length > 0
        ? void this.#bind(pipeline, [value], frame)
        : this.#write(this.#attribute(piecesOf(value)));
    }
    const enter = (dot: unknown, values: unknown[]): Frame => {
      const subject = this.run.subjectOf?.(dot) ?? frame.subject;
      return this.#bind(pipeline, values, { ...frame, dot, subject, variables: [...frame.variables] });
    };
    if (!isTrue(value)) return this.walk(node.otherwise, enter(frame.dot, [value, value]));
    if (node.kind !== "range") return this.walk(node.body, enter(node.kind === "if" ? frame.dot : value, [value]));
    for (const iteration of iterationsOf(value)) {
      if (this.walk(node.body, enter(iteration[1], iteration.slice(-pipeline.variables.length))) === "break") break;
    }
    return undefined;
  }

  #bind({ variables, isAssignment }: Pipeline, values: unknown[], frame: Frame): Frame {
    variables.forEach((name, position) => {
      const declared = isAssignment ? frame.variables.findLast((variable) => variable.name === name) : undefined;
      if (declared) declared.value = values[position];
      else frame.variables.push({ name, value: values[position] });
    });
    return frame;
  }

  #evaluate(expression: Expression, frame: Frame): unknown {
    this.#spend(1);
    switch (expression.kind) {
      case "constant":
        return expression.value;
      case "dot":
        return frame.dot;
      case "variable":
        return frame.variables.findLast(({ name }) => name === expression.name)?.value;
      case "field": {
        const value = fieldOf(this.#evaluate(expression.of, frame), expression.name);
        if (value === undefined) throw new TemplateError(`the key "${expression.name}" is missing`);
        return value;
      }
      default:
        return this.#call(expression.name, expression.operands, frame);
    }
  }

  #call(name: string, operands: readonly Expression[], frame: Frame): unknown {
    const values: unknown[] = [];
    const decidingTruth = { and: false, or: true }[name];
    for (const operand of operands) {
      values.push(this.#evaluate(operand, frame));
      if (decidingTruth !== undefined && isTrue(values.at(-1)) === decidingTruth) break;
    }
    const call = this.functions[name];
    if (!call) throw new TemplateError(`${name} cannot be used here`);
    if (operands.length < call.length) throw new TemplateError(`${name} needs ${call.length} arguments`);
    for (const value of values) this.#payFor(name, value);
    const result = call(...values);
    this.#payFor(name, result);
    return result instanceof Spliced ? new Spliced(this.#attribute(result.pieces)) : result;
  }

  #payFor(name: string, value: unknown): void {
    if (name === "index" || name === "len") return;
    if (typeof value === "string" || value instanceof Spliced) this.#spend(weightOf(value));
    else if (typeof value === "object" && value && !SHALLOW.test(name)) this.#spend(weightOf(value));
    else if (Array.isArray(value)) this.#spend(value.length / (name === "append" ? COPIES_PER_STEP : 1));
  }
}

/** Throws TemplateError, with the line. */
export function execute(template: Template, dot: unknown, functions: Functions, run: Run): Piece[] {
  const execution = new Execution(template, functions, run);
  try {
    execution.walk(template.nodes, { dot, variables: [{ name: "$", value: dot }], depth: 0, blocks: 0 });
    return execution.output;
  } catch (error) {
    const fault = error instanceof TemplateError ? error : new TemplateError(errorText(error));
    fault.line = execution.line;
    fault.subject ??= execution.subject;
    throw fault;
  }
}
