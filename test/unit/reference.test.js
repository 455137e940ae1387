import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { referencePage } from "../../scripts/reference.ts";
import { DECLARATIONS, FEATURES } from "../../shared/annotations/catalog.ts";
import { DEFAULT_SETTINGS } from "../../shared/settings/schema.ts";
import { CONTOUR, NGINX } from "../lab/objects.js";
import { ROOT } from "../lab/prerequisites.js";

function filesIn(folder, ending) {
  const names = readdirSync(join(ROOT, folder), { recursive: true }).filter((name) => name.endsWith(ending));
  return names.map((name) => readFileSync(join(ROOT, folder, name), "utf8")).join("\n");
}

const original = [...DECLARATIONS.values()].filter(
  ({ annotation, key }) => annotation.startsWith(NGINX) && !key.extension,
);
const effective = original.filter(({ key }) => !key.noEffect).map(({ annotation }) => annotation.slice(NGINX.length));

test("the reference page is what `npm run docs` writes", () => {
  expect(readFileSync(join(ROOT, "docs/annotations.md"), "utf8")).toBe(referencePage());
});

test("no annotation is declared twice", () => {
  const keys = FEATURES.flatMap(({ keys }) => Object.values(keys)).filter((key) => !key.configMapOnly);
  expect(DECLARATIONS.size).toBe(keys.flatMap((key) => [key.name, ...(key.aliases ?? [])]).length);
});

test("all 138 annotations of ingress-nginx are declared, and at least 120 are meant to take effect", () => {
  expect(original).toHaveLength(138);
  expect(effective.length).toBeGreaterThanOrEqual(120);
});

test("each annotation that is meant to take effect is set by a traffic test", () => {
  const tests = filesIn("test/e2e", ".js");
  expect(
    effective.filter((name) => !tests.includes(`"${name}":`) && !new RegExp(`[{,]\\s+${name}:`).test(tests)),
  ).toEqual([]);
});

test("each of Contour's annotations is set by a traffic test", () => {
  const tests = filesIn("test/e2e/contour", ".js");
  const names = [...DECLARATIONS.values()].filter(({ feature }) => feature.dialect.name === "contour");
  expect(names).toHaveLength(20);
  expect(names.filter(({ annotation }) => !tests.includes(`"${annotation.replace(CONTOUR, "")}":`))).toEqual([]);
});

test("the docs name every setting", () => {
  const docs = filesIn("docs", ".md");
  const namesIn = (group) =>
    Object.entries(group).flatMap(([name, value]) => [name, ...(value?.constructor === Object ? namesIn(value) : [])]);
  expect(namesIn(DEFAULT_SETTINGS).filter((name) => !new RegExp(`\\b${name}\\b`).test(docs))).toEqual([]);
});
