import { type Declaration, LISTED, noteOf, statusOf } from "../../shared/annotations/catalog.ts";
import { NO_TERMS, type Offer, type Terms } from "../../shared/app/offer/schema.ts";

export const CUSTOM_DIALECT = "custom";

/** One annotation. The terms are there only where a namespace was asked about. */
export interface Entry extends Partial<Terms> {
  key: string;
  dialect: string;
  status: string;
  note: string;
  on: readonly string[];
  /** A custom annotation's. */
  type?: string;
  values?: string;
  message?: string;
  /** What the text alone shows or searches. */
  more: { topic: string; closes?: "route" | "host" | false; configMapDefault?: string; reloads?: string };
}

function builtIn({ annotation, feature, key, aliasOf }: Declaration): Entry {
  return {
    key: annotation,
    dialect: feature.dialect.name,
    status: statusOf(key),
    note: aliasOf ? `Another name for ${aliasOf}. ${noteOf(key)}` : noteOf(key),
    on: feature.on,
    values: key.noEffect ? undefined : key.parser.accepts,
    more: {
      topic: feature.title,
      closes: key.guard,
      configMapDefault: key.configMapDefault,
      reloads: key.noEffect ? undefined : (key.reloads ?? "no"),
    },
  };
}

function custom({ key, description, isGuard, ...rest }: Offer["custom"][number]): Entry {
  const more = { topic: "custom annotations", closes: isGuard && ("route" as const), reloads: "yes" };
  return { key, dialect: CUSTOM_DIALECT, status: "supported", note: description, ...rest, more };
}

/** The admin's own come first, since no manual lists them. */
export function entriesOf(offer?: Offer): Entry[] {
  const known = LISTED.map(builtIn);
  if (!offer) return known;
  return [...offer.custom.map(custom), ...known].map((entry) => ({
    ...entry,
    ...(offer.terms[entry.key] ?? NO_TERMS),
  }));
}
