// The usual patterns, rewrites and fixed headers are data for HAProxy's own rules, and must act as nginx does.
import { describe, expect, test } from "vitest";
import { useOracle } from "../../lab/nginx.js";
import { HAPROXIES, nginxIngress } from "../../lab/suite.js";
import { expectAlike, withSnippets } from "./snippet-support.js";

const pattern = (path, service) => ({ path, service, type: "ImplementationSpecific" });

const REWRITES = [
  ["/api(/|$)(.*)", "/$2"],
  ["/api(/|$)(.*)", "/v2$1$2"],
  ["/api(/|$)(.*)", "/v2/$2"],
  ["/api($|/)(.*)$", "/v2$2"],
  ["/api/?(.*)", "/$1"],
  ["/api(.*)", "/v2$1"],
  ["/api/(.*)", "/v2/$1"],
  ["/api(/.*)", "$1"],
  ["/api(/.*|$)", "/v2$1"],
  ["/api(/.*)?$", "/v2$1"],
  ["/()(.*)", "/v2/$2"],
  ["/(.*)", "/$1"],
];
const PATHS = ["/", "/api", "/API/", "/api/a/b.c?d=/e", "/api/a?", "/apiary", "/api//a", "/%61pi/a%20b", "/api/a;b=c/"];

/** Simple patterns among others that only PCRE can match, some of them narrower and some wider. */
const MIXED = [
  "/a/b/c$",
  "/a/b/?$",
  "/a/\\d+/x",
  "/a/1/x/y.*",
  "/a(/|$)",
  "/[ab]/long-path",
  "/a\\.b",
  "/ab?c",
  "/b|/c",
];
const MIXED_PATHS = "/a /a/ /ab /abc /ac /a.b /axb /a/b /A/B/ /a/b/c /a/b/c/ /a/1/x /a/1/x/y /a/long-path /b /d".split(
  " ",
);

const HEADERS = `more_set_headers "X-Frame-Options: DENY" "X-Old: new";
  more_clear_headers X-Gone; more_set_headers "X-Emptied:";
  add_header X-Old added; add_header X-Always "${"long ".repeat(60)}end" always;
  proxy_set_header X-Team blue; more_clear_input_headers X-Secret;`;

const OBJECTS = [
  ...REWRITES.map(([path, target], at) =>
    nginxIngress(`rewrite-${at}`, { paths: [pattern(path)], nginx: { "rewrite-target": target } }),
  ),
  nginxIngress("mixed", {
    paths: MIXED.map((path, at) => pattern(path, `app-${at}`)),
    nginx: { "use-regex": "true" },
  }),
  withSnippets("headers", { location: HEADERS }),
  ...Object.entries({ fixed: "/new", captured: "/new/$2" }).map(([name, target]) =>
    withSnippets(name, {
      location: "proxy_set_header X-Uri $uri;",
      paths: [pattern("/api(/|$)(.*)")],
      nginx: { "rewrite-target": target },
    }),
  ),
];
const apps = Object.fromEntries(MIXED.map((_, at) => [`app-${at}`, {}]));

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useOracle({ haproxy, objects: OBJECTS, apps });

  test.each(REWRITES.map((pair, at) => [...pair, at]))("%s is rewritten to %s", async (_, __, at) => {
    const seen = await Promise.all(PATHS.map((path) => expectAlike(lab, `rewrite-${at}.test${path}`)));
    expect(seen.filter(({ pod }) => pod).length).toBeGreaterThan(4);
  });

  test.each([
    ["fixed", "/new"],
    ["captured", "/new/a"],
  ])("a header's variable is the path after a %s rewrite", async (name, path) => {
    expect((await expectAlike(lab, `${name}.test/api/a`)).pod.headers["x-uri"]).toBe(path);
  });

  test("the first pattern that matches wins, whether a map or a script finds it", async () => {
    const seen = await Promise.all(MIXED_PATHS.map((path) => expectAlike(lab, `mixed.test${path}`)));
    expect(new Set(seen.flatMap(({ pod }) => pod?.app ?? [])).size).toBe(MIXED.length);
  });

  test.each([200, 404])("fixed headers are set, added and removed on a %d", async (status) => {
    const ofPod = JSON.stringify({ "x-old": ["a", "b"], "x-gone": "1", "x-emptied": "1" });
    const headers = { "x-status": status, "x-respond": ofPod, "x-team": "red", "x-secret": "1" };
    const seen = await expectAlike(lab, "headers.test/", { headers });
    expect([seen.headers["x-old"], seen.pod.headers["x-team"]]).toEqual([
      status === 200 ? "new, added" : "new",
      "blue",
    ]);
  });
});
