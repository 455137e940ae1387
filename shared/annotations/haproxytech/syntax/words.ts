import { InvalidValue } from "../../../base/parser.ts";

const PIECE = /\s+|#.*|\\x[\da-f]{2}|\\.?|"(?:\\.|[^"\\])*"|'[^']*'|[^\s#\\"']+|["']/gis;
const CONTROLS: Record<string, string> = { n: "\n", r: "\r", t: "\t" };

/** Any other backslash stays, which is why patterns need no second one. */
function unescaped(text: string, more = ""): string {
  return text.replace(/\\(x[\da-fA-F]{2}|.)/gs, (whole, rest: string) => {
    if (rest.length > 1) return String.fromCharCode(Number.parseInt(rest.slice(1), 16));
    return ` #\\'"${more}`.includes(rest) ? rest : (CONTROLS[rest] ?? whole);
  });
}

function contentOf(piece: string): string {
  if (piece === '"' || piece === "'") throw new InvalidValue("a quote is not closed", "Close it, or escape it.");
  if (piece.startsWith("'")) return piece.slice(1, -1);
  if (!piece.startsWith('"')) return unescaped(piece);
  if (/\$\{?[a-z_]/i.test(piece.replace(/\\./gs, "")))
    throw new InvalidValue("names an environment variable of the proxy", String.raw`For a dollar sign, write \$.`);
  return unescaped(piece.slice(1, -1), "$");
}

/** A line's words as HAProxy's parser reads them: without quotes, escapes and the comment. */
export function wordsIn(line: string): string[] {
  const words: string[] = [];
  let word: string | undefined;
  for (const [piece] of `${line} `.matchAll(PIECE)) {
    if (!/^[\s#]/.test(piece)) word = (word ?? "") + contentOf(piece);
    else if (word !== undefined) {
      words.push(word);
      word = undefined;
    }
  }
  return word === undefined ? words : [...words, word];
}
