import { InvalidValue } from "../parser.ts";

export interface Statement {
  name: string;
  /** Without their quotes, and with their backslashes. */
  args: string[];
  line: number;
}

const WORD = /\s*(?:"((?:\\.|[^"\\])*)"|([^\s"]+))/gy;

/** The directives of ModSecurity text. A line goes on after a final backslash. */
export function statementsOf(source: string): Statement[] {
  const statements: Statement[] = [];
  let open: { text: string; line: number } | undefined;
  for (const [index, raw] of [...source.split(/\r?\n/), ""].entries()) {
    const { text: start, line } = open ?? { text: "", line: index + 1 };
    const text = start + raw.trim().replaceAll("\t", " ");
    const isComment = text.startsWith("#");
    open = text.endsWith("\\") && (!isComment || /^# *Sec/.test(text)) ? { text: text.slice(0, -1), line } : undefined;
    if (open || text === "" || isComment) continue;
    const words = [...text.matchAll(WORD)];
    const read = words.reduce((length, [word]) => length + word.length, 0);
    if (/[\p{Cc}\p{Zl}\p{Zp}]/u.test(text))
      throw new InvalidValue(`line ${line} holds a control character`, "Remove it.", line);
    if (read < text.trimEnd().length) throw new InvalidValue(`line ${line}: a quote is not closed`, "Close it.", line);
    const [name = "", ...args] = words.map(([, quoted, bare]) => quoted ?? bare ?? "");
    statements.push({ name, args, line });
  }
  return statements;
}
