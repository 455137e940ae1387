import { marked } from "marked";
import { describe, expect, test } from "vitest";
import { draftsFromLog } from "../../cli/compare/access-log.ts";
import { endpointsOf, endpointUrl } from "../../cli/compare/addresses.ts";
import { caseOf } from "../../cli/compare/cases.ts";
import { conduct } from "../../cli/compare/interview.ts";
import { hostFinder } from "../../cli/compare/log-hosts.ts";
import { parseLogLine } from "../../cli/compare/log-lines.ts";
import { pacer } from "../../cli/compare/pace.ts";
import { progress } from "../../cli/compare/progress.ts";
import { Proxies } from "../../cli/compare/proxies.ts";
import { tally } from "../../cli/compare/report.ts";
import { samplesOf } from "../../cli/compare/samples.ts";
import { sheetOf } from "../../cli/compare/wording.ts";
import { printed } from "../../cli/report/formats.ts";
import { parseRequest } from "../../shared/haproxy/explain/request.ts";

function fakeClock() {
  const clock = { time: 0, now: () => clock.time, sleep: async (time) => (clock.time += time) };
  return clock;
}

function question(url = "https://a.test/", traits = {}, more = {}) {
  const common = { purpose: "the path", method: "GET", headers: {}, isLogged: false, subjects: new Set() };
  return { ...common, request: parseRequest(url), traits: { headers: new Map(), ...traits }, ...more };
}

/** Each side is a function of how often it was asked, and gives `[status, headers]`. */
async function judged(sides, questions = [question()], { clock = fakeClock(), choice = {} } = {}) {
  const counts = { old: 0, new: 0 };
  const ask = async (side) => {
    const [status, headers = {}] = sides[side](counts[side]++);
    return {
      status,
      time: Date.UTC(2030, 0, 1),
      headers: Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, [value]])),
    };
  };
  const interview = {
    proxies: { ask, fault: async () => {} },
    clock,
    choice,
    ending: new AbortController(),
    onJudged() {},
  };
  return [...(await conduct(interview, questions)).values()];
}

describe("addresses", () => {
  test.each([
    [["203.0.113.1"], "http://203.0.113.1:80 https://203.0.113.1:443"],
    [["https://LB.example.com/"], "http://lb.example.com:80 https://lb.example.com:443"],
    [["2001:db8::1"], "http://[2001:db8::1]:80 https://[2001:db8::1]:443"],
    [["http://a:80"], "http://a:80"],
    [["https://a:8443", "http://a:8080"], "http://a:8080 https://a:8443"],
    [["a", "https://a:8443"], "http://a:80 https://a:8443"],
  ])("%j", (texts, urls) => {
    expect(Object.values(endpointsOf("old", texts)).map(endpointUrl).join(" ")).toBe(urls);
  });

  test.each([
    [["a:8080"], "put http:// or https:// before it"],
    [["http://a/shop"], "without a path"],
    [["http://a:70000"], "not the address of a proxy"],
    [["a", "b"], "two addresses for http"],
  ])("%j is refused", (texts, cause) => expect(() => endpointsOf("old", texts)).toThrow(cause));
});

test.each([
  ["/api(/|$)(.*)", ["/api/x", "/api/", "/api"]],
  ["/v1.0/(users|teams)/\\d{3}", ["/v1.0/users/111", "/v1.0/teams/111"]],
  ["(?i)/[^/]+/(?:a(b|c))?\\.png$", ["/x/ab.png", "/x/ac.png", "/x/.png"]],
  ["/(?!admin)(?<rest>[[:upper:]]+)", ["/X"]],
  ["/(?=a)b", []],
])("samples of %s", (pattern, samples) => expect(samplesOf(pattern)).toEqual(samples));

describe("the pace", () => {
  test("no second holds more turns than the rate, also after a pause", async () => {
    const [clock, times] = [fakeClock(), []];
    const turn = pacer(5, clock);
    const burst = () => Promise.all(Array.from({ length: 4 }, () => turn().then(() => times.push(clock.time))));
    await burst();
    clock.time = 10_000;
    await burst();
    expect(times).toEqual([0, 200, 400, 600, 10_000, 10_200, 10_400, 10_600]);
  });

  test("greetings and repeats wait for their turn too", async () => {
    const [clock, events] = [fakeClock(), []];
    const send = async ({ host }) =>
      events.push("send") && { status: host === "a" ? 200 : 404, headers: {}, peer: host };
    const endpoints = { old: endpointsOf("old", ["a"]), new: endpointsOf("new", ["b"]) };
    const proxies = new Proxies(endpoints, send, async () => events.push("turn"));
    await proxies.greet([]);
    await conduct({ proxies, clock, choice: {}, ending: new AbortController(), onJudged() {} }, [question()]);
    expect(events.join(" ")).toBe(("turn turn send send ".repeat(2) + "turn send ".repeat(9)).trim());
  });

  /** A proxy with `limit-rpm`, whose bucket already holds `level` requests. */
  async function againstLimit(count, level, total) {
    const [clock, capacity, refusals] = [fakeClock(), count + 1, []];
    const limiter = (emptyAt) => () => {
      if (emptyAt - clock.time > ((capacity - 1) * 60_000) / count) return refusals.push(clock.time) && [503];
      emptyAt = Math.max(emptyAt, clock.time) + 60_000 / count;
      return [200];
    };
    const limited = { key: "a", limits: [{ perMinute: { count, capacity }, rateStatus: 503 }] };
    const questions = Array.from({ length: total }, () => question(undefined, { limited }));
    const all = await judged({ old: limiter(0), new: limiter((level * 60_000) / count) }, questions, { clock });
    return { ...tally(all), refusals: refusals.length };
  }

  test("a tight limit is not tripped, and what it leaves no room for is untested", async () => {
    expect(await againstLimit(10, 0, 20)).toMatchObject({ alike: 5, differs: 0, untested: 15, refusals: 0 });
  });

  test("a limit that others have used up is waited for", async () => {
    expect(await againstLimit(60, 61, 5)).toMatchObject({ alike: 5, differs: 0, refusals: 1 });
  });

  test("a limited route that is closed differs", async () => {
    const limited = { key: "a", limits: [{ perSecond: { count: 1, capacity: 6 }, rateStatus: 503 }] };
    const [{ differences }] = await judged({ old: () => [200], new: () => [503] }, [question(undefined, { limited })]);
    expect(differences).toEqual([{ aspect: "status", old: "200", new: "503" }]);
  });
});

describe("answers", () => {
  const cookie = (text) => () => [200, { "set-cookie": text }];
  const to = (location) => (turn) => [302, { location: location.replace("#", `r${turn}${turn * 7919}`) }];
  const hsts = { "strict-transport-security": "max-age=1" };
  test.each([
    ["a status that varies on both", "alike", (n) => [n < 3 ? 200 : 404], () => [404]],
    ["a status that the old never gives", "differs", (n) => [n % 2 ? 200 : 404], () => [503]],
    ["a changing state", "alike", to("/in?state=#:/cart"), to("/in?state=x#:/cart")],
    ["the stable end of a state", "differs", to("/in?state=#:/cart"), to("/in?state=#:/")],
    ["an argument beside a state", "differs", to("/in?state=#"), to("/in?state=#&prompt=1")],
    ["an escape that changes nothing", "alike", to("/in?rd=/a?b=1"), to("/in?rd=%2Fa%3Fb%3D1")],
    ["an escape that does", "differs", to("/in?rd=/a?b&c"), to("/in?rd=/a?b%26c")],
    [
      "cookies a second apart",
      "alike",
      cookie("a=1; Expires=Wed, 02-Jan-30 00:00:00 GMT; Path=/"),
      cookie("a=2; path=/; expires=Wed, 02 Jan 2030 00:00:01 GMT"),
    ],
    ["a cookie that is no longer Secure", "differs", cookie("a=1; Secure"), cookie("a=1")],
    ["HSTS that is new", "differs", () => [200], () => [200, hsts]],
    ["HSTS that is lost on an error", "differs", () => [404, hsts], () => [404]],
    ["a guard that is gone", "opened", () => [401], () => [200]],
    ["a guard that holds only at times", "opened", () => [401], (n) => [n % 2 ? 401 : 200]],
    ["a client certificate that is not asked for", "opened", () => ["a refused handshake"], () => [200]],
    ["a sign-in that is gone", "opened", to("https://sso.test/login?state=#"), () => [200]],
    ["a refusal in other words", "differs", () => [401], () => [403]],
    ["a rate limit of the old proxy's", "untested", () => [429], () => [200]],
    ["a rate limit that is new", "differs", () => [200], () => [429]],
    ["a failure at times", "differs", () => [200], (n) => [n % 3 ? 200 : 502]],
    ["silence from one", "differs", () => [200], () => ["no answer in time"]],
  ])("%s: %s", async (_, verdict, old, now) => {
    expect((await judged({ old, new: now }))[0].verdict).toBe(verdict);
  });

  test("a weighted route is asked until a rare answer has had its chance", async () => {
    const sides = { old: (n) => [n === 9 ? 404 : 200], new: () => [404] };
    expect((await judged(sides, [question(undefined, { isWeighted: true })]))[0].verdict).toBe("alike");
  });

  test("flags choose the headers", async () => {
    const sides = { old: () => [200, { "x-pod": "a", via: "a" }], new: () => [200, { "x-pod": "b" }] };
    const aspects = async (choice) =>
      (await judged(sides, undefined, { choice }))[0].differences.map(({ aspect }) => aspect);
    expect(await aspects({})).toEqual(["header via"]);
    expect(await aspects({ compareHeader: ["x-pod"], ignoreHeader: ["via"] })).toEqual(["header x-pod"]);
  });
});

describe("access logs", () => {
  const common = '10.0.0.1 - - [01/Jan/2026:00:00:00 +0000] "GET /caf\\xC3\\xA9?a=1 HTTP/2.0" 200 5 "-" "curl"';
  test.each([
    [
      `[pod/a/b] 2026-01-01T00:00:00.1Z ${common} 80 0.002 [shop-web-80] [] 10.1.0.1:80 5 0.001 200 id`,
      { method: "GET", uri: "/caf%C3%A9?a=1", upstream: "shop-web-80" },
    ],
    [common, { method: "GET", uri: "/caf%C3%A9?a=1" }],
    [
      '{"vhost":"a.test","method":"HEAD","path":"/a","request_query":"b=1"}',
      { method: "HEAD", host: "a.test", uri: "/a?b=1" },
    ],
    [
      '{"httpRequest":{"requestMethod":"PUT","requestUrl":"https://a.test/a"}}',
      { method: "PUT", scheme: "https", host: "a.test", uri: "/a" },
    ],
    ['{"http_host":"a.test","request":"POST /a HTTP/1.1"}', { method: "POST", host: "a.test", uri: "/a" }],
    ["https://ann:secret@a.test?b#c", { method: "GET", scheme: "https", host: "a.test", uri: "/?b" }],
    ['{"broken', undefined],
  ])("%s", (line, logged) => expect(parseLogLine(line)).toEqual(logged));

  test("a line without a host goes by its upstream, or else by its path", () => {
    const view = (name, path) => ({
      paths: [{ host: `${name}.test`, path, target: { namespace: "ns", name, port: 80 } }],
    });
    const find = hostFinder([..."abcd"].map((name) => view(name, "/")).concat(view("e", "/api(/|$)(.*)")));
    const lines = [
      { uri: "/api/1", upstream: "ns-b-80" },
      { uri: "/api/1" },
      { uri: "/x" },
      { uri: "/", upstream: "other" },
    ];
    expect(lines.map(find)).toEqual([["b.test"], ["e.test"], [], []]);
  });

  test("ids do not use the limit up, and an endless log is left at it", async () => {
    function* endless() {
      yield* ["/hostless", "http://a.test/item/1", "http://a.test/item/2"];
      for (let n = 0; ; n++) yield `http://a.test/page${n}`;
    }
    const { drafts, remark } = await draftsFromLog(endless(), () => [], 3);
    expect(drafts.map(({ uri }) => uri)).toEqual(["/item/1", "/page0", "/page1"]);
    expect(remark).toMatch(/from 5 lines.*1 whose host could not be told; 1 like an earlier one.*--log-limit/);
  });
});

describe("a report", () => {
  const HOSTILE = "<img src=x> [a](https://a.test) **b** | @team \x1b[2J\u202e";

  async function reportIn(format) {
    const asked = question(
      "https://a.test/reset/Zm9vYmFy1234567890abcdef?who=annabel&n=77",
      { headers: new Map([["x-api-key", "value"]]) },
      { isLogged: true },
    );
    const old = {
      location: `/annabel/in?rd=${encodeURIComponent(asked.request.uri)}`,
      "x-frame-options": HOSTILE,
      "x-api-key": "hunter2",
      "set-cookie": "sid=hunter3",
    };
    const [judgement] = await judged({ old: () => [301, old], new: () => [301, { location: "/" }] }, [asked]);
    const cases = [caseOf(asked, judgement)];
    const objects = [
      { kind: "Ingress", namespace: "a", name: "b", verdict: "differs", hosts: [], requests: tally(cases), cases },
    ];
    const origin = { cluster: { context: "production", server: "https://198.18.0.1" }, date: "2030-01-02T03:04:05Z" };
    const summary = { objects: tally(objects), requests: tally(cases) };
    return printed({ origin, old: ["a"], new: ["b"], summary, remarks: [], objects }, sheetOf, format);
  }

  test.each(["text", "markdown", "json", "html"])(
    "in %s names its origin, and holds no secret or control character",
    async (format) => {
      const text = await reportIn(format);
      expect(text).toMatch(/production.*198\.18\.0\.1.*2030-01-02/s);
      expect(text).toMatch(/header location.*x-api-key.*cookie sid/s);
      expect(text).not.toMatch(/hunter|annabel|Zm9v|=77|(?!\n)[\p{Cc}\p{Cf}]/u);
    },
  );

  test("a proxy's answer stays text", async () => {
    expect(marked.parse(await reportIn("markdown")) + (await reportIn("html"))).not.toMatch(/<(img|a) |<strong>b/);
  });
});

test.each([
  [true, /^(\r.\[K[█░]{30} \d+ of 20[^\r]*){21}\r.\[K$/],
  [false, /^hawser: 2 of 20, 18 s left\n(hawser: [ -~]+\n){9}$/],
])("progress, where a terminal is %s", (isTTY, expected) => {
  const [clock, written] = [fakeClock(), []];
  const bar = progress(20, { isTTY, columns: 80, write: (text) => written.push(text) }, clock);
  for (clock.time = 1000; clock.time <= 20_000; clock.time += 1000) bar.advance();
  bar.end();
  expect(written.join("")).toMatch(expected);
});
