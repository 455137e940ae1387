import type { Dialect, TranslationContext } from "../declare.ts";

export const nginx: Dialect = { name: "nginx", prefix: "nginx.ingress.kubernetes.io/", original: "ingress-nginx" };

/** Charts turn a feature off by leaving its main annotation empty, and keep the others. */
export function isLeftEmpty(context: Pick<TranslationContext, "object">, name: string): boolean {
  return context.object.metadata.annotations?.[nginx.prefix + name]?.trim() === "";
}
