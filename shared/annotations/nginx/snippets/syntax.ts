import { InvalidValue } from "../../../base/parser.ts";

export interface Directive {
  name: string;
  /** Without their quotes and escapes. */
  args: string[];
  line: number;
  /** As written, with its block. */
  source: string;
  /** Empty for a block of Lua. */
  block?: Directive[];
}

interface Token {
  text: string;
  /** `;`, `{` or `}`, unquoted. */
  isMark: boolean;
  line: number;
  start: number;
}

const DEEPEST_NESTING = 8;

/** As in nginx: `#` and `}` are special only where a word would start, and `${name}` does not open a block. */
const TOKEN = /\s+|#[^\n]*|[;{}]|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(?!["'])(?:\\.|\$\{|[^\s;{\\])+/sy;

/** In Lua, a brace in a string or a comment opens or closes nothing. */
const LUA_TOKEN = /(?:--)?\[(=*)\[.*?(?:\]\1\]|$)|--[^\n]*|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?|[{}]/gs;

const ESCAPES: Record<string, string> = { t: "\t", r: "\r", n: "\n" };

function faultAt(line: number, cause: string, remedy: string): InvalidValue {
  return new InvalidValue(`line ${line}: ${cause}`, remedy, line);
}

/** The position of the brace that closes the block of Lua in which `start` lies. */
function endOfLua(source: string, start: number): number {
  let depth = 1;
  LUA_TOKEN.lastIndex = start;
  for (let match = LUA_TOKEN.exec(source); match; match = LUA_TOKEN.exec(source)) {
    if (match[0] === "{") depth += 1;
    if (match[0] === "}" && --depth === 0) return match.index;
  }
  return source.length;
}

/** The text with each block of Lua emptied. */
export function withoutLua(source: string): string {
  let [kept, at] = ["", 0];
  for (const { 0: opening, index } of source.matchAll(/_by_lua_block(?:\s+\$\w+)?\s*\{/g)) {
    if (index < at) continue;
    kept += source.slice(at, index + opening.length);
    at = endOfLua(source, index + opening.length);
    // What follows a block that is never closed may be directives.
    if (at === source.length) return kept + source.slice(index + opening.length);
  }
  return kept + source.slice(at);
}

function tokenise(source: string): Token[] {
  const tokens: Token[] = [];
  let directive: string | undefined;
  for (let [at, line] = [0, 1]; at < source.length; ) {
    const start = at;
    TOKEN.lastIndex = at;
    const [raw] = TOKEN.exec(source) ?? [];
    if (raw === undefined) throw faultAt(line, "a quote is not closed", "Close it.");
    at += raw.length;
    const isQuoted = /^["']/.test(raw);
    if (isQuoted && /[^\s;{)]/.test(source.charAt(at))) {
      throw faultAt(line, "text follows a closing quote", "Put a space or ; after it.");
    }
    if (!/^[\s#]/.test(raw)) {
      const text = (isQuoted ? raw.slice(1, -1) : raw).replace(
        /\\(["'\\trn])/g,
        (_, next: string) => ESCAPES[next] ?? next,
      );
      const isMark = /^[;{}]$/.test(raw);
      tokens.push({ text, isMark, line, start });
      if (raw === "{" && directive?.endsWith("_by_lua_block")) at = endOfLua(source, at);
      directive = isMark ? undefined : (directive ?? text);
    }
    line += source.slice(start, at).split("\n").length - 1;
  }
  return tokens;
}

/** The directives of a snippet, as nginx's parser reads them. Throws InvalidValue with the line. */
export function parseSnippet(source: string): Directive[] {
  const top: Directive[] = [];
  const open: { directive: Directive; start: number }[] = [];
  let words: Token[] = [];
  const unfinished = ({ text, line }: Token): InvalidValue =>
    faultAt(line, `${text} does not end in a semicolon`, "Add it.");

  for (const token of tokenise(source)) {
    const [first, inner] = [words[0], open.at(-1)];
    if (!token.isMark) words.push(token);
    else if (token.text === "}" && first) throw unfinished(first);
    else if (token.text === "}" && inner) {
      inner.directive.source = source.slice(inner.start, token.start + 1);
      open.pop();
    } else if (!first) throw faultAt(token.line, `unexpected ${token.text}`, "Remove it.");
    else {
      const { text: name, line, start } = first;
      const args = words.slice(1).map(({ text }) => text);
      const directive: Directive = { name, args, line, source: source.slice(start, token.start + 1) };
      (inner?.directive.block ?? top).push(directive);
      words = [];
      if (token.text !== "{") continue;
      directive.block = [];
      if (open.push({ directive, start }) > DEEPEST_NESTING) {
        throw faultAt(line, `blocks nest deeper than ${DEEPEST_NESTING} levels`, "Flatten them.");
      }
    }
  }
  if (words[0]) throw unfinished(words[0]);
  const unclosed = open.at(-1)?.directive;
  if (unclosed) throw faultAt(unclosed.line, `the ${unclosed.name} block is not closed`, "Add the }.");
  return top;
}

/** The directives and all those in their blocks. */
export function allOf(directives: readonly Directive[]): Directive[] {
  return directives.flatMap((directive) => [directive, ...allOf(directive.block ?? [])]);
}
