import { describe, expect, test } from "vitest";
import { readManifests } from "../../shared/api/manifests.ts";
import { decodeText } from "../../shared/base/decode.ts";

const CLEAN = `apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
  annotations:
    a.test/size: 8m
    a.test/text: |
      one
        two
spec:
  rules:
    - host: shop.test
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
`;

const objectsOf = (text) => readManifests(text).manifests.map(({ object }) => object);
const [OBJECT] = objectsOf(CLEAN);
const told = (text) => {
  const { faults, warnings } = readManifests(text);
  return [...faults, ...warnings].map(({ line, column, message }) => `${line}:${column} ${message}`);
};
const indented = (text) => text.replace(/^(?=.)/gm, "  ");

test("the clean file is read", () => {
  expect(OBJECT.metadata.annotations).toEqual({ "a.test/size": "8m", "a.test/text": "one\n  two\n" });
  expect(told(CLEAN)).toEqual([]);
});

test.each([
  ["a byte order mark", Buffer.from(`\ufeff${CLEAN}`)],
  ["UTF-16, little end first", Buffer.from(`\ufeff${CLEAN.replaceAll("\n", "\r\n")}`, "utf16le")],
  ["UTF-16, big end first", Buffer.from(`\ufeff${CLEAN}`, "utf16le").swap16()],
  ["lone carriage returns", Buffer.from(CLEAN.replaceAll("\n", "\r"))],
  ["a Latin-1 comment", Buffer.from(`# café\n${CLEAN}`, "latin1")],
  ["empty documents", Buffer.from(`---\n# Source: a.yaml\n---\n\n--- # the shop\n${CLEAN}...\n---\n`)],
  ["a directive", Buffer.from(`%YAML 1.1\n---\n${CLEAN}`)],
  ["joined files with marks", Buffer.from(`a: b\n---\n\ufeff${CLEAN}\ufeff---\nc: d\n`)],
  ["an indented paste", Buffer.from(indented(CLEAN))],
  [
    "unrelated kinds",
    Buffer.from(
      `kind: Job\nargs: [\n"a"\n]\nb: !Ref c\n---\nkind: Ingress\napiVersion: config.openshift.io/v1\n---\n${CLEAN}`,
    ),
  ],
  ["a list", Buffer.from(`kind: List\nitems:\n-${indented(CLEAN).slice(1)}`)],
  [
    "the API server's list",
    Buffer.from(
      JSON.stringify({
        apiVersion: OBJECT.apiVersion,
        kind: "IngressList",
        items: [{ metadata: OBJECT.metadata, spec: OBJECT.spec }],
      }),
    ),
  ],
  ["JSON with tabs", Buffer.from(JSON.stringify(OBJECT, null, "\t"))],
  ["a stream of JSON", Buffer.from(`{"kind": "Job"}\n${JSON.stringify(OBJECT, null, 2)}\n{"kind": "Job"}`)],
])("%s changes nothing", (_, bytes) => {
  expect([objectsOf(decodeText(bytes)), told(decodeText(bytes))]).toEqual([[OBJECT], []]);
});

test.each([
  ["  name", "\tname", /^4:1 .*tab/],
  ["  name", "\u00a0\u00a0name", /^4:1 .*no-break/],
  ["    a.test/size", "  \u00a0\u00a0a.test/size", /^6:3 .*no-break/],
  ["name: shop", "name: {{ .Release.Name }}", /^4:9 .*helm template/],
  ["spec:", "{{- if .Values.on }}\nspec:", /^10:1 .*helm template/],
  ["spec:", "<<<<<<< HEAD\nspec:", /^10:1 .*merge conflict/],
  ["apiVersion", "```yaml\napiVersion", /^1:1 .*Markdown/],
  ["8m", "\x1b[32m8m", /^6:18 .*control character/],
  ["spec:", "// the rules\nspec:", /^10:1 .*comments/],
  ["8m", "*", /^6:\d+ .*begins with \* in quotes/],
  ["8m", '"a\\.b"', /^6:\d+ .*backslash/],
  ["8m", "on", /^6:5 .*boolean.*quotes. Write "on"/],
  ["8m", "1000", /^6:5 .*number.*quotes. Write "1000"/],
  ["8m", "[a, b]", /^6:5 .*list or a mapping.*quotes/],
  ["8m", "“8m”", /^6:5 .*typographic/],
  ["8m", "8m\n    a.test/size: 9m", /^7:5 .*stands twice/],
  ["a.test/size", "a.test/the size", /^6:5 .*not a valid key/],
  ["  annotations", "  annotation", /^5:3 .*Did you mean annotations/],
  ["  annotations", "annotations", /^5:1 .*under metadata/],
  ["    a.test/size: 8m\n    ", "  ", /^6:3 .*Indent it under metadata.annotations/],
  ["number: 80", 'number: "80"', /^15:79 .*Remove the quotes/],
  ["pathType: Prefix, ", "", /^15:13 .*pathType: is missing. Add it: Exact, Prefix/],
  ["kind: Ingress", "kind: ingress", /^2:1 .*Did you mean Ingress/],
  ["kind: Ingress", "kind: Ｉｎｇｒｅｓｓ", /^2:1 .*Did you mean Ingress/],
  ["kind: Ingress\n", "", /^1:1 .*no kind/],
  ["networking.k8s.io/v1", "extensions/v1beta1", /^1:1 .*only networking.k8s.io\/v1/],
  ["networking.k8s.io/v1", "v1", /^1:1 .*only networking.k8s.io\/v1/],
  [/$/, "apiVersion: apps/v1\nkind: Deployment\n", /^16:1 .*Put --- between/],
  [/.*/s, "NAME CLASS\nshop nginx\n", /^1:1 .*-o yaml/],
  [/./g, "$&\0", /^1:2 .*UTF-16/],
])("%j typed as %j is named", (clean, typed, message) => {
  expect(told(CLEAN.replace(clean, typed))).toEqual([expect.stringMatching(message)]);
});

test("a template within a block of text is not blamed for another fault", () => {
  const text = CLEAN.replace("one", "{{ one }}");
  expect(told(text.replace("8m", "8"))).toEqual([expect.stringMatching(/^6:5 .*quotes/)]);
  expect(told(`${text} a: b\n`)).toEqual([expect.stringMatching(/^16:\d+ .*indentation/)]);
});

test("a broken document leaves the others, and their lines", () => {
  const { manifests, faults } = readManifests(`a: "b\n---\n${CLEAN}`);
  expect([faults.length, manifests[0].locate(["spec"])]).toEqual([1, { line: 12, column: 1 }]);
});

describe("a place", () => {
  const locate = (text, ...place) =>
    Object.values(
      readManifests(text)
        .manifests.at(-1)
        .locate(...place),
    ).join(":");
  const annotation = (name) => ["metadata", "annotations", `a.test/${name}`];

  test("is a key, a line of a block, or the nearest key above what is absent", () => {
    expect(locate(CLEAN, ["spec", "rules", 0, "http", "paths", 0, "pathType"])).toBe("15:23");
    expect([locate(CLEAN, annotation("text"), 2), locate(CLEAN, annotation("size"), 2)]).toEqual(["9:9", "6:5"]);
    expect(locate(CLEAN, annotation("absent"))).toBe("5:3");
  });

  test("of a merged key is at its anchor", () => {
    const service = (name, annotations) =>
      `- {kind: Service, metadata: {name: ${name}, annotations: ${annotations}}}\n`;
    const text = `kind: List\nitems:\n${service("a", "&shared {a.test/size: 8m}")}${service("b", "{<<: *shared, c: d}")}`;
    expect(locate(text, annotation("size"))).toBe("3:61");
  });
});

describe("limits", () => {
  const nested = (depth) => `${"[".repeat(depth)}${"]".repeat(depth)}`;
  const chain = (length, wrap) =>
    Array.from({ length }, (_, n) => `a${n}: &a${n} ${wrap(n ? `*a${n - 1}` : "lol")}\n`).join("");

  test.each([
    ["brackets", nested(1_000_000), /100 levels/],
    ["blocks", "- ".repeat(100_000), /100 levels/],
    ["nesting through aliases", chain(200, (inner) => `[${inner}]`), /100 levels/],
    ["aliases of aliases", chain(30, (inner) => `[${Array(9).fill(inner)}]`), /16 MiB/],
    ["aliases of a long text", `a: &a ${"x".repeat(100_000)}\nb: [${Array(200).fill("*a")}]`, /16 MiB/],
    ["an alias within itself", "kind: List\nitems: &a [*a]", /itself/],
  ])("refuse %s", (_, text, message) => expect(told(text)).toEqual([expect.stringMatching(message)]));

  test("do not mind a long run of comments", () => {
    expect(objectsOf("# a\n".repeat(3_000_000) + CLEAN)).toEqual([OBJECT]);
  });

  test("leave room for real use", () => {
    expect(told(`a: ${nested(90)}\nb: &b {c: d}\ne: [${Array(20_000).fill("{<<: *b}")}]`)).toEqual([]);
  });
});
