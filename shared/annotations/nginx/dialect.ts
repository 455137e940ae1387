import { InvalidValue, type Parser } from "../../base/parser.ts";
import type { Dialect, Reference, TranslationContext } from "../declare.ts";

export const nginx: Dialect = { name: "nginx", prefix: "nginx.ingress.kubernetes.io/", original: "ingress-nginx" };

/** Charts turn a feature off by leaving its main annotation empty, and keep the others. */
export function isLeftEmpty(context: Pick<TranslationContext, "object">, name: string): boolean {
  return context.object.metadata.annotations?.[nginx.prefix + name]?.trim() === "";
}

export function reference(kind: string): Parser<Reference> {
  return {
    accepts: `a ${kind} as name or namespace/name`,
    parse(text) {
      const [, namespace, name] = /^(?:([a-z0-9-]{1,63})\/)?([a-z0-9][a-z0-9.-]{0,252})$/.exec(text) ?? [];
      if (!name) throw new InvalidValue(`not the name of a ${kind}`);
      return namespace ? { namespace, name } : { name };
    },
  };
}
