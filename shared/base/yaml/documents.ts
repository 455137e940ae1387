// js-yaml reads manifests because it is as lenient about indentation as kubectl's parser, and several times faster
// than `yaml`. It keeps no tree, so the places of values are collected as it goes.
import { load, type State, YAMLException } from "js-yaml";
import { KUBECTL_SCHEMA } from "./scalars.ts";

const DEEPEST_NESTING = 100;
/** How much text the aliases of one input may stand for. */
const MOST_ALIASED_MIB = 16;
const MOST_ALIASED = MOST_ALIASED_MIB * 2 ** 20;

/** Where a value stands in its document's text. */
export interface Place {
  /** Its key in a mapping, and where that begins. */
  key: string | undefined;
  keyStart: number;
  start: number;
  end: number;
  children: Place[] | undefined;
}

interface Node extends Place {
  value: unknown;
  /** With aliases written out. */
  height: number;
  aliasedBefore: number;
}

/** `offset` is where the document begins in the input. */
export type YamlDocument = { offset: number; text: string } & (
  | { value: unknown; place: Place }
  | { fault: string; at: number; isLimit: boolean }
);

class PastLimit extends Error {
  constructor(
    message: string,
    readonly at: number,
  ) {
    super(message);
  }
}

const TOO_DEEP = `it is nested more than ${DEEPEST_NESTING} levels deep`;
const TOO_ALIASED = `its aliases stand for more than ${MOST_ALIASED_MIB} MiB of text`;
const BLANKS = /\s+|#.*/y;

/** One by one: a repeated group would overflow the stack on a long run of comments. */
function afterBlanks(text: string, offset: number): number {
  let end = offset;
  for (BLANKS.lastIndex = offset; BLANKS.test(text); ) end = BLANKS.lastIndex;
  return end;
}

/** The parser reports keys and values alike. A key is what a colon follows. */
function valuesAmong(nodes: Node[], text: string): Node[] {
  const values: Node[] = [];
  for (let index = 0; index < nodes.length; index += 1) {
    const [key, value] = [nodes[index], nodes[index + 1]];
    if (!key || !value || text[afterBlanks(text, key.end)] !== ":") continue;
    value.key = typeof key.value === "object" ? "" : String(key.value);
    value.keyStart = key.start;
    values.push(value);
    index += 1;
  }
  return values;
}

class Reader {
  #aliased = 0;

  read(text: string): { value: unknown; place: Place } {
    const anchors = new Map<string, { node: Node; length: number }>();
    const nodeAt = (start: number): Node => ({
      key: undefined,
      keyStart: start,
      start,
      end: start,
      children: undefined,
      value: undefined,
      height: 1,
      aliasedBefore: this.#aliased,
    });
    const open = [nodeAt(0)];

    const followAlias = (node: Node): void => {
      const anchor = anchors.get(text.slice(node.start + 1, node.end));
      const isSound = anchor && Object.is(anchor.node.value, node.value);
      if (!isSound && typeof node.value === "object") throw new PastLimit("an alias stands for itself", node.start);
      this.#aliased += isSound ? anchor.length : String(node.value).length;
      if (isSound) [node.children, node.height] = [anchor.node.children, anchor.node.height];
      if (this.#aliased > MOST_ALIASED) throw new PastLimit(TOO_ALIASED, node.start);
      if (open.length + node.height > DEEPEST_NESTING) throw new PastLimit(TOO_DEEP, node.start);
    };

    const close = (node: Node, state: State & { anchor?: string | null }): void => {
      const inner = node.children as Node[] | undefined;
      [node.value, node.end] = [state.result, state.position];
      // A value on a line of its own is first tried as a key, and so reported twice.
      if (inner?.length === 1 && inner[0] && Object.is(inner[0].value, node.value)) node.children = inner[0].children;
      else if (inner && state.kind === "mapping") node.children = valuesAmong(inner, text);
      else if (!inner && text[node.start] === "*" && node.end > node.start + 1 && state.kind === null)
        followAlias(node);
      if (state.anchor) {
        anchors.set(state.anchor, { node, length: node.end - node.start + this.#aliased - node.aliasedBefore });
      }
      const parent = open.at(-1);
      if (!parent) return;
      if (!parent.children?.push(node)) parent.children = [node];
      parent.height = Math.max(parent.height, node.height + 1);
    };

    const listener = (event: string, state: State): void => {
      const node = event === "close" ? open.pop() : undefined;
      if (node) close(node, state);
      else open.push(nodeAt(afterBlanks(text, state.position)));
    };
    const limits = { maxDepth: DEEPEST_NESTING + 1, maxTotalMergeKeys: MOST_ALIASED };
    // With `json`, the last of two equal keys wins.
    const value = load(text, { schema: KUBECTL_SCHEMA, json: true, listener, ...limits });
    return { value, place: open[0]?.children?.[0] ?? nodeAt(0) };
  }
}

/** The parser quotes aliases and tags, and an unquoted password that begins with `*` or `!` is read as one. */
function withoutInput(reason: string): string {
  return reason
    .replace(/^(.*?\b(?:alias|tag handle|suffix))(?: for)? ".*|^(tag .*?): .*/s, "$1$2")
    .replace(/!<.*>/s, "this");
}

/** As kubectl does, the input is cut before it is parsed, so that a fault stays in its document. JSON needs no `---`. */
function startsOfDocuments(input: string): number[] {
  const starts = [0];
  const separator = /^\s*\{/.test(input) ? /^(?=\ufeff?---(?:\s|$))|^(?=\{)(?<=\}\s+)/gm : /^(?=\ufeff?---(?:\s|$))/gm;
  for (const { index } of input.matchAll(separator)) if (index > 0) starts.push(index);
  return starts;
}

/** The documents of YAML or JSON text, one by one. */
export function* documentsIn(input: string): Generator<YamlDocument> {
  const [reader, starts] = [new Reader(), startsOfDocuments(input)];
  for (const [index, start] of starts.entries()) {
    // Files that were joined with `cat` bring their byte order marks along.
    const head = /^(?:\ufeff?---[ \t]*(?:\r\n?|\n)(?=\ufeff))?\ufeff/.exec(input.slice(start, start + 100))?.[0] ?? "";
    const offset = start + head.length;
    const text = input.slice(offset, starts[index + 1]);
    if (/^%(YAML|TAG) /.test(text.slice(afterBlanks(text, 0)))) continue;
    try {
      yield { offset, text, ...reader.read(text) };
    } catch (error) {
      if (error instanceof PastLimit) yield { offset, text, fault: error.message, at: error.at, isLimit: true };
      else if (error instanceof YAMLException) {
        const isLimit = error.reason.includes("maxDepth");
        const at = Math.min(error.mark?.position ?? 0, text.trimEnd().length);
        yield { offset, text, fault: isLimit ? TOO_DEEP : withoutInput(error.reason), at, isLimit };
      } else throw error;
    }
  }
}
