import { digest } from "../../base/digest.ts";
import type { AnyObject } from "../../base/objects.ts";
import type { Origin } from "../../base/printer.ts";
import type { TemplateError } from "../../base/template/values.ts";
import type { Builder } from "../builders/builder.ts";
import { objectFinding } from "./check.ts";
import { type Attempt, renderIsolating } from "./isolate.ts";
import type { Output } from "./output.ts";
import { adminSourcesOf } from "./sources.ts";

/** HAProxy may refuse several outputs before the agent hears of the first. */
const KEPT_OUTPUTS = 4;

export interface Rendered {
  output: Output;
  origin: Origin;
}

/** A part that begins with "settings" makes the agent go back to the last good settings if HAProxy refuses it. */
export function settingsOrigin(builder: Builder, name: string, content: unknown): Origin {
  return { object: builder.object, part: `settings ${name} ${digest(content)}` };
}

/** What one snippet has given so far, so that a fault never takes away what works. */
export class History {
  #outputs: Rendered[] = [];
  #template: string | undefined;
  #objects: ReadonlyMap<string, AnyObject> | undefined;

  /** The present output, or with a `fault` (an error, or HAProxy's reason) the best that is left. */
  render(
    builder: Builder,
    attempt: Omit<Attempt, "isProven">,
  ): { rendered?: Rendered; fault?: TemplateError | string } {
    const { name, definition } = attempt;
    const inheritedSettings = builder.cluster.inheritedSettings.get();
    const inherited = inheritedSettings.templateSnippets[name];
    const refusalOf = ({ origin }: Rendered): string | undefined => builder.inputs.setAside.get(origin.part);
    const run = (changes: Partial<Attempt>): Rendered | TemplateError | string => {
      const result = renderIsolating({ ...attempt, goodObjects: this.#objects, isProven: true, ...changes });
      if ("fault" in result) return result.fault;
      const { output, objects, culprits } = result;
      for (const { object, fault } of culprits)
        builder.add({ kind: "finding", finding: objectFinding(name, fault, object) });
      const rendered = { output, origin: settingsOrigin(builder, name, output) };
      const refusal = refusalOf(rendered);
      if (refusal === undefined) this.#objects = objects;
      return refusal ?? rendered;
    };

    const result = run({ isProven: [this.#template, inherited?.template].includes(definition.template) });
    if (isRendered(result)) {
      const others = this.#outputs.filter((old) => old.origin.part !== result.origin.part && !refusalOf(old));
      this.#outputs = [result, ...others].slice(0, KEPT_OUTPUTS);
      this.#template = definition.template;
      return { rendered: result };
    }
    const fallbacks = [
      () => this.#outputs.find((old) => refusalOf(old) === undefined),
      () => inherited && run({ definition: inherited, admin: adminSourcesOf(inheritedSettings) }),
      () => run({}),
    ];
    for (const fallback of fallbacks) {
      const rendered = fallback();
      if (isRendered(rendered)) return { rendered, fault: result };
    }
    return { fault: result };
  }
}

function isRendered(result: unknown): result is Rendered {
  return typeof result === "object" && result !== null && "output" in result;
}
