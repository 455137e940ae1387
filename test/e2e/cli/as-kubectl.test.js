// The manifest reader beside the real kubectl, on the same text.
import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { documentsIn } from "../../../shared/base/yaml/documents.ts";

const HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";

function kubectl(input) {
  const args = ["patch", "--kubeconfig=/dev/null", "--local", "-f", "-", "--type=merge", "-p", "{}", "-o", "json"];
  const { status, stdout } = spawnSync(process.env.LAB_KUBECTL, args, { input, encoding: "utf8" });
  return status === 0 ? JSON.parse(stdout) : "refused";
}

const hawser = (input) => [...documentsIn(input)][0].value ?? "refused";

test("unquoted words have kubectl's types", () => {
  const words = `true on y Y n No OFF yEs oN ~ NULL nUll 1000 1e3 1E+3 1.e3 .5 0. . -. + 1.10 0755 0o17 0X1F -0x1 0b11 08
    09.5 1_000 _1 1_ 0x 0x_ 1e e3 E5 1e999 inf 1.2.3 10.0.0.0/8 1,000 1:30 2001-01-01 2001-01-01T00:00:00Z 8m 60s = <<`;
  const input = `${HEAD}words:\n${words
    .split(/\s+/)
    .map((word) => `  "is ${word}": ${word}\n`)
    .join("")}`;
  const read = kubectl(input);
  expect(read.words["is on"]).toBe(true);
  expect(hawser(input)).toEqual(read);
});

test("what kubectl forgives is read alike", () => {
  const input = `${HEAD}twice: {a: 1, a: 2}
base: &base {a: 1, b: 1}
other: &other {a: 2, c: 2}
merged: {<<: [*base, *other], b: 3}
keys: {1: a, on: b}
tab:\tb
shallow:
  json: '{
    "a": 1
}'
  text: "one
  two"
  list: [
  1,
2,
]
comment: "a"#b
tagged: [!other 1, !!str 1, !!binary aGk=]
`;
  const read = kubectl(input);
  expect(read.shallow.list).toEqual([1, 2]);
  expect(hawser(input)).toEqual(read);
});

test.each(["a:\n\tb: c", "a: b: c", "a: *", "a: @b", 'a: "\\."', "a: \x1a"])("%j is refused by both", (text) => {
  expect([kubectl(`${HEAD}${text}\n`), hawser(`${HEAD}${text}\n`)]).toEqual(["refused", "refused"]);
});
