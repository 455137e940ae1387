import { InvalidValue } from "../../../base/parser.ts";
import type { Policy } from "../../../routing/policy.ts";
import type { Block } from "../../../routing/program.ts";
import type { Text } from "../../../routing/text.ts";

/** Where a directive stands, and what it may add to. */
export interface Scope {
  block: Block;
  /** For directives that have an annotation's meaning, and so hold for the whole Ingress. */
  policy: Policy;
  /** The block directive around it, if any. */
  within?: "if" | "location";
  /** The variables that the Ingress's snippets set. */
  locals: ReadonlySet<string>;
  text(source: string): Text;
}

/** By directive name. Each throws InvalidValue for arguments that it cannot translate. */
export type Translators = Record<string, (args: string[], scope: Scope) => void>;

export function emptyBlock(): Block {
  return { steps: [], requestHeaders: [], responseHeaders: [], addedHeaders: [], access: [], places: [] };
}

export function expectArguments(args: string[], least: number, most = least): string[] {
  if (args.length >= least && args.length <= most) return args;
  const remedy = args.length > most ? "Check for a missing semicolon or missing quotes." : undefined;
  throw new InvalidValue(`has too ${args.length > most ? "many" : "few"} arguments`, remedy);
}
