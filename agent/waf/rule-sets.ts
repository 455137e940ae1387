import { errorText, oneLine } from "../../shared/base/findings.ts";
import { LARGEST_ID } from "../../shared/base/modsecurity/rule.ts";
import { CORE_RULES, pluginIn, USUAL_ARGUMENTS_LIMIT, vetRules } from "../../shared/base/modsecurity/vet.ts";
import type { Library, Pointer } from "./library.ts";
import type { Plugins } from "./plugins.ts";

/** The worker adds this header if the body was cut short, so that its parse errors are ignored. */
export const PARTIAL_BODY_HEADER = "x-hawser-partial-body";
/** And this one in place of a body that the library cannot afford to read. */
export const SWOLLEN_BODY_HEADER = "x-hawser-swollen-body";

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

/**
 * The library stops reading at the limit, so a request that reaches it must be refused: its rest would pass unseen.
 * Unlike the recommended rule 200007, these have ids that no snippet can remove. Phase 2 may not run without a body.
 */
function limitsOf(argumentsLimit = USUAL_ARGUMENTS_LIMIT): string[] {
  const refusal = "t:none,log,deny,status:400,msg:'The arguments reach SecArgumentsLimit'";
  return [
    `SecArgumentsLimit ${argumentsLimit}`,
    "SecRequestBodyJsonDepthLimit 512",
    ...[1, 2].map(
      (phase) => `SecRule &ARGS "@ge ${argumentsLimit}" "id:${LARGEST_ID + phase},phase:${phase},${refusal}"`,
    ),
    `SecRule &REQUEST_HEADERS:${SWOLLEN_BODY_HEADER} "@ge 1" "id:${LARGEST_ID + 3},phase:2,t:none,log,deny,status:400,msg:'The JSON keys are too long'"`,
  ];
}

/** Text, a file, or rules that are already compiled. */
type Piece = string | { path: string } | Pointer;

interface LoadedRules {
  rules: Pointer;
  users: number;
  /** It is freed when its last user is done. */
  isRetired?: true;
}

/** The rules, or why the library or the allowlist refused them. */
export type RuleSet = LoadedRules | { fault: string };

/**
 * Compiles each Ingress's rules once, for all workers. The library's parser is not thread-safe, so only the main
 * thread uses it. The Core Rule Set is parsed once and shared, which makes a further set small and quick to build.
 */
export class RuleSets {
  readonly #sets = new Map<string, RuleSet>();
  readonly #coreRules: Pointer;
  /** The sets that include a plugin, to the version of the folder that they were built from. */
  readonly #pluginVersions = new Map<string, string>();

  constructor(
    readonly library: Library,
    coreRuleFiles: readonly string[],
    readonly plugins: Plugins,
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
      const { engine, bodyAccess, argumentsLimit, lines, ids } = vetRules(source, LONGEST_RULES);
      const start = [`SecRuleEngine ${engine}`, `SecRequestBodyAccess ${bodyAccess}`, ...limitsOf(argumentsLimit)];
      for (const [ruleId, rule] of BODY_RULES) if (!ids.includes(ruleId)) start.push(rule);
      if (lines.some(pluginIn)) this.#pluginVersions.set(id, this.plugins.version());
      set = { rules: this.#build(this.#piecesOf([...start, ...lines])), users: 0 };
    } catch (error) {
      set = { fault: oneLine(errorText(error)) };
    }
    this.#sets.set(id, set);
    return set;
  }

  /** Forgets the sets whose plugins have changed, so that their next request builds them anew. */
  refresh(): void {
    const version = this.#pluginVersions.size > 0 && this.plugins.version();
    for (const [id, built] of this.#pluginVersions) if (built !== version) this.#retire(id);
  }

  /** Ends a use of the set. */
  release(set: LoadedRules): void {
    set.users -= 1;
    if (set.isRetired && set.users === 0) this.library.freeRules(set.rules);
  }

  #retire(id: string): void {
    const set = this.#sets.get(id);
    this.#sets.delete(id);
    this.#pluginVersions.delete(id);
    if (!set || "fault" in set) return;
    set.isRetired = true;
    if (set.users === 0) this.library.freeRules(set.rules);
  }

  /** A file is read once, also where two patterns name it, since its ids may not repeat. */
  #piecesOf(lines: readonly string[]): Piece[] {
    const [pieces, read] = [[] as Piece[], new Set<string>()];
    for (const line of lines) {
      const [plugin, last] = [pluginIn(line), pieces.at(-1)];
      if (line === CORE_RULES) pieces.push(this.#coreRules);
      else if (plugin) {
        const paths = this.plugins.pathsOf(plugin).filter((path) => !read.has(path) && read.add(path));
        pieces.push(...paths.map((path) => ({ path })));
      } else if (typeof last === "string") pieces[pieces.length - 1] = `${last}\n${line}`;
      else pieces.push(line);
    }
    return pieces;
  }

  #build(pieces: readonly Piece[]): Pointer {
    const { library } = this;
    const rules = library.createRules();
    for (const piece of pieces) {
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
    const [oldest] = this.#sets.keys();
    if (oldest !== undefined && this.#sets.size >= MOST_RULE_SETS) this.#retire(oldest);
  }
}
