// The project's own parsers end on any input, with a result or a refusal of their own.
import { Duplex } from "node:stream";
import { setImmediate } from "node:timers/promises";
import { createContext, Script } from "node:vm";
import { describe, expect, test } from "vitest";
import { serveSpop } from "../../agent/waf/spop.ts";
import { DECLARATIONS, LISTED } from "../../shared/annotations/catalog.ts";
import { VALUE_TYPES } from "../../shared/annotations/custom/types.ts";
import { translate } from "../../shared/annotations/translate.ts";
import { InvalidValue, LONGEST_VALUE } from "../../shared/base/parser.ts";
import { checkPcre } from "../../shared/base/pcre.ts";
import { printDirectives } from "../../shared/base/template/directives.ts";
import { execute } from "../../shared/base/template/execute.ts";
import { STANDARD_FUNCTIONS } from "../../shared/base/template/functions.ts";
import { fieldsRead } from "../../shared/base/template/inspect.ts";
import { TemplateError } from "../../shared/base/template/values.ts";
import { templateOf } from "../../shared/haproxy/snippets/render.ts";
import { DEFAULT_SETTINGS as settings } from "../../shared/settings/schema.ts";
import { chance } from "../lab/generated/chance.js";
import { ARNS, HOSTILE, mutated, PATTERNS, plainValues, SNIPPETS } from "../lab/generated/values.js";
import { loadBalancer } from "../lab/load-balancers.js";
import { ingress, NGINX, service } from "../lab/objects.js";
import { runs } from "../lab/seed.js";
import { desiredFor, verdict } from "./model.js";

const random = chance();
const { below, pick, some, oneIn } = random;

/** A test's own timeout cannot interrupt a loop. At these sizes, quadratic work takes longer than this. */
const HANG_MS = Number(process.env.HANG_MS ?? 20_000);
const FAULT_OF_ITS_OWN = /call stack|Invalid (string|array) length|Cannot read|is not (a function|iterable)/;

const [call, context] = [new Script("read(input)"), createContext()];

/** The refusal's message, or undefined if the input was taken. Anything else fails the test. */
function refusalOf(read, input, Refusal = InvalidValue) {
  try {
    call.runInContext(Object.assign(context, { read, input }), { timeout: HANG_MS });
    return undefined;
  } catch (error) {
    if (error instanceof Refusal && !FAULT_OF_ITS_OWN.test(error.message)) return error.message;
    throw new Error(`${error.message}, for ${JSON.stringify(input.slice(0, 200))} (${input.length} characters)`);
  }
}

/** The text with a piece of its own, or a foreign one, repeated up to the length. */
function pumped(text, length) {
  const at = below(text.length + 1);
  const piece = pick([text.slice(at, at + 1 + below(8)), text + pick([..." ,\n|"]), pick(HOSTILE), "a "]) || "a";
  const filling = piece.repeat(Math.max(0, (length - text.length - 1) / piece.length));
  return text.slice(0, at) + filling + pick(["", '"', "!"]) + text.slice(at);
}

function scrambled(text) {
  return some([0], 3).reduce((result) => (result.length > 2000 ? result : mutated(random, result)), text);
}

/** Both outcomes must occur, or the inputs miss the parser. */
function expectBoth(refusals) {
  expect(new Set(refusals.map((refusal) => refusal === undefined))).toEqual(new Set([true, false]));
}

describe("annotation values", () => {
  const reader = (annotation) => (value) => {
    const annotations = { [annotation]: value };
    const object = DECLARATIONS.get(annotation).feature.on.includes("Ingress")
      ? ingress("a", { annotations })
      : loadBalancer("a", 80, [], { aws: { scheme: "internet-facing" }, annotations })[0];
    const { findings } = translate(object, { settings, configMap: {} });
    const errors = findings.filter(({ severity }) => severity === "error");
    const crash = errors.find(({ code }) => code === "RenderFailed");
    if (crash) throw new Error(`${annotation}: ${crash.message}`);
    if (errors[0]) throw new InvalidValue(errors[0].message);
  };
  const checked = LISTED.filter(({ key }) => !key.noEffect || key.noEffect.isChecked);
  const kinds = [...new Map(checked.map((one) => [one.key.parser.accepts, one])).values()];
  const attempts = (count, declarations, change) =>
    Array.from({ length: runs(count) }, () => pick(declarations)).map(({ annotation, key }) =>
      refusalOf(reader(annotation), change(pick(plainValues(key)))),
    );

  test("scrambled", () => expectBoth(attempts(600, checked, scrambled)));

  test("as long as they may be", () => expectBoth(attempts(40, kinds, (text) => pumped(text, LONGEST_VALUE))));

  test("any that is longer is refused", () => {
    const value = "a".repeat(LONGEST_VALUE + 1);
    for (const { annotation } of kinds) expect(() => reader(annotation)(value), annotation).toThrow(/262144 char/);
  });

  test("a list with a fault in each entry gets a hundred findings, and a word on the rest", () => {
    const aws = { "ssl-cert": ARNS[0], "ssl-ports": "a,".repeat(131_000) };
    const { findings } = translate(loadBalancer("a", 80, [], { aws })[0], { settings, configMap: {} });
    const own = findings.filter(({ annotation }) => annotation.endsWith("ssl-ports"));
    expect(own).toHaveLength(101);
    expect(own.at(-1).message).toContain("the rest are left out");
  });

  test.each([
    ["rewrite-target", `/${"$1".repeat(131_000)}`],
    ["configuration-snippet", `more_clear_headers ${"a ".repeat(131_000)};`],
  ])("%s takes more entries than a call takes arguments", (name, value) => {
    expect(refusalOf(reader(NGINX + name), value)).toBeUndefined();
  });

  const listed = (length, entry) => Array.from({ length }, (_, n) => entry(n.toString(16))).join();

  test.each([
    [{ "allowlist-source-range": listed(17_000, (n) => `${n}::/17`) }, 136_000],
    [{ "custom-http-errors": listed(9000, () => 404), "default-backend": "web" }, 1],
  ])("a very long list is rendered (%#)", (nginx, entries) => {
    const items = [...desiredFor(service("web"), ingress("a", { nginx })).items.values()];
    expect(items.filter(({ finding }) => finding?.severity === "error")).toEqual([]);
    expect(items.filter(({ kind }) => kind === "entry").length).toBeGreaterThan(entries);
  });

  test("thousands of aliases get a verdict", () => {
    const judged = (aliases) => expect(verdict(ingress("a", { nginx: { "server-alias": aliases } }))).toEqual([]);
    expect(
      refusalOf(
        judged,
        listed(20_000, (n) => `a${n}`),
      ),
    ).toBeUndefined();
  });

  test("of the custom annotations' types", () => {
    const texts = ["1h30m", "-12", "1.5e3", "true", '{"a":[{"b":1}]}'];
    const refusals = Object.values(VALUE_TYPES).flatMap(({ read }) =>
      Array.from({ length: runs(4) }, () => refusalOf(read, pumped(pick(texts), LONGEST_VALUE))),
    );
    expectBoth(refusals);
  });

  test.each(["configuration-snippet", "server-snippet", "auth-snippet", "modsecurity-snippet"])("%s", (name) => {
    const read = reader(NGINX + name);
    const blocks = () => some([...SNIPPETS, "if ($host) {", "location /a {", "}"], 3).join("\n");
    const inputs = Array.from({ length: runs(100) }, (_, n) =>
      n % 50 === 0 ? pumped(pick(SNIPPETS), pick([65_536, LONGEST_VALUE])) : oneIn(3) ? blocks() : scrambled(blocks()),
    );
    expectBoth([...SNIPPETS, ...inputs].map((input) => refusalOf(read, input)));
  });

  test.each([
    ["configuration-snippet", "a ".repeat(131_000), /does not end in a semicolon/],
    ["configuration-snippet", "location /a {".repeat(9), /deeper than 8 levels/],
    ["modsecurity-snippet", "#".repeat(65_537), /longer than 65536/],
    ["server-alias", `${"a,".repeat(131_000)}!`, /not a host name/],
  ])("%s past a limit (%#)", (name, value, refusal) => {
    expect(refusalOf(reader(NGINX + name), value)).toMatch(refusal);
  });
});

describe("regular expressions", () => {
  test("scrambled and pumped", () => {
    const inputs = Array.from({ length: runs(400) }, () => some(PATTERNS, 3).join(""));
    expectBoth(inputs.map((text) => refusalOf(checkPcre, oneIn(8) ? pumped(text, 2000) : scrambled(text))));
  });

  test.each([
    ["a".repeat(2001), /longer than 2000/],
    ["(".repeat(101), /deeper than 100/],
    ["a{1001}", /above 1000/],
    ["((ab){999}){999}", /more than 60000 bytes/],
    ["(a+)(?<=\\1)", /lookbehind/],
    ["(?<=(a|bc))", /lookbehind/],
    ["(?|(a)|(b))\\2", /names no group/],
    ["(?|(?<n>a)|(?<m>b))", /two names/],
    ["[\\xff-Ā]", /not a range/],
  ])("one that PCRE2 may not compile is refused (%#)", (pattern, refusal) => {
    expect(refusalOf(checkPcre, pattern)).toMatch(refusal);
  });

  test.each(["(?<!(foo|bar))x", "(?<=a|bc)", "(/[a-z]+){1,255}", "([0-9a-f]{2}){500}", "[à-ü]"])(
    "%s passes",
    (text) => {
      expect(refusalOf(checkPcre, text)).toBeUndefined();
    },
  );
});

describe("templates", () => {
  const DATA = { text: "a b", list: ["a", "(", 1], map: { a: { b: 1 } }, long: "a(".repeat(30_000) };
  const render = (template) => {
    const parsed = templateOf({ template });
    fieldsRead(parsed);
    printDirectives(execute(parsed, DATA, STANDARD_FUNCTIONS, { steps: 100_000 }));
  };
  const refusal = (source) => refusalOf(render, source, TemplateError);

  const operands = ["$x", "$x", "$", "$.text", "$.list", "$.map", "$.long", '""', '"%s"', "0", "3", "1e9", "nil"];
  const value = (depth) =>
    depth === 0 || oneIn(3)
      ? pick(operands)
      : `(${pick(Object.keys(STANDARD_FUNCTIONS))} ${some([0], 3)
          .map(() => value(depth - 1))
          .join(" ")})`;
  const action = (depth) =>
    pick([
      () => `{{ ${value(2)} }}`,
      () => `{{ range 60 }}{{ $x = ${value(2)} }}{{ end }}`,
      () => pick(["a ", '"', "\n", "%[", "{# a #}", "{{/* a */}}"]),
      () => (depth === 0 ? "" : `{{ ${pick(["if", "with", "range"])} ${value(1)} }}${action(depth - 1)}{{ end }}`),
    ])();

  test("generated, scrambled and pumped", () => {
    const inputs = Array.from({ length: runs(600) }, (_, n) => {
      const source = `{{ $x := $.list }}a ${some([0], 4)
        .map(() => action(2))
        .join("")}{{ $x }}`;
      return n % 100 === 0 ? pumped(source, 2 ** 20) : oneIn(4) ? scrambled(source) : source;
    });
    expectBoth(inputs.map(refusal));
  });

  test.each([
    ["a".repeat(2 ** 20 + 1), /longer than 1048576/],
    ["{{ if 1 }}".repeat(20_000), /deeper than 200/],
    [`{{ if 0 }}${"{{ else if 0 }}".repeat(20_000)}`, /deeper than 200/],
    [`{{ ${"(".repeat(20_000)} }}`, /more than 1000 words/],
    [`{{ ${".a".repeat(20_000)} }}`, /more than 1000 words/],
    ["{{ $a := 1 }}".repeat(501), /more than 500 variables/],
    ['{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}', /too deeply/],
    [
      `{{ define "a" }}${"{{ if 1 }}".repeat(190)}{{ template "a" }}${"{{ end }}".repeat(191)}{{ template "a" }}`,
      /too deeply/,
    ],
    ["{{ $x := 1 }}{{ range 60 }}{{ $x = list $x $x }}{{ end }}{{ $x }}", /1000000 steps to print/],
    ['{{ $x := 1 }}{{ range 60 }}{{ $x = dict "a" $x "b" $x }}{{ end }}{{ $x }}', /1000000 steps to print/],
    ["{{ $x := 1 }}{{ range 1000 }}{{ $x = list $x }}{{ end }}{{ $x }}", /deeper than 100/],
    ['{{ $x := .list }}{{ range 60 }}{{ $x = splitList "-" $x }}{{ end }}', /cost limit/],
    [
      '{{ $x := 1 }}{{ range 15 }}{{ $x = list $x $x }}{{ end }}{{ range 9999 }}{{ contains "a" $x }}{{ end }}',
      /cost limit/,
    ],
    ["{{ index .map .list }}", /cannot be a key/],
    ['{{ replace "" .long .long }}', /1000000 steps to print/],
    ['{{ join .long (splitList "a" .long) }}', /1000000 steps to print/],
    ["a {{ .long }}){{ .long }}", /line longer than 65536/],
    [`${"{# ".repeat(300_000)}{{`, /not closed/],
  ])("past a limit (%#)", (source, message) => expect(refusal(source)).toMatch(message));
});

describe("SPOE frames", () => {
  const text = (word) => [word.length, ...Buffer.from(word)];
  const framed = (bytes) => [0, 0, bytes.length >> 8, bytes.length & 255, ...bytes];
  const HELLO = [1, 0, 0, 0, 1, 0, 0, ...text("max-frame-size"), 3, 252, 240, 6];
  const NOTIFY = [3, 0, 0, 0, 1, 7, 1, ...text("m"), 2, ...text("a"), 9, ...text("bc"), ...text("d"), 6, 1, 2, 3, 4];

  /** The error that ended the connection, or else the number of replies. */
  async function outcomeOf(bytes) {
    const replies = [];
    const write = (chunk, _encoding, done) => done(void replies.push(chunk));
    const socket = new Duplex({ read() {}, write }).on("error", () => {});
    serveSpop(socket, async () => "pass");
    const cut = below(bytes.length);
    for (const chunk of [bytes.slice(0, cut), bytes.slice(cut)]) socket.push(Buffer.from(chunk));
    await setImmediate();
    return socket.errored?.message ?? replies.length;
  }

  test("a damaged one is answered, skipped, or ends its connection with a reason", async () => {
    const outcomes = new Set();
    for (let turn = 0; turn < runs(1000); turn += 1) {
      const bytes = [...pick([HELLO, NOTIFY])];
      const junk = Array(pick([0, 1, 1, 200])).fill(pick([255, 240, 0, below(256)]));
      bytes.splice(below(bytes.length), pick([0, 1, 99]), ...junk);
      outcomes.add(await outcomeOf([...framed(bytes), ...framed(NOTIFY)]));
    }
    expect([...outcomes].filter((outcome) => !/^[12]$|\ba frame\b/.test(outcome))).toEqual([]);
    expect([...outcomes]).toEqual(expect.arrayContaining([2, "a frame ends in the middle of a value"]));
  });

  test("past a limit", async () => {
    expect(await outcomeOf([1, 0, 0, 1])).toBe("a frame has more than 16777216 bytes");
    expect(await outcomeOf(framed([3, 0, 0, 0, 1, ...Array(20).fill(255)]))).toMatch(/more than 64 bits/);
  });
});
