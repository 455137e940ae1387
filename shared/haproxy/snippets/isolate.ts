import { describeObject } from "../../base/findings.ts";
import { type AnyObject, type ObjectRef, refOf } from "../../base/objects.ts";
import { UnsafeValue } from "../../base/template/directives.ts";
import { Rejection, TemplateError } from "../../base/template/values.ts";
import { BadLine } from "./map-lines.ts";
import type { Output } from "./output.ts";
import { type BackendContext, Rendering, SNIPPET_STEPS } from "./render.ts";
import type { AdminSources, ClusterSources, Definition } from "./sources.ts";

export interface Attempt {
  name: string;
  definition: Definition;
  admin: AdminSources;
  cluster: ClusterSources;
  context?: BackendContext;
  /** The objects of the last rendering that went through. */
  goodObjects?: ReadonlyMap<string, AnyObject>;
  /** The template has worked before, so any fault inside an object's turn is taken for that object's. */
  isProven: boolean;
}

export type Result =
  | { output: Output; objects: Map<string, AnyObject>; culprits: { object: ObjectRef; fault: TemplateError }[] }
  | { fault: TemplateError };

/** Findings become Events, which more people can read than Secrets. */
function withoutSecrets(fault: TemplateError, objects: ReadonlyMap<string, AnyObject>): TemplateError {
  if (![...objects.values()].some(({ kind }) => kind === "Secret")) return fault;
  if (fault instanceof UnsafeValue || fault instanceof BadLine) fault.message = `a value ${fault.fault}`;
  return fault;
}

/** Renders, and keeps a fault with its object: that is replaced by its last good version, or else left out. */
export function renderIsolating(attempt: Attempt): Result {
  const { name, definition, admin, cluster, context, goodObjects, isProven } = attempt;
  const substitutes = new Map<string, AnyObject | undefined>();
  const culprits: { object: ObjectRef; fault: TemplateError }[] = [];
  const usable = (object: AnyObject | undefined): AnyObject | undefined => {
    const subject = object && substitutes.size > 0 ? describeObject(refOf(object)) : "";
    return substitutes.has(subject) ? substitutes.get(subject) : object;
  };
  const sources: ClusterSources = {
    list: (kind) => cluster.list(kind).flatMap((object) => usable(object) ?? []),
    get: (kind, key) => usable(cluster.get(kind, key)),
    endpoints: cluster.endpoints,
    addresses: cluster.addresses,
  };
  for (let steps = SNIPPET_STEPS; ; ) {
    const rendering = new Rendering(admin, sources, steps, context);
    const { objects } = rendering;
    try {
      return { output: rendering.render(name, definition), objects, culprits };
    } catch (error) {
      if (!(error instanceof TemplateError)) throw error;
      const fault = withoutSecrets(error, objects);
      const { subject = "" } = fault;
      const object = objects.get(subject);
      steps = rendering.stepsLeft - objects.size;
      if (!object || context || steps <= 0 || !(isProven || fault instanceof Rejection)) return { fault };
      if (!substitutes.has(subject)) culprits.push({ object: refOf(object), fault });
      substitutes.set(subject, substitutes.has(subject) ? undefined : goodObjects?.get(subject));
    }
  }
}
