// Reads `http-request`, `http-response` and `http-after-response` lines.
import { changeableHeader } from "../../../base/headers.ts";
import { InvalidValue, integer, matching, NO_NOTES } from "../../../base/parser.ts";
import { checkPcre } from "../../../base/pcre.ts";
import { type Action, type Directive, WHOLE_PATH } from "../../../routing/directives.ts";
import type { Text } from "../../../routing/text.ts";
import { redirectStatus } from "../redirects.ts";
import { readSubstitution } from "../rewrites.ts";
import { type Acls, readTest } from "../syntax/conditions.ts";
import { readFormat, readReplacement } from "../syntax/formats.ts";
import { readSample, type Scope } from "../syntax/samples.ts";

export const UNTRANSLATED = "Use annotations, or ask the admin for a custom annotation or for nginx.snippets: raw.";

/** A rule's words after its action, which the action takes one by one. */
class Words {
  constructor(
    readonly rest: string[],
    readonly scope: Scope,
  ) {}

  get isAtCondition(): boolean {
    return /^(if|unless)$/.test(this.rest[0] ?? "if");
  }

  next(): string {
    const word = this.rest.shift();
    if (word === undefined) throw new InvalidValue("lacks an argument");
    return word;
  }

  name(): string {
    return changeableHeader.parse(this.next(), NO_NOTES);
  }

  format(): Text {
    return readFormat(this.next(), this.scope);
  }
}

const status = integer(200, 599);
const contentType = matching(/^[ -~]{1,256}$/, "a content type");
const sample = (...calls: [string, ...(string | number)[]][]) => ({ value: "sample" as const, sample: calls });

function answer(words: Words, usualStatus: number): Action {
  const reply: Action = { action: "respond", status: usualStatus, headers: [] };
  while (!words.isAtCondition) {
    const option = words.next();
    if (option === "status" || option === "deny_status") reply.status = status.parse(words.next(), NO_NOTES);
    else if (option === "content-type") reply.contentType = contentType.parse(words.next(), NO_NOTES);
    else if (option === "string") reply.body = [words.next()];
    else if (option === "lf-string") reply.body = words.format();
    else if (option === "hdr") reply.headers?.push([words.name(), words.format()]);
    else if (option !== "default-errorfiles")
      throw new InvalidValue("has an option that is not translated", UNTRANSLATED);
  }
  return reply;
}

function redirect(words: Words): Action {
  let [code, kind, target]: [number, string?, Text?] = [302];
  const switches = new Set<string>();
  while (!words.isAtCondition) {
    const option = words.next();
    if (option === "code") code = redirectStatus.parse(words.next(), NO_NOTES);
    else if (/^(location|prefix|scheme)$/.test(option)) [kind, target] = [option, words.format()];
    else if (/^(drop-query|append-slash)$/.test(option)) switches.add(option);
    else throw new InvalidValue("has an option that is not translated", UNTRANSLATED);
  }
  if (!target) throw new InvalidValue("names no location, prefix or scheme");
  if (kind === "location") return { action: "respond", status: code, location: target };
  const start =
    kind === "scheme" ? [...target, "://", sample(["req.hdr", "host"])] : target.join() === "/" ? [] : target;
  const path = switches.has("append-slash") ? [sample(["path"], ["rtrim", "/"]), "/"] : [sample(["path"])];
  const query = switches.has("drop-query") ? [] : [sample(["pathq"], ["regsub", "^[^?]*", ""])];
  return { action: "respond", status: code, location: [...start, ...path, ...query] };
}

function replacement(words: Words): Action {
  const [name, pattern] = [words.name(), words.next()];
  return {
    action: "replace",
    name,
    pattern,
    value: readReplacement(words.next(), checkPcre(pattern).groups, words.scope),
  };
}

const ON_ANY: Record<string, (words: Words) => Action> = {
  "set-header": (words) => ({ action: "set", name: words.name(), value: words.format() }),
  "add-header": (words) => ({ action: "add", name: words.name(), value: words.format() }),
  "del-header": (words) => ({ action: "remove", name: words.name() }),
  "replace-header": replacement,
  allow: () => ({ action: "stop" }),
};

const ON_REQUESTS: typeof ON_ANY = {
  ...ON_ANY,
  "set-path": (words) => ({ action: "rewrite", pattern: WHOLE_PATH, target: words.format() }),
  "replace-path": (words) => ({ action: "rewrite", ...readSubstitution(words.next(), words.next(), words.scope) }),
  deny: (words) => answer(words, 403),
  return: (words) => answer(words, 200),
  redirect,
};

export const ASSIGNMENT = /\bset-var(-fmt)?\(((?:txn|req|res)\.[\w.]+)\)/;

function actionOf(name: string, words: Words): Action {
  const [whole, isFormat, variable = ""] = ASSIGNMENT.exec(name) ?? [];
  if (whole === name) {
    const value = isFormat
      ? words.format()
      : [{ value: "sample" as const, sample: readSample(words.next(), words.scope).sample }];
    return { action: "assign", name: variable, value };
  }
  const known = words.scope.side === "request" ? ON_REQUESTS : ON_ANY;
  const read = Object.hasOwn(known, name) && known[name];
  if (!read) throw new InvalidValue("is not translated", UNTRANSLATED);
  return read(words);
}

export const PHASES = new Map<string, Directive["phase"]>([
  ["http-request", "request"],
  ["http-response", "response"],
  ["http-after-response", "answer"],
]);

/** From the words after the rule set's name. */
export function readDirective(
  phase: Directive["phase"],
  [name = "", ...rest]: readonly string[],
  scope: Scope,
  acls: Acls,
): Directive {
  const words = new Words(rest, scope);
  const action = actionOf(name, words);
  if (!words.isAtCondition)
    throw new InvalidValue("has too many words", "Put quotes around a value that holds spaces.");
  const [keyword, ...terms] = words.rest;
  if (!keyword) return { ...action, phase };
  return { ...action, phase, condition: { ...readTest(terms, scope, acls), isNegated: keyword === "unless" } };
}
