import type { Directive } from "../../../routing/directives.ts";
import { holds } from "../../explain/samples.ts";
import type { Trace } from "../../explain/trace.ts";
import { explainSubstitution } from "../rewrite/substitutions.ts";

function apply(trace: Trace, directive: Directive): void {
  if (directive.action === "rewrite") explainSubstitution(trace, directive, "directives");
  else if (directive.action !== "respond") {
    const isHeader = "name" in directive && directive.action !== "assign";
    trace.note(trace.rewrites, "request-header", isHeader && `${directive.action} ${directive.name}`, "directives");
  } else if (directive.location)
    trace.redirect(directive.status, trace.location(directive.location, true), trace.sources("directives"));
  else trace.answer(directive.status, "a snippet answers", "directives");
}

/** As `run` in lib/directives.lua, up to the first condition that the request alone does not settle. */
function explainPhase(trace: Trace, phase: Directive["phase"]): void {
  for (const directive of trace.policy.directives ?? []) {
    if (directive.phase !== phase || trace.outcome) continue;
    const isDue = !directive.condition || holds(directive.condition, trace.current);
    const isUnsettled = isDue === undefined || (isDue && phase === "borrowed" && directive.action === "rewrite");
    if (isUnsettled)
      trace.note(trace.unevaluated, "backend-config-snippet", "may refuse, answer or rewrite", "directives");
    if (isUnsettled || (isDue && directive.action === "stop")) return;
    if (isDue) apply(trace, directive);
  }
}

export function explainDirectives(trace: Trace): void {
  explainPhase(trace, "borrowed");
  explainPhase(trace, "request");
}
