import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { differencesPage, referencePage } from "../../scripts/reference.ts";
import { settingsJsonSchema } from "../../scripts/settings-schema.ts";
import { FEATURES, LISTED } from "../../shared/annotations/catalog.ts";
import { NGINX } from "../lab/objects.js";
import { ROOT } from "../lab/prerequisites.js";

function filesIn(folder, ending) {
  const names = readdirSync(join(ROOT, folder), { recursive: true }).filter((name) => name.endsWith(ending));
  return names.map((name) => readFileSync(join(ROOT, folder, name), "utf8")).join("\n");
}

const original = LISTED.filter(({ annotation, key }) => annotation.startsWith(NGINX) && !key.extension);
const effective = original.filter(({ key }) => !key.noEffect).map(({ annotation }) => annotation.slice(NGINX.length));

test("the reference page is what `npm run docs` writes", () => {
  expect(readFileSync(join(ROOT, "docs/annotations.md"), "utf8")).toBe(referencePage());
});

test("so is the page of differences", () => {
  expect(readFileSync(join(ROOT, "docs/differences.md"), "utf8")).toBe(differencesPage());
});

test("the manual lists each finding code, and no other", () => {
  const codesIn = (text) => [...new Set(text.match(/(?<=["`])[A-Z][a-z]+[A-Z]\w+(?=["`])/g))].sort();
  const [general, ofMigrate] = readFileSync(join(ROOT, "shared/base/finding-codes.ts"), "utf8").split("\n\n");
  expect(codesIn(readFileSync(join(ROOT, "docs/findings.md"), "utf8"))).toEqual(codesIn(general));
  expect(codesIn(differencesPage())).toEqual(expect.arrayContaining(codesIn(ofMigrate)));
});

test("no annotation is declared twice", () => {
  const keys = FEATURES.flatMap(({ keys }) => Object.values(keys)).filter((key) => !key.configMapOnly);
  expect(LISTED.length).toBe(keys.flatMap((key) => [key.name, ...(key.aliases ?? [])]).length);
});

test("all 138 annotations of ingress-nginx are declared, and at least 120 are meant to take effect", () => {
  expect(original).toHaveLength(138);
  expect(effective.length).toBeGreaterThanOrEqual(120);
});

/** The dotted path of each setting, with or without a default. A list or a map of the admin's names is one setting. */
function pathsIn({ properties }) {
  return Object.entries(properties).flatMap(([name, schema]) =>
    schema.properties ? pathsIn(schema).map((rest) => `${name}.${rest}`) : [name],
  );
}

/** What the first column of a page's tables has as code. */
function rowNamesIn(page) {
  return [...page.matchAll(/^\|([^|]+)\|/gm)].flatMap(([, cell]) => cell.match(/(?<=`)[\w.]+(?=`)/g) ?? []);
}

test("the docs give every setting by its full path", () => {
  const docs = filesIn("docs", ".md");
  const [keys, profiles] = readFileSync(join(ROOT, "docs/settings.md"), "utf8").split("\n## Profiles\n");
  const isDocumented = (path) => {
    const [group, ...rest] = path.split(".");
    // One table serves all profiles.
    if (group === "profiles") return rowNamesIn(profiles).includes(rest.slice(1).join("."));
    // A single word may be anything elsewhere.
    if (rest.length === 0) return rowNamesIn(keys).includes(path);
    return docs.includes(`\`${path}\``) || docs.includes(`\`${path}: `);
  };
  const paths = pathsIn(settingsJsonSchema());
  expect(paths).toEqual(expect.arrayContaining(["classes", "tls.defaultSecret", "profiles.contour.hsts"]));
  expect(paths.filter((path) => !isDocumented(path))).toEqual([]);
});
