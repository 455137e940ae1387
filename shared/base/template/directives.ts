import { quote } from "../findings.ts";
import { formatLiteral, word as printWord } from "../printer.ts";
import { type Piece, Rejection } from "./values.ts";
import { isInCondition, isLogFormat, structuralFault } from "./word-roles.ts";

const LONGEST_LINE = 65_536;

/** Data that cannot stand where the template puts it. */
export class UnsafeValue extends Rejection {
  constructor(
    value: string,
    readonly fault: string,
    subject?: string,
  ) {
    super(`the value ${quote(value)} ${fault}`);
    this.subject = subject;
  }
}

export function refuseControlCharacters({ text, subject }: Piece): void {
  if (!/[\p{Cc}\p{Zl}\p{Zp}]/u.test(text)) return;
  throw new UnsafeValue(text, "holds a line break or a control character", subject);
}

/** Follows HAProxy's parser along one line, so that each piece of data is escaped for the place where it lands. */
class Line {
  text = "";
  #mode: "bare" | '"' | "'" | "comment" = "bare";
  #isEscaping = false;
  /** The finished words and the present one, as HAProxy will read them. */
  readonly #words: string[] = [];
  #word: string | undefined;
  #data: { startsWord: boolean } | undefined;
  #subject: string | undefined;

  literal(character: string): void {
    if (this.#mode === "comment") {
      // Nothing in a comment has a meaning.
    } else if (this.#isEscaping) {
      this.#isEscaping = false;
      this.#append(character);
    } else if (character === "\\" && this.#mode !== "'") this.#isEscaping = true;
    else if (character === this.#mode) this.#mode = "bare";
    else if (this.#mode !== "bare") this.#append(character);
    else if (character === '"' || character === "'") {
      this.#mode = character;
      this.#append("");
    } else if (/[\s#]/.test(character)) {
      this.endWord();
      if (character === "#") this.#mode = "comment";
    } else this.#append(character);
    this.text += character;
  }

  data(piece: Piece): void {
    refuseControlCharacters(piece);
    const value = piece.text;
    this.#subject = piece.subject;
    if (this.text.length + value.length > LONGEST_LINE) {
      this.#refuse(value, `would make its line longer than ${LONGEST_LINE} characters`);
    }
    if (this.#mode === "comment") {
      this.text += value;
      return;
    }
    if (this.#isEscaping) this.#refuse(value, "follows a backslash");
    if (this.#mode === '"' && /(?<!\\)\$\{?\w*$/.test(this.text)) {
      this.#refuse(value, "would name an environment variable");
    }
    const text = this.#forArgument(value);
    this.#data = { startsWord: this.#data?.startsWord || !this.#word };
    this.#append(text);
    if (this.#mode === '"') this.text += text.replace(/["\\$]/g, "\\$&");
    else if (this.#mode === "'") this.text += text.replaceAll("'", "'\\''");
    else if (text) this.text += printWord(text);
  }

  endWord(): void {
    if (this.#word === undefined) return;
    const fault = this.#data && structuralFault(this.#word, this.#words, this.#data.startsWord);
    if (fault) this.#refuse(this.#word, fault);
    this.#words.push(this.#word);
    this.#word = this.#data = undefined;
  }

  #refuse(value: string, fault: string): never {
    throw new UnsafeValue(value, fault, this.#subject);
  }

  #append(text: string): void {
    this.#word = (this.#word ?? "") + text;
  }

  /** Escapes or refuses data in a word that HAProxy parses again, as a log format or a sample expression. */
  #forArgument(value: string): string {
    const isFormat = isLogFormat(this.#words);
    const soFar = isFormat ? (this.#word ?? "").replaceAll("%%", "") : (this.#word ?? "");
    const expression = isFormat ? /%[^%[\s]*\[[^\]]*$/.exec(soFar)?.[0] : soFar;
    if (expression !== undefined && /\w\(/.test(expression.slice(expression.lastIndexOf(")") + 1))) {
      if (/[,()[\]"'\\]/.test(value)) this.#refuse(value, "would break out of the brackets around it");
      return value;
    }
    if (isFormat && (expression !== undefined || /%(\{[^}]*\}?|\([^)]*\)?)?$/.test(soFar))) {
      if (/[^\w.:()-]/.test(value)) this.#refuse(value, "would break out of the log-format item around it");
      return value;
    }
    if (isFormat) return formatLiteral(value);
    if (/%[[{(]/.test(value) && !isInCondition(this.#words)) this.#refuse(value, "could be read as a log format");
    return value;
  }
}

/** A template's output as configuration lines, in which data adds no line, comment or word. Throws UnsafeValue. */
export function printDirectives(pieces: readonly Piece[]): string[] {
  const lines: string[] = [];
  let line = new Line();
  for (const piece of [...pieces, { text: "\n", isData: false }]) {
    if (piece.isData) line.data(piece);
    for (const character of piece.isData ? "" : piece.text) {
      if (character !== "\n" && character !== "\r") {
        line.literal(character);
        continue;
      }
      line.endWord();
      if (line.text.trim()) lines.push(line.text.trim());
      line = new Line();
    }
  }
  return lines;
}
