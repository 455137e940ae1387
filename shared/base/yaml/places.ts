import type { Place } from "./documents.ts";

export type Path = readonly (string | number)[];

export interface Position {
  line: number;
  column: number;
}

/** Turns offsets into positions, both counted from 1. A clean input never pays for the index. */
export function positionsIn(input: string): (offset: number) => Position {
  let starts: number[] | undefined;
  return (offset) => {
    starts ??= [0, ...Array.from(input.matchAll(/\r\n?|\n/g), (match) => match.index + match[0].length)];
    let [low, high] = [0, starts.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if ((starts[middle] ?? 0) <= offset) low = middle;
      else high = middle - 1;
    }
    return { line: low + 1, column: offset - (starts[low] ?? 0) + 1 };
  };
}

const indexes = new WeakMap<Place[], Map<string | undefined, Place>>();

function childOf({ children }: Place, step: string | number): Place | undefined {
  if (!children || typeof step === "number") return children?.[Number(step)];
  const index = indexes.get(children) ?? new Map(children.map((child) => [child.key, child]));
  if (children.length > 16) indexes.set(children, index);
  const merged = index.get("<<");
  if (index.has(step) || !merged) return index.get(step);
  const sources = merged.children?.[0]?.key === undefined ? (merged.children ?? []) : [merged];
  return sources.map((source) => childOf(source, step)).find(Boolean);
}

/** The place of a field, or of the nearest one above it. A merged key is found at its anchor. */
export function placeAt(root: Place, path: Path): Place {
  let place = root;
  for (const step of path) {
    const child = childOf(place, step);
    if (!child) break;
    place = child;
  }
  return place;
}

/** Whether an offset lies within quotes or a block of text, where anything may stand. */
export function isInText({ children, start }: Place, text: string, offset: number): boolean {
  if (!children) return offset > start && /[|>"']/.test(text[start] ?? "");
  const child = children.findLast(({ keyStart }) => keyStart <= offset);
  return child !== undefined && offset < child.end && isInText(child, text, offset);
}

/** Where a line of a `|` block begins. In any other value, lines are not those of the file, so it is the key. */
export function offsetOf(place: Place, text: string, line = 0): number {
  const written = text.slice(place.start, place.end);
  if (line < 1 || !/^([&!]\S* +){0,2}\|/.test(written)) return place.keyStart;
  const starts = [...written.matchAll(/(?:\r\n?|\n) */g)];
  const found = starts[line - 1];
  return found ? place.start + found.index + found[0].length : place.keyStart;
}
