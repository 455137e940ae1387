import { cfg } from "../../../base/printer.ts";
import type { PathMatch } from "../../../routing/model.ts";
import type { Text } from "../../../routing/text.ts";
import { type Condition, type ProxyRule, when } from "../../proxy-rules.ts";
import { simplePatternOf } from "../routing/simple-patterns.ts";

/* The usual rewrite puts one text in the place of another at the start of the path, which needs no script. */

/** What the route carries: `start` takes the place of `cut` bytes, and with `trim` of a slash after them too. */
type SimpleRewrite = [cut: number, start: string, slash: "keep" | "trim"];

const SLASHES = new Map<string, SimpleRewrite[2]>([
  ["rest", "keep"],
  ["slash,after-slash", "keep"],
  ["after-slash", "trim"],
]);

/** It needs no escapes, and makes no `..` with what follows. */
const PLAIN_START = /^(?!.*\.(\.|$))[\w/~.-]{0,255}$/;
/** A path that the script would escape or refuse. */
const ODD_PATH = String.raw`[^\w/~.,:;=@+!$&'()*-]|\.\.`;

export function simpleRewriteOf(rule: PathMatch, target: Text): SimpleRewrite | undefined {
  const pattern = simplePatternOf(rule);
  const [start = "", ...variables] = typeof target[0] === "string" ? target : ["", ...target];
  if (!pattern || typeof start !== "string" || !PLAIN_START.test(start)) return undefined;
  const captures = variables.map((part) =>
    typeof part === "object" && "name" in part && part.value === "capture"
      ? (pattern.groups[Number(part.name) - 1] ?? "other")
      : "other",
  );
  const slash = SLASHES.get(captures.filter((one) => one !== "nothing").join());
  return slash && [pattern.text.length, start.replace(/^\/?/, "/"), start ? slash : "trim"];
}

export const IS_REWRITTEN = cfg`{ var(txn.rewritten_path) -m found }`;

/** Leaves to the script each path that is not in its normal form. */
export function simpleRewriteRules(isDue: Condition): ProxyRule[] {
  const isCut = when("route_rewrite").and`{ var(req.cut) -m found }`;
  const rewritten = cfg`set-var-fmt(txn.rewritten_path) %[var(txn.match),field(5,|)]%[path,bytes(req.cut)`;
  return [
    ...isDue.and`{ var(txn.match) -m end |keep |trim } { path,strcmp(txn.path) eq 0 } !{ path -m reg ${ODD_PATH} }`
      .request`set-var(req.cut) var(txn.match),field(4,|)`,
    ...isCut.and`{ var(txn.match) -m end |keep }`.request`${rewritten}]`,
    ...isCut.and`{ var(txn.match) -m end |trim }`.request`${rewritten},ltrim(/)]`,
    ...isCut.request`set-path %[var(txn.rewritten_path)]`,
  ];
}
