import { quote } from "../../base/findings.ts";
import { nearest } from "../../base/nearest.ts";
import type { ServiceContext } from "../declare.ts";
import { aws } from "./dialect.ts";

export function deprecated<F extends string>(context: ServiceContext<F>, field: F, remedy: string): void {
  context.report("warning", "DeprecatedAnnotation", field, { cause: "is deprecated", remedy });
}

/** `loser` names the part of the field that counts for nothing, where that is not all of it. */
export function overridden<F extends string>(
  context: ServiceContext<F>,
  field: F,
  winner: string,
  loser?: string,
): void {
  const cause = `${loser ? `${loser} ` : ""}is overridden by ${aws.prefix}${winner}`;
  context.noEffect(field, cause, "Keep one of the two.");
}

export function unknownAttributes<F extends string>(
  context: ServiceContext<F>,
  field: F,
  unknown: readonly string[],
  known: readonly string[],
): void {
  for (const name of unknown) {
    const meant = nearest(name, known);
    context.report("warning", "UnknownAttribute", field, {
      cause: `hawser does not know the attribute ${quote(name)}, and so does not check or apply it`,
      remedy: meant && `Did you mean ${meant}?`,
    });
  }
}
