import { InvalidValue, NO_NOTES, onOff } from "../../../base/parser.ts";
import type { Policy } from "../../../routing/policy.ts";
import type { Alternate, Block, HeaderChange } from "../../../routing/program.ts";
import type { Text } from "../../../routing/text.ts";
import type { Remark } from "../../declare.ts";
import type { SnippetDifference } from "./differences.ts";
import type { Directive } from "./syntax.ts";

/** What all the snippets of one Ingress, or of the admin, have around them. */
export interface Surroundings {
  /** Where nginx passes a directive over, or finds nothing to serve, so does hawser. */
  followsNginx: boolean;
  isAdmins: boolean;
  /** Whether the annotation says that one passed access check is enough. */
  satisfiesAny?(): boolean;
  /** What the pods speak, as the start of the directives that nginx has for it. Left out, it is not known. */
  module?: "proxy" | "grpc" | "fastcgi";
  /** The directives of all these snippets, at any depth. */
  directives: readonly Directive[];
  /** The variables that these snippets set, in lower case. */
  locals: ReadonlySet<string>;
  /** Whether a variable is defined anywhere. */
  defines(name: string): boolean;
  /** The Ingress's own paths and backends. The admin's snippets have none. */
  routes(): { path: string; target: Alternate["target"] }[];
  clusterDomain: string;
}

/** Where a directive stands, and what it may add to. */
export interface Scope extends Surroundings {
  directive: Directive;
  block: Block;
  /** For directives that have an annotation's meaning, and so hold for the whole Ingress. */
  policy: Policy;
  /** The request headers that hold only in a location which passes requests on and sets none itself. */
  inheritedHeaders: HeaderChange[];
  /** The block of nginx's configuration that the snippet is put into. */
  level: "http" | "server" | "location";
  /** The block directives around it, the innermost first. */
  parents: readonly Directive[];
  /** Text with variables, on one line. */
  text(source: string): Text;
  /** The same for a body, which may span lines. */
  lines(source: string): Text;
  remark(kind: Remark["kind"], cause: string, remedy?: string): void;
  /** Warns that the directive, or a part of it, does nothing. */
  skip(cause: string, remedy: string): void;
  differs(difference: SnippetDifference): void;
}

/** Throws InvalidValue for arguments that it cannot translate. */
export type Translator = (args: string[], scope: Scope) => void;
/** By directive name. */
export type Translators = Record<string, Translator>;

export function expectArguments(args: string[], least: number, most = least): string[] {
  if (args.length >= least && args.length <= most) return args;
  const remedy = args.length > most ? "Check for a missing semicolon or missing quotes." : undefined;
  throw new InvalidValue(`has too ${args.length > most ? "many" : "few"} arguments`, remedy);
}

export function isOn(args: string[]): boolean {
  return onOff.parse(expectArguments(args, 1)[0] ?? "", NO_NOTES);
}

/** Whether nginx would have the directive inside a location. */
export function isInLocation({ level, parents }: Scope): boolean {
  return level === "location" || parents.some(({ name }) => name === "location");
}

/** The policy of the whole Ingress. A directive inside a block may not change it, and is skipped. */
export function wholePolicy(scope: Scope): Policy {
  const [parent] = scope.parents;
  if (!parent) return scope.policy;
  scope.skip(`cannot be limited to one ${parent.name} block`, "Give those paths an Ingress of their own.");
  return {};
}
