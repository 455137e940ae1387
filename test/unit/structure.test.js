// What the design promises of the code itself.
import { spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { ALL_FLAGS, MAPPED_FLAGS, maskOf } from "../../shared/haproxy/flags.ts";
import { STAGES, trafficPoints } from "../../shared/haproxy/stages.ts";
import { ROOT } from "../lab/prerequisites.js";

const ROWS = [
  ["io"],
  ["app"],
  ["sources"],
  ["governance", "haproxy"],
  ["annotations"],
  ["routing"],
  ["api", "settings"],
  ["base"],
];
const FOLDERS = ROWS.flat();
const rowOf = (folder) => ROWS.findIndex((row) => row.includes(folder));

/** Of these pairs of files, those where the linter refuses a type import from the first to the second. */
function refused(pairs) {
  const root = mkdtempSync(join(tmpdir(), "hawser-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  copyFileSync(join(ROOT, "biome.json"), join(root, "biome.json"));
  pairs.forEach(([from, to], n) => {
    mkdirSync(join(root, "shared", from), { recursive: true });
    const path = relative(from, to).replace(/^(?!\.)/, "./");
    writeFileSync(
      join(root, "shared", from, `case-${n}.ts`),
      `import type { A } from "${path}";\nexport type B = A;\n`,
    );
  });
  const biome = join(ROOT, "node_modules/@biomejs/biome/bin/biome");
  const flags = ["--vcs-enabled=false", "--reporter=github", "--max-diagnostics=none"];
  const { stdout } = spawnSync(process.execPath, [biome, "lint", ...flags], { cwd: root, encoding: "utf8" });
  return pairs.filter((_, n) => new RegExp(`noRestrictedImports.*case-${n}\\.ts`).test(stdout));
}

test("every folder of shared has a row", () => {
  expect(readdirSync(join(ROOT, "shared")).sort()).toEqual(FOLDERS.toSorted());
});

test("the linter lets a folder import only from the rows below, and the renderer from no dialect", () => {
  const pairs = FOLDERS.flatMap((from) =>
    FOLDERS.filter((to) => to !== from).flatMap((to) =>
      [`${from}/one`, `${from}/one/two`].map((folder) => [folder, `${to}/deep/file.ts`]),
    ),
  );
  const isBarred = (paths) => {
    const [from, to] = paths.map((path) => path.split("/")[0]);
    return rowOf(to) <= rowOf(from) || (from === "haproxy" && to === "annotations");
  };
  expect(refused(pairs)).toEqual(pairs.filter(isBarred));
});

test("the linter keeps sources from importing each other", () => {
  const across = [
    ["sources/ingress", "sources/tcp-services/source.ts"],
    ["sources/ingress", "sources/new/deep/file.ts"],
  ];
  expect(refused([...across, ["sources/ingress", "sources/ingress/view.ts"]])).toEqual(across);
});

test("the renderer reads no profile", () => {
  const folder = join(ROOT, "shared/haproxy");
  const files = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith(".ts"));
  const asks = (name) =>
    /settings\.profiles|settings\/profiles|\bconventions\b|profileOf/.test(readFileSync(join(folder, name), "utf8"));
  expect(files.filter(asks)).toEqual([]);
});

test("the stages are listed in the order in which they run", () => {
  const points = [
    ...new Set([...trafficPoints("http").slice(0, 5), ...trafficPoints("https")]),
    "backend-",
    "custom-",
    "status-",
  ];
  const turnOf = (name) => `${String(points.findIndex((prefix) => name.startsWith(prefix))).padStart(2, "0")} ${name}`;
  const turns = Object.values(STAGES).map(turnOf);
  expect(turns).toEqual([...new Set(turns)].sort());
});

test("the flags keep the bits that the release gave them, and mapped ones share one", () => {
  const released = { route_scripted: 0, route_closed: 2, route_allowlist: 21, route_auth: 45, route_waf_blocks: 53 };
  for (const [flag, bit] of Object.entries(released)) expect(maskOf([flag]), flag).toBe(String(2n ** BigInt(bit)));
  expect(maskOf(MAPPED_FLAGS)).toBe(maskOf(["route_has_mapped_flags"]));
  expect(new Set(ALL_FLAGS.map((flag) => maskOf([flag]))).size).toBe(ALL_FLAGS.length - MAPPED_FLAGS.length);
});

test("each variable that a script reads or sets is known on the other side", () => {
  const folder = join(ROOT, "shared/haproxy");
  const textOf = (ending) =>
    readdirSync(folder, { recursive: true })
      .filter((name) => name.endsWith(ending))
      .map((name) => readFileSync(join(folder, name), "utf8"))
      .join("\n");
  const [lua, rules] = [textOf(".lua"), textOf(".ts")];
  const named = (text, pattern) => new Set([...text.matchAll(pattern)].map(([, name]) => name));
  const [read, set] = ["get", "set"].map((verb) => named(lua, new RegExp(`:${verb}_var\\("([\\w.]+)"[,)]`, "g")));
  const inRules = named(rules, /\b((?:txn|req|res|sess|proc)\.\w+)/g);
  expect(read.size).toBeGreaterThan(20);
  expect([...read].filter((name) => !set.has(name) && !inRules.has(name))).toEqual([]);
  expect([...set].filter((name) => !read.has(name) && !inRules.has(name))).toEqual([]);
});
