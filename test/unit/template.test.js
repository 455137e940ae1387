import { describe, expect, test } from "vitest";
import { printDirectives } from "../../shared/base/template/directives.ts";
import { execute } from "../../shared/base/template/execute.ts";
import { STANDARD_FUNCTIONS } from "../../shared/base/template/functions.ts";
import { parseTemplate } from "../../shared/base/template/parse.ts";

const run = (source, dot) =>
  execute(parseTemplate(source, Object.keys(STANDARD_FUNCTIONS)), dot, STANDARD_FUNCTIONS, { steps: 100_000 });
const DATA = { a: { b: "deep" }, list: ["x", "y"], map: { z: 1, k: 2 }, none: [], n: 1e6, no: false, "a-b": "dash" };
const text = (source) =>
  run(source, DATA)
    .map((piece) => piece.text)
    .join("");

test.each([
  ["{{.a.b}} {{ $.a.b }} {{ (.a).b }}", "deep deep deep"],
  ['{{ .a.b | upper | printf "%s!" }}', "DEEP!"],
  ['{{ printf "%-3s|%03d|%.2f|%x|%q|100%%" "a" 7 1.5 255 "q" }}', 'a  |007|1.50|ff|"q"|100%'],
  ["{{ $x := 1 }}{{ if true }}{{ $x = 2 }}{{ $x := 3 }}{{ end }}{{ $x }}", "2"],
  ["{{ if .no }}1{{ else if .none }}2{{ else }}3{{ end }}", "3"],
  ["{{ with .none }}1{{ else with .a }}{{ .b }}{{ end }}", "deep"],
  ["{{ range $i, $v := .list }}{{ $i }}{{ $v }}{{ . }}{{ end }}", "0xx1yy"],
  ["{{ range $k, $v := .map }}{{ $k }}{{ $v }}{{ end }}", "k2z1"],
  ["{{ range .none }}1{{ else }}empty{{ end }}", "empty"],
  ["{{ range $n := 5 }}{{ if eq $n 1 }}{{ continue }}{{ else if gt $n 2 }}{{ break }}{{ end }}{{ $n }}{{ end }}", "02"],
  ["a \n{{- /* gone */ -}}\n b {{- -1 -}} c", "ab-1c"],
  ['{{ "}}" }}{{ `\\d` }}', "}}\\d"],
  ['{{ define "t" }}<{{ . }}>{{ end }}{{ template "t" .a.b }}{{ block "u" 1 }}{{ . }}{{ end }}', "<deep>1"],
  [
    '{{ and .no .missing }} {{ or .a.b .missing }} {{ not .none }} {{ eq 1 2 1 }} {{ le "a" "b" }}',
    "false deep true true true",
  ],
  [
    '{{ index . "a-b" }} {{ index .list 1 }} {{ index . "missing" | default "d" }} {{ slice "abcd" 1 3 }}',
    "dash y d bc",
  ],
  ["{{ .n }} {{ 1e21 }} {{ 1.5e-7 }}", "1000000 1000000000000000000000 0.00000015"],
  ['{{ print "a" 1 2 }} {{ join "," (append .list "w" | sortAlpha) }} {{ toJson .a }}', 'a1 2 w,x,y {"b":"deep"}'],
  [
    '{{ urlquery "a b&c" }} {{ sanitize_regex "/api.v1+" }} {{ "a.b" | replace "." "$&" }}',
    "a+b%26c /api\\.v1\\+ a$&b",
  ],
])("%s", (source, expected) => {
  expect(text(source)).toBe(expected);
});

test.each([
  ["\n{{ .missing }}", 'the key "missing" is missing', 2],
  ["{{ .a.constructor }}", "missing", 1],
  ['{{ index . "missing" }}', "cannot be printed", 1],
  ["\n\n{{ printff 1 }}", "did you mean printf?", 3],
  ["{{ if true }}{{ $x := 1 }}{{ end }}\n{{ $x }}", "not declared", 2],
  ["{{ if true }}\n", "has no {{end}}", 1],
  ["{{ end }}", "closes nothing", 1],
  ["{{ .a", "not closed", 1],
  ["{{ .a-b }}", "index", 1],
  ['{{ eq 1 "1" }}', "compared", 1],
  ["{{ upper }}", "needs 1", 1],
  ['{{ fail "no good" }}', "no good", 1],
  ["{{ range 1000 }}{{ range 1000 }}{{ end }}{{ end }}", "cost limit", 1],
  ['{{ $s := "x" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}', "cost limit", 1],
  ['{{ define "t" }}{{ template "t" }}{{ end }}{{ template "t" }}', "too deeply", 1],
])("%j is an error", (source, message, line) => {
  expect(() => text(source)).toThrow(expect.objectContaining({ message: expect.stringContaining(message), line }));
});

describe("data in a directive", () => {
  const lines = (source, value) => printDirectives(run(source, value));

  test.each([
    ["balance {{.}}", "a b", 'balance "a b"'],
    ["balance {{.}} more", "a#b", 'balance "a#b" more'],
    ["# Reason: {{.}} for x", 'a "b" # c', '# Reason: a "b" # c for x'],
    ['description "{{.}}"', '"$HOME\\', String.raw`description "\"\$HOME\\"`],
    ["description {{ quote . }}", 'a "b"', String.raw`description "a \"b\""`],
    ["http-request set-header X {{.}}", "%[env(A)]", "http-request set-header X %%[env(A)]"],
    ["http-request redirect location {{.}}", "/a%20b", "http-request redirect location /a%%20b"],
    ["http-request deny if { path {{.}} }", "/a%20b", "http-request deny if { path /a%20b }"],
    ['acl a src {{ join " " . }}', ["a", "b c"], 'acl a src a "b c"'],
    ['{{ printf "timeout %s %s" "server" . }}', "1s x", 'timeout server "1s x"'],
    ["description a{{.}}", "", "description a"],
  ])("%s with %j", (source, value, expected) => {
    expect(lines(source, value)).toEqual([expected]);
  });

  test.each([
    ["balance {{.}}", "a\nb", "line break"],
    ["# {{.}}", "a\rb", "line break"],
    ["http-request set-header X {{.}} if TRUE", "", "is empty"],
    ['http-request set-header X "{{.}}" if TRUE', "", "is empty"],
    ["http-request deny if { src {{.}} }", "}", "condition"],
    ["http-request deny {{.}} TRUE", "unless", "condition"],
    ["http-request deny if {{.}}", "!TRUE", "operator"],
    ["acl a path {{.}} /etc/passwd", "-f", "flag"],
    ["acl a hdr({{.}}) x", "a),lower(", "brackets"],
    ["http-request set-header X %[req.hdr({{.}})]", "a)]%[env(A", "brackets"],
    ["http-request set-header X %[{{.}}]", "src]%[env(A)", "log-format item"],
    [`description "\${{.}}"`, "HOME", "environment variable"],
    ["description \\{{.}}", "x", "backslash"],
    ["{{.}} x", "backend", "keyword"],
    ["{{.}}", "option forwardfor", "keyword"],
    ["http-request new-action {{.}}", "%[env(A)]", "log format"],
    ['acl a src {{ join " " . }}', Array(70).fill("x"), "reads 64"],
  ])("%s refuses %j", (source, value, message) => {
    expect(() => lines(source, value)).toThrow(message);
  });
});
