import { z } from "zod";
import { InvalidValue, NO_NOTES, type Parser } from "../base/parser.ts";
import { duration, LONGEST_TIMEOUT, size } from "../base/quantities.ts";

/** A setting that is spelt like the annotation value of the same kind. */
export function parsed<T>(parser: Parser<T>): z.ZodType<T, string | number> {
  return z.union([z.string(), z.number()], `expected ${parser.accepts}`).transform((value, context) => {
    try {
      return parser.parse(String(value).trim(), NO_NOTES);
    } catch (error) {
      if (!(error instanceof InvalidValue)) throw error;
      context.addIssue({ code: "custom", message: `${error.message}; expected ${parser.accepts}` });
      return z.NEVER;
    }
  });
}

export const time = parsed(duration("ms")).refine((ms) => ms > 0 && ms <= LONGEST_TIMEOUT, "expected 1ms to 24d");

export const bytes = parsed(size);

export const globs = z.array(z.string().min(1));

export const hostGlobs = z.array(
  z.string().regex(/^!?[a-z0-9*._-]+$/, "expected a lower-case host name, which may hold *"),
);

export const namespacedName = z.string().regex(/^[a-z0-9-]+\/[a-z0-9.-]+$/, "expected namespace/name");

/** A group of settings that may be left out or left empty, and that refuses unknown keys. */
export function section<S extends z.ZodRawShape>(shape: S): z.ZodType<z.output<z.ZodObject<S>>> {
  return z.preprocess((value) => value ?? {}, z.strictObject(shape));
}
