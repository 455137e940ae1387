// `hawser migrate` on objects, without a process.
import { parse } from "yaml";
import { preview } from "../../cli/migrate/migrate.ts";
import { useScratch } from "./scratch.js";

/** For the enclosing file. Each function takes objects, in lists or not, and the command's options. */
export function useAudits() {
  const { write } = useScratch();
  const run = (objects, options) => preview([write("input.yaml", objects.flat())], { format: "json", ...options });
  const audit = async (objects, options) => {
    const { text, isBlocked } = await run(objects, options);
    return { ...JSON.parse(text), isBlocked };
  };
  const printed = async (objects, options) => (await run(objects, { printValues: true, ...options })).text;
  return { run, audit, printed, valuesOf: async (...args) => parse(await printed(...args)) };
}

export const notesOf = (report, name, kind = "Ingress") =>
  report.objects
    .filter((one) => one.kind === kind && one.name === name)
    .flatMap(({ annotations, notes }) => [...annotations.flatMap((entry) => entry.notes), ...notes])
    .map(({ verdict, code }) => `${verdict} ${code}`);

export const classesOf = ({ releases }) => Object.fromEntries(releases.map(({ name, classes }) => [name, classes]));
export const without = (objects, ...kinds) => objects.flat().filter(({ kind }) => !kinds.includes(kind));
