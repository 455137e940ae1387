import type { Expression } from "./expressions.ts";
import type { Node, Template } from "./parse.ts";

export interface FieldRead {
  name: string;
  line: number;
}

function rootFields(expression: Expression, dotIsRoot: boolean): string[] {
  if (expression.kind === "call") return expression.operands.flatMap((operand) => rootFields(operand, dotIsRoot));
  if (expression.kind !== "field") return [];
  const { of, name } = expression;
  const isOfRoot = of.kind === "dot" ? dotIsRoot : of.kind === "variable" && of.name === "$";
  return isOfRoot ? [name] : rootFields(of, dotIsRoot);
}

function readsIn(nodes: readonly Node[], dotIsRoot: boolean): FieldRead[] {
  return nodes.flatMap((node) => {
    if (!("line" in node) || !node.pipeline) return [];
    const own = rootFields(node.pipeline.value, dotIsRoot).map((name) => ({ name, line: node.line }));
    if (!("body" in node)) return own;
    return [...own, ...readsIn(node.body, dotIsRoot && node.kind === "if"), ...readsIn(node.otherwise, dotIsRoot)];
  });
}

/** The fields that a template reads from the value that it is given, in any branch. */
export function fieldsRead({ nodes }: Template): FieldRead[] {
  return readsIn(nodes, true);
}

function outline(nodes: readonly Node[]): string {
  return nodes
    .map((node) => {
      if (node.kind === "text") return node.text;
      return "body" in node ? outline([...node.body, ...node.otherwise]) : "…";
    })
    .join("");
}

/** The template's lines with all branches taken, and an ellipsis for each value. */
export function literalLines({ nodes }: Template): string[] {
  return outline(nodes).split("\n");
}
