import { describe, expect, test } from "vitest";
import { compileRules } from "../../shared/annotations/custom/compile.ts";
import { expand } from "../../shared/annotations/custom/expand.ts";
import { Cluster } from "../../shared/app/cluster.ts";
import { judge } from "../../shared/app/judge.ts";
import { custom, MAXCONN, OWNED_TIMEOUTS, REQUEST_ID, TIMEOUT_SERVER, validationRules } from "../e2e/custom/rules.js";
import { controllerMap, ingress, service } from "../lab/objects.js";

describe("what is printed is what was checked", () => {
  const outcome = (type, text, template = "x {{.}}") => {
    const { rules } = compileRules(validationRules({ x: { type, rule: "true", template } }).spec, {});
    const result = expand(rules[0], text, { BACKEND: "real" });
    return result.error ?? result.join("\n");
  };

  test.each([
    ["duration", { "60s": "60s", "1.5s": "1500ms", "1m30s": "90s", "+5s": "5s", "0.5ms": "500us", 0: "0" }],
    ["int", { "+5": "5", "010": "10", "-9223372036854775808": "-9223372036854775808" }],
    ["uint", { "18446744073709551615": "18446744073709551615" }],
    ["bool", { 1: "true", T: "true", False: "false" }],
    ["float", { "1e6": "1000000", ".5": "0.5" }],
    ["string", { "roundrobin\n": "roundrobin" }],
  ])("%s", (type, cases) => {
    for (const [text, printed] of Object.entries(cases)) expect(outcome(type, text)).toBe(`x ${printed}`);
  });

  test.each([
    ["duration", ["500", "1d", "-5s", "5ns"]],
    ["int", ["0x10", "1_000", "1.0", "9223372036854775808"]],
    ["uint", ["+5", "-1"]],
    ["bool", ["yes", "on"]],
    ["float", ["NaN", "inf", "1e999"]],
    ["json", ["[]", '"a"', "null", "{", '{"n": 1e999}', `{"a":${"[".repeat(5000)}${"]".repeat(5000)}}`]],
  ])("%s refuses", (type, texts) => {
    for (const text of texts) expect(outcome(type, text)).toContain("validation failed for rule 'x'");
  });

  test("JSON numbers stay whole, missing keys are errors, and no key replaces a variable", () => {
    expect(outcome("json", '{"n": 1000000}', "maxconn {{.n}}")).toBe("maxconn 1000000");
    expect(outcome("json", '{"n": null}', "maxconn {{.n}}")).toContain("cannot be printed");
    expect(outcome("json", "{}", "maxconn {{.n}}")).toContain('the key "n" is missing');
    const forged = '{"BACKEND": "forged", "FRONTEND": "forged"}';
    expect(outcome("json", forged, '# {{.BACKEND}}{{.FRONTEND}}{{ index . "FRONTEND" }}{{ len . }}')).toBe("# real0");
  });

  test("the dot is the typed value, however it is spelt", () => {
    expect(outcome("bool", "false", "{{ if not . }}no {{ end }}option x {{ .value }}")).toBe("no option x false");
    expect(outcome("int", "7", "{{ if gt . 5 }}retries {{ add . 1 }}{{ end }}")).toBe("retries 8");
    expect(outcome("int", "7", "")).toBe("x 7");
  });
});

describe("the verdict", () => {
  const rules = validationRules({
    "timeout-server": TIMEOUT_SERVER,
    maxconn: MAXCONN,
    "request-id": REQUEST_ID,
    owned: OWNED_TIMEOUTS,
    front: { ...MAXCONN, section: "frontend" },
    team: { ...MAXCONN, namespaces: ["team"] },
    named: { ...MAXCONN, resources: ["default_svc_shop_http"] },
    door: { ...MAXCONN, ingresses: ["front"] },
  });
  const verdict = (object, options = {}) => {
    const cluster = new Cluster({ configMap: "hawser/hawser", customValidationRules: "hawser/rules", ...options });
    cluster.set("ValidationRules", "hawser/rules", rules);
    return judge(cluster, object).map(({ severity, code, message }) => `${severity} ${code}: ${message}`);
  };
  const onService = (annotations, name = "web") => verdict(service(name, [], { annotations })[0]);
  const said = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));

  test("good values, and other tools' annotations, get none", () => {
    const values = {
      "timeout-server": "60s",
      named: "10",
      door: "10",
      "request-id": '{"hdr":"ip","domain":"10.0.0.1"}',
    };
    expect(
      onService({ ...custom(values), "backend.other.io/maxconn": "x", "example.com/team-owner": "x" }, "shop"),
    ).toEqual([]);
    expect(
      verdict(controllerMap({}, {}, { ...custom({ team: "10" }), ...custom({ front: "10" }, "frontend") })),
    ).toEqual([]);
  });

  test("every bad value is an error, with the part that failed", () => {
    const owned = JSON.stringify({
      owner: "a\nhttp-request deny",
      reason: "",
      server: "1",
      server_fin: "1",
      tarpit: "1",
    });
    expect(onService(custom({ maxconn: "5", owned, "timeout-server": "60" }))).toEqual(
      said(/^error InvalidAnnotation: .*maxconn.*'5'.*'value >= 10'/, /^error .*line break/, /^error .*Use a duration/),
    );
  });

  test("a breach of scope is an error", () => {
    const breach = /^error AnnotationOutOfScope/;
    expect(
      onService({ ...custom({ front: "10", team: "10", named: "10" }), ...custom({ front: "10" }, "frontend") }),
    ).toEqual(said(breach, breach, breach, breach));
    expect(verdict(controllerMap({}, {}, custom({ maxconn: "10" }, "frontend")))).toEqual(said(breach));
    const options = { enableCustomAnnotationsOnIngress: true };
    expect(verdict(ingress("back", { annotations: custom({ door: "10" }) }), options)).toEqual(said(breach));
    expect(verdict(ingress("front", { annotations: custom({ door: "10" }) }), options)).toEqual([]);
  });

  test.each([
    "backend.example.com/maxcon",
    "backend.exmaple.com/maxconn",
    "example.com/maxconn",
    "backends.example.com/maxconn",
  ])("%s is a warning that names the right key", (key) =>
    expect(onService({ [key]: "10" })).toEqual(said(/^warning UnknownAnnotation.*mean backend.example.com\/maxconn\?/)),
  );

  test("an Ingress needs the flag, and another class's is left alone", () => {
    const annotations = custom({ maxconn: "1" });
    expect(verdict(ingress("a", { annotations }))).toEqual(
      said(/^warning NoEffect.*--enable-custom-annotations-on-ingress/),
    );
    expect(verdict(ingress("a", { annotations, className: "other" }))).toEqual([]);
  });

  test.each([
    [{ rule: "value >" }, "x.rule: the rule does not compile"],
    [{ rule: "value.matches('a')" }, "does not fit the type int"],
    [{ type: "duration", rule: "value > 5" }, "does not fit the type duration"],
    [{ template: "a\n{{ if . }}" }, "x.template: line 2"],
    [{ template: "a {{ .BACKNED }}" }, "did you mean .BACKEND?"],
    [{ template: "maxconn {{.}}\nbackend mine" }, "would start a new section"],
    [{ type: "integer" }, "x.type"],
    [{ gaurd: true }, "Did you mean guard?"],
  ])("the rule %j is refused", (change, message) => {
    expect(verdict(validationRules({ good: MAXCONN, x: { ...MAXCONN, ...change } }))).toEqual([
      expect.stringContaining(message),
    ]);
  });

  test("rules need a prefix", () => {
    expect(verdict(validationRules({}, ""))).toEqual(said(/^error InvalidRule: spec.prefix/));
  });
});
