import { digest } from "../../base/digest.ts";
import type { Finding } from "../../base/findings.ts";
import type { Route, RouteRule } from "../../base/gateway-objects.ts";
import { deniedWork } from "../../governance/routes.ts";
import { mergePolicies } from "../../routing/fields.ts";
import type { GuestPath } from "../../routing/guests.ts";
import type { Backend, Rule, ServiceTarget, WeightedBackend } from "../../routing/model.ts";
import type { Policy } from "../../routing/policy.ts";
import { alternatesIn } from "../../routing/program.ts";
import { mergeTraced } from "../../routing/setters.ts";
import { backendAt, backendName, type Compilation, tlsTo } from "./backends.ts";
import { distinct, type Fault, type Field, isFault } from "./faults.ts";
import { backendPartOf, traced } from "./filters/fields.ts";
import type { Filtered } from "./filters/filtered.ts";
import { filtersOf } from "./filters/filters.ts";
import { timingOf } from "./filters/timing.ts";
import { type Match, matchOf } from "./matches.ts";

/** What a route's rules come to, in the order in which they are written. */
export interface Compiled {
  paths: GuestPath[];
  faults: Fault[];
  findings: Finding[];
}

/** One of a rule's backends, with what is done to the requests that go there. */
interface Side {
  weight: number;
  /** Of the filters, timeouts and retries. */
  own: Policy;
  backend?: Backend;
}

class RuleCompiler {
  readonly compiled: Compiled = { paths: [], faults: [], findings: [] };

  constructor(readonly compilation: Compilation) {}

  add(rule: RouteRule, field: Field): void {
    const matches = rule.matches?.length ? rule.matches : [{}];
    matches.forEach((written, position) => {
      const place = [...field, "matches", position];
      const match = matchOf(written, place);
      if (isFault(match)) this.compiled.faults.push(match);
      else this.compiled.paths.push({ ...match, field: place, rules: this.#rulesOf(rule, field, match) });
    });
  }

  /** A filter cannot be skipped as a denied annotation is, since the requests would go where they were not meant to. */
  #take({ policy, faults }: Filtered, field: Field): Policy {
    const { context, reading } = this.compilation;
    const denials = deniedWork(context.cluster, reading.ingress, policy, field);
    this.compiled.faults.push(...faults);
    this.compiled.findings.push(...denials);
    return denials.some(({ severity }) => severity === "error") ? { closed: true } : policy;
  }

  #filtered(
    { filters = [], backendRefs = [] }: Pick<RouteRule, "filters" | "backendRefs">,
    field: Field,
    match: Match,
  ): Policy {
    if (filters.length === 0) return {};
    const place = [...field, "filters"];
    const [{ kind }, hasBackends] = [this.compilation.ref, backendRefs.length > 0];
    const context = { kind, match, hasBackends, backendAt: backendAt.bind(undefined, this.compilation) };
    return this.#take(filtersOf(filters, place, context), place);
  }

  #backend(target: ServiceTarget, own: Policy, base = this.compilation.reading.policy): Backend {
    const { ref: owner, defaults } = this.compilation;
    const policy = Object.keys(own).length > 0 ? mergePolicies([base, own]) : base;
    return { name: backendName(owner, target, own), owner, target, policy, defaults };
  }

  #sidesOf(rule: RouteRule, field: Field, match: Match, common: Policy): Side[] {
    const sides = (rule.backendRefs ?? []).map((reference, position): Side => {
      const [place, { weight = 1 }] = [[...field, "backendRefs", position], reference];
      const own = this.#filtered(reference, place, match);
      const found = backendAt(this.compilation, reference, place);
      const asked = backendPartOf(mergePolicies([common, own]));
      if (!isFault(found))
        return { weight, own, backend: this.#backend(found.target, mergePolicies([asked, found.policy])) };
      this.compiled.faults.push(found);
      return { weight, own };
    });
    return sides.filter(({ weight }) => weight > 0);
  }

  #rule(match: Match, own: Policy, backends: WeightedBackend[], share = ""): Rule {
    const { ref: owner, reading } = this.compilation;
    // A gRPC client takes 503 for UNAVAILABLE.
    const failure: Policy = { fixedStatus: owner.kind === "GRPCRoute" ? 503 : 500 };
    const extra = backends.length > 0 ? own : { ...own, ...failure };
    const { policy, setBy } = Object.keys(extra).length > 0 ? mergeTraced([reading, traced(extra)]) : reading;
    const { fallbackService, timeouts, program, host, protocol: usual = "http" } = policy;
    return {
      ...match,
      owner,
      id: [owner.kind, match.match, match.conditions ? digest(match.conditions) : "", share].join(" "),
      policy,
      setBy,
      backends: policy.fixedStatus ? [] : backends,
      fallback:
        fallbackService &&
        this.#backend(fallbackService, tlsTo(this.compilation, fallbackService, "http") ?? { protocol: "http" }, {
          timeouts,
        }),
      alternates: alternatesIn([host?.program, program], owner.namespace, (target, protocol) =>
        this.#backend(
          target,
          tlsTo(this.compilation, target, protocol ?? policy.protocol) ??
            (protocol && protocol !== usual ? { protocol } : {}),
        ),
      ),
    };
  }

  /** Where the backends differ in more than their pods, each gets a rule of its own, which takes its share by chance. */
  #rulesOf(rule: RouteRule, field: Field, match: Match): Rule[] {
    const timing = this.#take(timingOf(rule, field), field);
    const common = mergePolicies([this.#filtered(rule, field, match), timing]);
    const sides = this.#sidesOf(rule, field, match, common);
    const weighted = ({ backend, weight }: Side): WeightedBackend[] => (backend ? [{ ...backend, weight }] : []);
    const isAlike = sides.every(({ own, backend }) => backend && Object.keys(own).length === 0);
    if (isAlike) return [this.#rule(match, common, sides.flatMap(weighted))];
    return sides.map((side, position) => {
      const total = sides.slice(position).reduce((sum, { weight }) => sum + weight, 0);
      const one = this.#rule(
        match,
        mergePolicies([common, side.own]),
        weighted(side),
        position > 0 ? `${position}` : "",
      );
      const chance = { weight: side.weight, total };
      return total === side.weight ? one : { ...one, conditions: { ...one.conditions, chance } };
    });
  }
}

export function compileRules(compilation: Compilation, { kind, spec }: Route): Compiled {
  const compiler = new RuleCompiler(compilation);
  const rules = spec?.rules ?? (kind === "HTTPRoute" ? [{}] : []);
  for (const [position, rule] of rules.entries()) compiler.add(rule, ["spec", "rules", position]);
  const { paths, faults, findings } = compiler.compiled;
  return { paths, faults: distinct(faults, ({ cause }) => cause), findings: distinct(findings, (one) => one.message) };
}
