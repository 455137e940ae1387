import { appendFileSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { Saver } from "../../agent/haproxy/saver.ts";
import { readItems, readSummary } from "../../agent/haproxy/snapshot.ts";
import { StateFolder } from "../../agent/haproxy/state-folder.ts";
import { finish, sortedBy } from "../../shared/base/work.ts";
import { printFiles } from "../../shared/haproxy/files.ts";
import { idOf } from "../../shared/haproxy/items.ts";
import { runs } from "../lab/seed.js";

const entry = (map, key, value = "é") => ({ kind: "entry", map, key, value });
const summary = (generation) => ({ generation, profiles: [], standIns: [], retired: [], setAside: [] });

/** Two maps, of which one takes many slices, already saved. */
function setUp() {
  const folder = new StateFolder(mkdtempSync(join(tmpdir(), "hawser-")));
  onTestFinished(() => rmSync(folder.path, { recursive: true }));
  const [saver, items] = [new Saver(folder), new Map()];
  const put = (item) => saver.note(idOf(item), items.set(idOf(item), item).get(idOf(item)));
  const save = (generation) => {
    saver.begin(items, summary(generation));
    saver.advance(Number.POSITIVE_INFINITY);
  };
  for (const name of ["large", "small"]) put({ kind: "map", name, role: "values" });
  for (let number = 0; number < 5000; number += 1) put(entry("large", `key-${number}`));
  save("first");
  const journal = join(folder.path, "running.jsonl");
  return { folder, saver, items, put, save, journal };
}

test("a sort in slices gives what the built-in one does", () => {
  const lists = fc.array(fc.string({ maxLength: 2 }), { maxLength: 3000, size: "max" });
  const isSame = (list) => expect(finish(sortedBy(list, String))).toEqual(list.toSorted());
  fc.assert(
    fc.property(lists, (list) => void isSame(list)),
    { numRuns: runs(20) },
  );
});

test("a save writes only the files that changed, and adds only the changed items to the journal", () => {
  const { folder, put, save, journal } = setUp();
  const inode = () => statSync(join(folder.path, "maps/large")).ino;
  const [before, text] = [inode(), readFileSync(journal, "utf8")];
  put(entry("small", "a", "b"));
  save("second");
  expect([inode(), folder.read("maps/small")]).toEqual([before, "a b\n"]);
  expect(readFileSync(journal, "utf8").replace(text, "").trim().split("\n")).toHaveLength(2);
});

test("a save keeps the state that it began with, and one that is cancelled at any point loses nothing", () => {
  const { folder, saver, items, put, save } = setUp();
  for (let slices = 1, isDone = false; !isDone; slices += 7) {
    const old = folder.read("maps/large");
    put(entry("large", "key-1", `turn-${slices}`));
    const begun = printFiles(items).get("maps/large");
    saver.begin(items, summary("cancelled"));
    put(entry("large", "key-2", `later-${slices}`));
    for (let slice = 0; slice < slices; slice += 1) saver.advance(0);
    isDone = !saver.isUnderWay;
    saver.cancel();
    expect(isDone ? [begun] : [old, begun]).toContain(folder.read("maps/large"));
    expect(readdirSync(folder.path, { recursive: true }).filter((name) => name.endsWith(".new"))).toEqual([]);
    save("whole");
    expect(folder.read("maps/large")).toBe(printFiles(items).get("maps/large"));
  }
  expect(readItems(folder)).toEqual(items);
});

test("the journal is read up to its last complete save, shares known items, and does not grow for ever", () => {
  const { folder, saver, items, put, save, journal } = setUp();
  const { size } = statSync(journal);
  for (let turn = 0; turn < 10; turn += 1) {
    for (let number = 0; number < 1000; number += 1) put(entry("large", `key-${number}`, `${turn}`));
    save("busy");
  }
  expect(statSync(journal).size).toBeLessThan(size * 2.1);
  saver.note("entry large key-7", items.get("entry large key-7"));
  items.delete("entry large key-7");
  save("last");
  appendFileSync(journal, '"entry large key-8"\n{"format":1,"gener');
  const read = readItems(folder, items);
  expect([readSummary(folder).generation, read.size]).toEqual(["last", items.size]);
  expect([...items].every(([id, item]) => read.get(id) === item)).toBe(true);
});
