import { InvalidValue } from "../../../base/parser.ts";

export interface Directive {
  name: string;
  /** Without their quotes and escapes. */
  args: string[];
  line: number;
  block?: Directive[];
}

interface Token {
  text: string;
  /** `;`, `{` or `}`, unquoted. */
  isMark: boolean;
  line: number;
}

const DEEPEST_NESTING = 8;

/** As in nginx: `#` and `}` are special only where a word would start, and `${name}` does not open a block. */
const TOKEN = /\s+|#[^\n]*|[;{}]|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(?!["'])(?:\\.|\$\{|[^\s;{\\])+/sy;

const ESCAPES: Record<string, string> = { t: "\t", r: "\r", n: "\n" };

function faultAt(line: number, cause: string, remedy: string): InvalidValue {
  return new InvalidValue(`line ${line}: ${cause}`, remedy, line);
}

function tokenise(source: string): Token[] {
  const tokens: Token[] = [];
  for (let [at, line] = [0, 1]; at < source.length; ) {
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
      tokens.push({ text, isMark: /^[;{}]$/.test(raw), line });
    }
    line += raw.split("\n").length - 1;
  }
  return tokens;
}

/** The directives of a snippet, as nginx's parser reads them. Throws InvalidValue with the line. */
export function parseSnippet(source: string): Directive[] {
  const top: Directive[] = [];
  const open: Directive[] = [];
  let words: Token[] = [];
  const unfinished = ({ text, line }: Token): InvalidValue =>
    faultAt(line, `${text} does not end in a semicolon`, "Add it.");

  for (const token of tokenise(source)) {
    const [first] = words;
    if (!token.isMark) words.push(token);
    else if (token.text === "}" && first) throw unfinished(first);
    else if (token.text === "}" && open.length > 0) open.pop();
    else if (!first) throw faultAt(token.line, `unexpected ${token.text}`, "Remove it.");
    else {
      const directive: Directive = { name: first.text, args: words.slice(1).map(({ text }) => text), line: first.line };
      (open.at(-1)?.block ?? top).push(directive);
      words = [];
      if (token.text !== "{") continue;
      directive.block = [];
      if (open.push(directive) > DEEPEST_NESTING) {
        throw faultAt(first.line, `blocks nest deeper than ${DEEPEST_NESTING} levels`, "Flatten them.");
      }
    }
  }
  if (words[0]) throw unfinished(words[0]);
  const unclosed = open.at(-1);
  if (unclosed) throw faultAt(unclosed.line, `the ${unclosed.name} block is not closed`, "Add the }.");
  return top;
}
