import { quote } from "../findings.ts";
import { InvalidValue, NO_NOTES, oneOf } from "../parser.ts";
import { PLUGIN_FOLDER } from "./paths.ts";
import { actionsOf, LARGEST_ID, operatorOf, rangesOf, refuse, variablesOf } from "./rule.ts";
import { type Statement, statementsOf } from "./statements.ts";
import { IDLE_DIRECTIVE } from "./vocabulary.ts";

/** Stands for the OWASP Core Rule Set, wherever the WAF has it. */
export const CORE_RULES = "Include /etc/nginx/owasp-modsecurity-crs/nginx-modsecurity.conf";
/** One name in the folder of plugins, with one `*` at most. */
const PLUGIN_NAME = /^(?!\.)(?=.{6,128}$)[\w.-]*(\*[\w.-]*)?\.conf$|^\*$/;
/** ModSecurity's recommended configuration. The WAF always has its effect, so an Include of it is dropped. */
export const RECOMMENDED = "/etc/nginx/modsecurity/modsecurity.conf";
const USUAL_LOG = /^(\/dev\/(stdout|stderr|null)|\/var\/log\/[\w/-]+(\.(log|json))?|(\/var)?\/tmp\/?([\w-]+\.log)?)$/;
const LONGEST_SOURCE = 65_536;
/** As in the recommended configuration. The rules' time grows faster than the number of arguments. */
export const USUAL_ARGUMENTS_LIMIT = 1000;

/** ModSecurity text that has passed the allowlist. */
export interface VettedRules {
  engine?: "On" | "Off" | "DetectionOnly";
  bodyAccess?: "On" | "Off";
  limitAction?: "Reject" | "ProcessPartial";
  argumentsLimit?: number;
  /** One directive each, written anew. Vetting them again gives the same. */
  lines: string[];
  ids: number[];
  /** What was left out, or will never run. */
  idle: { line: number; cause: string }[];
}

/** The name or pattern of the plugin that a line includes. */
export function pluginIn(line: string): string | undefined {
  const start = `Include ${PLUGIN_FOLDER}/`;
  return line.startsWith(start) ? line.slice(start.length) : undefined;
}

function take(args: string[], least: number, most = least): string[] {
  if (args.length >= least && args.length <= most) return args;
  throw new InvalidValue("has the wrong number of arguments", "Put each argument that holds a space in double quotes.");
}

function label(text: string, pattern = /^[^"|\\]+$/): string {
  if (!pattern.test(text)) throw new InvalidValue(`${quote(text)} is malformed`);
  return text;
}

/** The library keeps it in an int. */
function countOf(text: string): number | undefined {
  return Math.min(Number(label(text, /^\d+$/)), 2 ** 31 - 1) || undefined;
}

const DECISION = /^(deny|drop|allow|redirect|pass)\b/;

/** libmodsecurity refuses default actions with `t:none`, which is dropped, or without an action such as deny. */
function defaultActionsOf(source: string): string[] {
  const actions = actionsOf(source).filter((action) => action !== "t:none");
  if (actions.some((action) => DECISION.test(action))) return actions;
  throw new InvalidValue("does not say what becomes of the request", "Add pass or deny.");
}

class Vetting {
  readonly rules: VettedRules = { lines: [], ids: [], idle: [] };
  /** The rule before ended in `chain`. */
  isInChain = false;

  read(statement: Statement): void {
    const { rules } = this;
    const { name, args, line } = statement;
    const [directive, first = ""] = [name.toLowerCase(), args[0]];
    if (this.isInChain && directive !== "secrule") throw new InvalidValue("stands where a chained SecRule must");
    if (directive === "secruleengine") rules.engine = oneOf("On", "Off", "DetectionOnly").parse(first, NO_NOTES);
    else if (directive === "secrequestbodyaccess") rules.bodyAccess = oneOf("On", "Off").parse(first, NO_NOTES);
    else if (directive === "secargumentslimit") rules.argumentsLimit = countOf(first);
    else if (directive === "secrequestbodylimitaction") {
      rules.limitAction = oneOf("Reject", "ProcessPartial").parse(first, NO_NOTES);
    } else if (/^sec(auditlog(storagedir)?|debuglog|(tmp|data)dir)$/.test(directive)) {
      if (!USUAL_LOG.test(first)) refuse(`the file ${quote(first)}`);
      if (!first.startsWith("/dev/")) rules.idle.push({ line, cause: `${name}: the WAF logs to standard output` });
    } else if (IDLE_DIRECTIVE.test(name)) rules.idle.push({ line, cause: `${name} is not adjustable` });
    else if (directive === "include") this.#include(first);
    else rules.lines.push(this.#write(statement));
  }

  #include(path: string): void {
    const { lines } = this.rules;
    if (path === RECOMMENDED) return;
    const line = `Include ${path}`;
    if (line !== CORE_RULES && !PLUGIN_NAME.test(pluginIn(line) ?? "")) refuse(`the file ${quote(path)}`);
    if (!lines.includes(line)) lines.push(line);
  }

  #write({ name, args, line }: Statement): string {
    const [first = "", second = "", third = ""] = args;
    switch (name.toLowerCase()) {
      case "secrule":
        take(args, 2, 3);
        return `SecRule ${variablesOf(first)} ${operatorOf(second)} ${this.#ruleActions(third, line)}`;
      case "secaction":
        return `SecAction ${this.#ruleActions(take(args, 1).join(), line)}`;
      case "secdefaultaction":
        return `SecDefaultAction "${defaultActionsOf(take(args, 1).join()).join()}"`;
      case "secmarker":
        return `SecMarker ${label(first, /^[\w.-]+$/)}`;
      case "secruleremovebyid":
        return `SecRuleRemoveById ${rangesOf(args.join(" "), LARGEST_ID).join(" ")}`;
      case "secruleremovebytag":
      case "secruleremovebymsg":
        return `${name} "${label(args.join(" "))}"`;
      case "secruleupdatetargetbyid":
        return `${name} ${label(first, /^\d{1,9}$/)} ${variablesOf(take(args, 2)[1] ?? "")}`;
      case "secruleupdatetargetbytag":
      case "secruleupdatetargetbymsg":
        return `${name} "${label(first)}" ${variablesOf(take(args, 2)[1] ?? "")}`;
      case "secruleupdateactionbyid":
        return `${name} ${label(first, /^\d{1,9}$/)} "${actionsOf(take(args, 2)[1] ?? "").join() || "t:none"}"`;
      default:
        return refuse("this directive");
    }
  }

  #ruleActions(source: string, line: number): string {
    const { ids, idle } = this.rules;
    const actions = actionsOf(source);
    const id = Number(actions.find((action) => action.startsWith("id:"))?.slice(3));
    if (this.isInChain && actions.some((action) => DECISION.test(action))) {
      throw new InvalidValue("only the first rule of a chain may decide", "Move the action there.");
    }
    if (!this.isInChain && !id) throw new InvalidValue("has no id", "Add one, such as id:1001.");
    if (!this.isInChain && ids.includes(id)) throw new InvalidValue(`the id ${id} is used twice`, "Choose another.");
    if (!this.isInChain) ids.push(id);
    if (actions.some((action) => /^phase:([34]|response)$/i.test(action))) {
      idle.push({ line, cause: "responses are not inspected" });
    }
    this.isInChain = actions.includes("chain");
    return `"${actions.join() || "t:none"}"`;
  }
}

/** Reads rules without running them. Throws InvalidValue, with the line, for all that is not known to be harmless. */
export function vetRules(source: string, longest = LONGEST_SOURCE): VettedRules {
  if (source.length > longest) throw new InvalidValue(`is longer than ${longest} characters`, "Shorten it.");
  const vetting = new Vetting();
  for (const statement of statementsOf(source)) {
    try {
      vetting.read(statement);
    } catch (error) {
      if (!(error instanceof InvalidValue)) throw error;
      const { name, line } = statement;
      throw new InvalidValue(`${quote(name)} on line ${line}: ${error.message}`, error.remedy, line);
    }
  }
  if (vetting.isInChain) throw new InvalidValue("the last rule ends in chain", "Add the rule that it leads to.");
  return vetting.rules;
}
