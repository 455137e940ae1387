// This file leans on the shape of cel-js's syntax tree and evaluator, which is why its version is pinned.
import type { ASTNode, Environment } from "@marcbachmann/cel-js";
import { errorText } from "../findings.ts";
import { compilePattern, createEnvironment, duration, REPLACED, REPLACEMENT_SUFFIX } from "./library.ts";
import { CostExceeded, meter, weightOf } from "./meter.ts";
import { allNodes, childrenOf, conjunctsOf, sourceOf } from "./tree.ts";
import { numberOf } from "./values.ts";

export class CelError extends Error {}

interface Verdict {
  passed: boolean;
  /** The first part between `&&` that did not hold. */
  failedPart?: string;
  /** Why there is no answer: a missing key, a wrong type, the cost limit. */
  error?: string;
}

/** Takes a value for each declared variable; see values.ts. Never throws. */
export type Condition = (variables: Readonly<Record<string, unknown>>) => Verdict;

interface Evaluator {
  run(node: ASTNode, context: unknown): unknown;
  tryEval(node: ASTNode, context: unknown): unknown;
}

const ERROR_COST = 200;
const COMPREHENSIONS = new Set(["all", "exists", "exists_one", "map", "filter"]);
const LINEAR_OPERATORS = new Set(["==", "!=", "<", "<=", ">", ">=", "+", "in", "call", "rcall"]);

/** The nodes whose values an operation reads whole, and those of which it reads only a map's keys. */
const readWhole = new WeakSet<ASTNode>();
const searched = new WeakSet<ASTNode>();
const iterated = new WeakSet<ASTNode>();
/** The value of each part between `&&` in the running evaluation. */
let outcomes = new Map<ASTNode, unknown>();

function costOf(node: ASTNode, value: unknown): number {
  if (value instanceof Map && iterated.has(node)) return value.size;
  return readWhole.has(node) && !(value instanceof Map && searched.has(node)) ? weightOf(value) : 0;
}

/** Every node is evaluated through `run`, and `tryEval` is the one place where `||` and macros catch errors. */
function install(evaluator: Evaluator): boolean {
  const run = evaluator.run.bind(evaluator);
  evaluator.run = (node, context) => {
    meter.charge(1);
    const value = run(node, context);
    meter.charge(costOf(node, value));
    if (outcomes.has(node)) outcomes.set(node, value);
    return value;
  };
  evaluator.tryEval = (node, context) => {
    try {
      return evaluator.run(node, context);
    } catch (error) {
      if (error instanceof CostExceeded) throw error;
      meter.charge(ERROR_COST);
      return error;
    }
  };
  return true;
}

const environments = new Map<string, Environment>();

function environmentFor(variables: readonly string[]): Environment {
  const known = environments.get(variables.join());
  if (known) return known;
  const environment = createEnvironment(variables);
  // A function's `this` is the only way to the evaluator.
  environment.registerFunction(`install${REPLACEMENT_SUFFIX}(): bool`, function (this: Evaluator) {
    return Object.hasOwn(this, "run") || install(this);
  });
  environment.evaluate(`install${REPLACEMENT_SUFFIX}()`);
  environments.set(variables.join(), environment);
  return environment;
}

function prepare(node: ASTNode): void {
  const name = node.op === "call" || node.op === "rcall" ? node.args[0] : "";
  const operands = childrenOf(node);
  const last = operands.at(-1);
  if (COMPREHENSIONS.has(name)) iterated.add(operands[0] ?? node);
  else if (LINEAR_OPERATORS.has(node.op) && name !== "has") for (const operand of operands) readWhole.add(operand);
  if (last && (node.op === "in" || name === "size")) searched.add(last);
  if (last?.op === "value" && typeof last.args === "string") {
    if (name === "matches") compilePattern(last.args);
    if (name === "duration") duration(last.args);
  }
  if ((node.op === "call" || node.op === "rcall") && REPLACED.has(name)) node.args[0] = name + REPLACEMENT_SUFFIX;
}

/** In CEL, numbers of different types are equal when their values are. cel-js forgets that in `in`. */
function mendMembership(node: ASTNode & { handle?: (...operands: unknown[]) => unknown }): void {
  const { handle } = node;
  node.handle = (wanted, list, ...rest) => {
    const number = numberOf(wanted);
    if (number === undefined || !Array.isArray(list)) return handle?.(wanted, list, ...rest);
    return list.map(numberOf).some((member) => member !== undefined && member >= number && member <= number);
  };
}

function explain(error: unknown): string {
  return (errorText(error).split("\n")[0] ?? "").replaceAll(REPLACEMENT_SUFFIX, "");
}

/** Compiles and checks a CEL expression over the named variables. Throws CelError. */
export function compileCondition(source: string, variables: readonly string[]): Condition {
  try {
    const program = environmentFor(variables).parse(source);
    const nodes = allNodes(program.ast);
    for (const node of nodes) prepare(node);
    const { error, type } = program.check();
    if (error) throw error;
    if (type !== "bool" && type !== "dyn") throw new Error(`its result has the type ${type}, and must be a bool`);
    for (const node of nodes) if (node.op === "in") mendMembership(node);

    const conjuncts = conjunctsOf(program.ast);
    const failedPart = (wanted: unknown): string => {
      const part = conjuncts.find((node) => outcomes.get(node) === wanted);
      return sourceOf(part ?? program.ast, source);
    };
    return (values) => {
      meter.spent = 0;
      outcomes = new Map(conjuncts.map((node) => [node, undefined]));
      try {
        const result: unknown = program(values);
        if (typeof result !== "boolean") return { passed: false, error: "the result is not a bool" };
        return result ? { passed: true } : { passed: false, failedPart: failedPart(false) };
      } catch (fault) {
        return { passed: false, failedPart: failedPart(undefined), error: explain(fault) };
      }
    };
  } catch (error) {
    throw new CelError(explain(error));
  }
}
