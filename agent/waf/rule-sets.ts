import { errorText, oneLine } from "../../shared/base/findings.ts";
import { CORE_RULES, vetRules } from "../../shared/base/modsecurity/vet.ts";
import type { Library, Pointer } from "./library.ts";

/** The worker adds this header if the body was cut short, so that its parse errors are ignored. */
export const PARTIAL_BODY_HEADER = "x-hawser-partial-body";

const MOST_RULE_SETS = 1024;
/** The limit for an Ingress's rules and the admin's together, as `vetRules` has rewritten them. */
const LONGEST_RULES = 2 ** 20;

const readAs = (type: string, processor: string, id: number): string =>
  `SecRule REQUEST_HEADERS:Content-Type "@rx ^${type}" "id:${id},phase:1,t:none,t:lowercase,pass,nolog,ctl:requestBodyProcessor=${processor}"`;

const refuseIf = (fault: string, message: string, id: number): string =>
  `SecRule ${fault} "!@eq 0" "id:${id},phase:2,t:none,log,deny,status:400,msg:'${message}',chain"
   SecRule &REQUEST_HEADERS:${PARTIAL_BODY_HEADER} "@eq 0" "t:none"`;

/** How bodies are read. The ids are those of ModSecurity's recommended configuration, which snippets refer to. */
const BODY_RULES = new Map([
  [200000, readAs("(?:text/|application/(?:[\\w.-]+\\+)?)xml", "XML", 200000)],
  [200001, readAs("application/(?:[\\w.-]+\\+)?json", "JSON", 200001)],
  [200002, refuseIf("REQBODY_ERROR", "The body cannot be parsed", 200002)],
  [200003, refuseIf("MULTIPART_STRICT_ERROR", "The multipart body is malformed", 200003)],
]);

/** Text, a file, or rules that are already compiled. */
type Piece = string | { path: string } | Pointer;

/** The rules, or why the library or the allowlist refused them. */
export type RuleSet = { rules: Pointer; users: number } | { fault: string };

/**
 * Compiles each Ingress's rules once, for all workers. The library's parser is not thread-safe, so only the main
 * thread uses it. The Core Rule Set is parsed once and shared, which makes a further set small and quick to build.
 */
export class RuleSets {
  readonly #sets = new Map<string, RuleSet>();
  readonly #coreRules: Pointer;

  constructor(
    readonly library: Library,
    coreRuleFiles: readonly string[],
  ) {
    this.#coreRules = this.#build(coreRuleFiles.map((path) => ({ path })));
  }

  /** Marks the set as the most recently used. */
  get(id: string): RuleSet | undefined {
    const set = this.#sets.get(id);
    if (set && this.#sets.delete(id)) this.#sets.set(id, set);
    return set;
  }

  add(id: string, source: string): RuleSet {
    this.#makeRoom();
    let set: RuleSet;
    try {
      const { engine, bodyAccess, lines, ids } = vetRules(source, LONGEST_RULES);
      const start = [`SecRuleEngine ${engine}`, `SecRequestBodyAccess ${bodyAccess}`];
      for (const [ruleId, rule] of BODY_RULES) if (!ids.includes(ruleId)) start.push(rule);
      const at = lines.includes(CORE_RULES) ? lines.indexOf(CORE_RULES) : lines.length;
      const [before, after] = [[...start, ...lines.slice(0, at)].join("\n"), lines.slice(at + 1).join("\n")];
      set = { rules: this.#build(at < lines.length ? [before, this.#coreRules, after] : [before]), users: 0 };
    } catch (error) {
      set = { fault: oneLine(errorText(error)) };
    }
    this.#sets.set(id, set);
    return set;
  }

  #build(pieces: readonly Piece[]): Pointer {
    const { library } = this;
    const rules = library.createRules();
    for (const piece of pieces.filter(Boolean)) {
      const problem: [string | null] = [null];
      if (this.#append(rules, piece, problem) >= 0) continue;
      library.freeRules(rules);
      throw new Error(problem[0] ?? "libmodsecurity refused the rules");
    }
    return rules;
  }

  #append(rules: Pointer, piece: Piece, problem: [string | null]): number {
    if (typeof piece === "bigint") return this.library.mergeRules(rules, piece, problem);
    if (typeof piece === "string") return this.library.addRules(rules, `${piece}\n`, problem);
    return this.library.addRuleFile(rules, piece.path, problem);
  }

  #makeRoom(): void {
    for (const [id, set] of this.#sets) {
      if (this.#sets.size < MOST_RULE_SETS) return;
      if ("rules" in set && set.users > 0) continue;
      if ("rules" in set) this.library.freeRules(set.rules);
      this.#sets.delete(id);
    }
  }
}
