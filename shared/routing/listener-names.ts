import { ANY_HOST } from "./model.ts";

/* A Gateway's host names, whose wildcards stand for any number of labels. */

/** The names that cover this one, from itself to ANY_HOST. */
export function namesOver(name: string): string[] {
  const labels = name.split(".");
  const wildcards = labels.map((_, position) => [ANY_HOST, ...labels.slice(position + 1)].join("."));
  return [...new Set([name, ...wildcards])];
}

/** The name for all that both cover, if there is any. */
export function intersection(a: string, b: string): string | undefined {
  return namesOver(a).includes(b) ? a : namesOver(b).includes(a) ? b : undefined;
}
