import type { ArgumentKind } from "./arguments.ts";

export type SampleType = "any" | "bool" | "sint" | "addr" | "ipv4" | "ipv6" | "str" | "bin" | "meth";

/** A sample fetch or a converter. */
export interface Keyword {
  parameters: { kind: ArgumentKind; isOptional: boolean }[];
  /** More arguments may follow, which only HAProxy can judge. */
  isOpen: boolean;
  /** It takes its arguments, or none at all. */
  mayBeBare?: boolean;
  gives: SampleType;
  /** HAProxy 3.0 lacks it. */
  isNewer?: boolean;
}

/** The kinds of the arguments, as in `text integer? ...` or `[text count]`; the type of the result; the names of the keywords. */
export type Row = readonly [parameters: string, gives: SampleType, names: string];

export function keywordsOf<T extends object>(rows: readonly Row[], more: T): [string, Keyword & T][] {
  return rows.flatMap(([signature, gives, names]) => {
    const parameters = [...signature.matchAll(/(\w+)(\??)/g)].map(([, kind, mark]) => ({
      kind: kind as ArgumentKind,
      isOptional: mark !== "",
    }));
    const keyword = {
      parameters,
      isOpen: signature.endsWith("..."),
      mayBeBare: signature.startsWith("["),
      gives,
      ...more,
    };
    return names.split(/\s+/).map((name): [string, Keyword & T] => [name, keyword]);
  });
}

const CASTS: Record<Exclude<SampleType, "any" | "str">, readonly SampleType[]> = {
  bool: ["sint", "str", "bin"],
  sint: ["bool", "addr", "str", "bin"],
  addr: ["str", "bin"],
  ipv4: ["sint", "addr", "str", "bin"],
  ipv6: ["addr", "str", "bin"],
  bin: ["str"],
  meth: ["str", "bin"],
};

/** Whether HAProxy gives a value of one type to a converter that takes another. */
export function isCastable(from: SampleType, to: SampleType): boolean {
  return from === to || from === "any" || from === "str" || to === "any" || CASTS[from].includes(to);
}
