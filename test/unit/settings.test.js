import { describe, expect, test } from "vitest";
import { documentsIn } from "../../shared/base/yaml/documents.ts";
import { printYaml } from "../../shared/base/yaml/scalars.ts";
import { readSettings } from "../../shared/settings/read.ts";

const OBJECT = { kind: "ConfigMap", namespace: "hawser", name: "hawser" };
const WORDS = "y Y yes Yes YES on On ON n N no No NO off Off OFF".split(" ");

const told = (text, options) =>
  readSettings(text, OBJECT, options).findings.map(({ message }) => message.replace(/^.*?settings.yaml, /, ""));

function settingsOf(text, options) {
  expect(told(text, options)).toEqual([]);
  return readSettings(text, OBJECT, options).settings;
}

const inManifest = (text) => [...documentsIn(text)][0].value;

describe.each(WORDS)("the word %s", (word) => {
  const meaning = inManifest(word);

  test("is a boolean where the setting takes one, as in a manifest", () => {
    expect(meaning).toBeTypeOf("boolean");
    const text = `driftRepair:\n  enabled: ${word}\ntemplateSnippets: {${word}: {template: a, guard: ${word}}}`;
    for (const settings of [settingsOf(text), settingsOf("", { base: text })]) {
      expect(settings.driftRepair.enabled).toBe(meaning);
      expect(settings.templateSnippets).toEqual({ [word]: { template: "a", guard: meaning } });
    }
  });

  test("stays as typed in a key, and where the setting takes text or anything", () => {
    const { policies, extraContext } = settingsOf(`
policies:
  - name: a
    namespaces: [${word}]
    defaults: {nginx.ingress.kubernetes.io/auth-tls-verify-client: ${word}}
extraContext: {mode: ${word}, ${word}: [${word}]}`);
    expect([policies[0].namespaces, Object.values(policies[0].defaults)]).toEqual([[word], [word]]);
    expect(extraContext).toEqual({ mode: word, [word]: [word] });
  });
});

test("a choice may be off, true is never text, and a word in quotes is never a boolean", () => {
  expect(settingsOf("nginx: {snippets: off}").nginx.snippets).toBe("off");
  expect(settingsOf("extraContext: {a: true, b: False}").extraContext).toEqual({ a: true, b: false });
  expect(told('driftRepair: {enabled: "no"}')).toEqual([expect.stringMatching(/^line 1, driftRepair.enabled: /)]);
});

test("numbers keep the meaning that YAML 1.2 gives them", () => {
  const { extraContext, tune } = settingsOf(`
extraContext: {numbers: [010, 0o10, 0x10, 1e3, -.inf], texts: [1_000, 0b11, 0X10, -0x1, 1:30, 2001-01-01]}
tune: {threads: 010, maxConnections: 10_000}`);
  expect(extraContext.numbers).toEqual([10, 8, 16, 1000, -Infinity]);
  expect(extraContext.texts).toEqual(["1_000", "0b11", "0X10", "-0x1", "1:30", "2001-01-01"]);
  expect(tune).toMatchObject({ threads: 10, maxConnections: 10_000 });
});

test("anchors and merge keys work, and each use of a word has its own type", () => {
  const settings = settingsOf(`
extraContext:
  &key on: *key
  word: &word no
  below:
    &below yes
  group: &group {enabled: off, interval: 5s}
driftRepair: {<<: *group, interval: 7s}
statusPatches: {enabled: *word}
retryNonIdempotent: *below`);
  expect(settings).toMatchObject({
    extraContext: { on: "on", word: "no", below: "yes", group: { enabled: "off" } },
    driftRepair: { enabled: false, interval: 7000 },
    statusPatches: { enabled: false },
    retryNonIdempotent: true,
  });
});

test("a word replaces a value of the settings file", () => {
  const base = "driftRepair: {enabled: yes, interval: 5s}";
  expect(settingsOf("driftRepair: {enabled: no}", { base }).driftRepair).toEqual({ enabled: false, interval: 5000 });
});

const CLEAN = `timeouts:
  client: 5s
templateSnippets:
  on:
    template: |
      one
      two
policies:
  - name: a
  - name: b
`;

describe.each([
  ["nothing", (text) => text, 0],
  ["a byte order mark", (text) => `\ufeff${text}`, 0],
  ["CRLF", (text) => text.replaceAll("\n", "\r\n"), 0],
  ["a tab after a colon", (text) => text.replace("client: ", "client:\t"), 0],
  ["an anchor on a block", (text) => text.replace("|", "&a |"), 0],
  ["a comment and a separator", (text) => `# ours\n---\n${text}`, 2],
  ["a directive", (text) => `%YAML 1.2\n---\n${text}`, 2],
])("with %s", (_, typed, linesAbove) => {
  test("the settings are the same", () => expect(settingsOf(typed(CLEAN))).toEqual(settingsOf(CLEAN)));

  test("a finding has its key and its line", () => {
    const inBlock = () => [{ path: ["templateSnippets", "on", "template"], cause: "bad", lineOffset: 2 }];
    expect(told(typed(CLEAN), { checks: [inBlock] })).toEqual([
      `line ${7 + linesAbove}, templateSnippets.on.template: bad.`,
    ]);
    expect(told(typed(CLEAN.replace("name: b", "name: b\n    acton: warn")))).toEqual([
      `line ${11 + linesAbove}, policies.1.acton: unknown key. Did you mean action?`,
    ]);
  });
});

test.each([
  ["a key that stands twice", `${CLEAN}timeouts: {}`, /^line 11: .*stands twice/],
  ["the same within braces", "a: b\nextraContext: {on: 1, on: 2}", /^line 2: .*stands twice/],
  ["a second document", `${CLEAN}---\nretryOn: none`, /^line 11: a second document/],
  ["one after an end marker", `${CLEAN}...\nretryOn: none`, /single document/],
  ["a directive without a separator", `%YAML 1.2\n${CLEAN}`, /^line 2: .*directives end mark/],
  ["a tab as indentation", CLEAN.replace("  client", "\tclient"), /^line 2: .*tab/],
  ["a control character", CLEAN.replace("two", "\x1b[0m"), /^line 7: .*control character/],
  ["an alias within itself", "extraContext: &a {b: *a}", /^line 1: .*itself/],
  ["plain text", "off", /^line 1: .*expected object/],
])("%s is refused", (_, text, message) => {
  expect(told(text)).toEqual([expect.stringMatching(message)]);
  expect(readSettings(text, OBJECT).settings).toBeUndefined();
});

test("what is printed is read back alike, as settings and as a manifest", () => {
  const texts = [...WORDS, "true", "~", "010", "08", "1_000", "0X1F", "1e3", "<<", "*", "a\nb\n"];
  const value = { extraContext: Object.fromEntries(texts.map((text) => [text, text])) };
  expect(inManifest(printYaml(value))).toEqual(value);
  expect(settingsOf(printYaml(value)).extraContext).toEqual(value.extraContext);
});
