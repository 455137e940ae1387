import type { ASTNode } from "@marcbachmann/cel-js";

function nodesIn(value: unknown): ASTNode[] {
  if (Array.isArray(value)) return value.flatMap(nodesIn);
  return typeof value === "object" && value !== null && "op" in value ? [value as ASTNode] : [];
}

export function childrenOf(node: ASTNode): ASTNode[] {
  return node.op === "value" ? [] : nodesIn(node.args);
}

export function allNodes(node: ASTNode): ASTNode[] {
  return [node, ...childrenOf(node).flatMap(allNodes)];
}

export function conjunctsOf(node: ASTNode): ASTNode[] {
  return node.op === "&&" ? node.args.flatMap(conjunctsOf) : [node];
}

/** A node's range leaves out parentheses at its ends, so those that it needs are put back. */
export function sourceOf(node: ASTNode, source: string): string {
  const text = source.slice(node.start, node.end);
  let [open, unopened] = [0, 0];
  for (const [token] of text.matchAll(/[rR]'[^']*'|[rR]"[^"]*"|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[()]/g)) {
    if (token === "(") open += 1;
    else if (token === ")" && open > 0) open -= 1;
    else if (token === ")") unopened += 1;
  }
  return "(".repeat(unopened) + text.replace(/\s*\n\s*/g, " ") + ")".repeat(open);
}
