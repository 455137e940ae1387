import { TemplateError } from "./values.ts";

export interface Token {
  kind: "string" | "number" | "variable" | "field" | "name" | "symbol";
  text: string;
  /** No space stands between it and the token before. */
  isAttached: boolean;
}

export type Chunk = { text: string } | { tokens: Token[]; line: number };

const TOKEN = new RegExp(
  [
    /(?<string>"(?:\\.|[^"\\\n])*"|`[^`]*`)/,
    /(?<number>[+-]?(?:0x[\da-fA-F]+|\d+(?:\.\d+)?(?:e[+-]?\d+)?))/,
    /(?<variable>\$\w*)/,
    /(?<field>\.(?:[\p{L}_][\p{L}\d_]*)?)/u,
    /(?<name>[A-Za-z_]\w*)/,
    /(?<symbol>:=|[=|(),])/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "uy",
);

function matchAt(pattern: RegExp, source: string, offset: number): RegExpExecArray | null {
  pattern.lastIndex = offset;
  return pattern.exec(source);
}

/** The text and the actions of a template, with trim markers applied and comments dropped. */
export function lex(source: string): Chunk[] {
  const chunks: Chunk[] = [];
  let [offset, line, counted] = [0, 1, 0];
  for (let start = source.indexOf("{{"); start >= 0; start = source.indexOf("{{", offset)) {
    line += source.slice(counted, start).split("\n").length - 1;
    counted = start;
    const opening = matchAt(/\{\{(-\s)?(\s*\/\*[\s\S]*?\*\/)?/y, source, start);
    const text = source.slice(offset, start);
    chunks.push({ text: opening?.[1] ? text.trimEnd() : text });
    offset = start + (opening?.[0].length ?? 0);
    const tokens: Token[] = [];
    for (;;) {
      const closing = matchAt(/\s+-\}\}\s*|\s*\}\}/y, source, offset);
      const space = (closing ?? matchAt(/\s*/y, source, offset))?.[0].length ?? 0;
      offset += space;
      if (closing) break;
      if (offset >= source.length) throw new TemplateError("{{ is not closed", line);
      const groups = Object.entries(matchAt(TOKEN, source, offset)?.groups ?? {});
      const [kind, spelling] = groups.find(([, found]) => found !== undefined) ?? [];
      if (!spelling) {
        const hint = source[offset] === "-" ? '; read a key that holds a dash with index . "the-key"' : "";
        throw new TemplateError(`unexpected ${JSON.stringify(source[offset])} in an action${hint}`, line);
      }
      tokens.push({ kind: kind as Token["kind"], text: spelling, isAttached: space === 0 });
      offset += spelling.length;
    }
    if (tokens.length > 0 || !opening?.[2]) chunks.push({ tokens, line });
  }
  return [...chunks, { text: source.slice(offset) }];
}

const ESCAPES: Record<string, string> = { n: "\n", r: "\r", t: "\t", "\\": "\\", '"': '"' };

export function unquote(literal: string): string {
  const inner = literal.slice(1, -1);
  if (literal.startsWith("`")) return inner;
  return inner.replace(/\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|.)/g, (whole, code: string) => {
    const character = code.length > 1 ? String.fromCharCode(Number.parseInt(code.slice(1), 16)) : ESCAPES[code];
    if (character === undefined) throw new TemplateError(`unknown escape ${whole}; write the string in backquotes`);
    return character;
  });
}
