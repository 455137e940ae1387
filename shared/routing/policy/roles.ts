export type GuardKind = "address" | "authentication" | "limit" | "inspection" | "other";

/** Under `satisfyAny`, passing one guard of these kinds is enough. */
export const ACCESS_CHECKS: readonly GuardKind[] = ["address", "authentication"];

interface Traits<V> {
  /** Never set: it carries the type. */
  value?: V;
  /** It is about the way to the pods, so a canary can have a value of its own. */
  isForBackend?: true;
  /** A later policy replaces only the parts that it names. Otherwise lists add up, and the last value wins. */
  mergesByParts?: true;
  /** It is an array that holds one value, such as a text, and no list that adds up. */
  isOneValue?: true;
  /** Its parts are fields of the policy again, for another place. */
  holdsFields?: true;
  /** What holds where an annotation meets another dialect's default. Left out, the annotation's value alone. */
  overDefault?(written: V, usual: V): V | undefined;
  /** The header that it sets, or that each of its parts does. */
  header?: { in: "request" | "response"; name: string | { [Part in keyof V]?: string } };
}

interface GuardTraits<V> {
  /** It stops only some of what a stranger sends. */
  isPartial?: true;
  /** The part of the value that decides who passes, or undefined where all do. Left out, the whole value. */
  decides?(value: V): unknown;
}

export type GuardField<V = unknown> = Traits<V> & GuardTraits<V> & { role: "guard"; kind: GuardKind; words: string };
type LiftField<V> = Traits<V> & {
  role: "lift";
  kinds: readonly GuardKind[];
  applies?(value: V, others: object): boolean;
};
export type Field<V = unknown> = (Traits<V> & { role: "plain" }) | GuardField<V> | LiftField<V>;

/** A field that can keep a request from a route. */
export function guard<V>(kind: GuardKind, words: string, traits?: Traits<V> & GuardTraits<V>): GuardField<V> {
  return { role: "guard", kind, words, ...traits };
}

/** A field that can take a request round guards of these kinds: whenever it is true, or where `applies` says. */
export function lift<V>(kinds: readonly GuardKind[], applies?: LiftField<V>["applies"]): LiftField<V> {
  return { role: "lift", kinds, applies };
}

/** A field that has no say in who passes. */
export function plain<V>(traits?: Traits<V>): Traits<V> & { role: "plain" } {
  return { role: "plain", ...traits };
}
