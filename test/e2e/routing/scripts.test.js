// What requests cost HAProxy's Lua. A script of the admin's shares its state, and so can count.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { expectNoReload, nginxIngress, useProxy } from "../../lab/suite.js";
import { snippets } from "../snippets/settings.js";

const COUNTER = `
local hawser = require("hawser")
local lookup, lookups = hawser.lookup, 0
function hawser.lookup(key)
  if key:find("^default_") or key:find("|patterns$") then lookups = lookups + 1 end
  return lookup(key)
end
local unescape, decoded = hawser.unescape, 0
function hawser.unescape(text)
  if text:find("^large%-") then decoded = decoded + #text end
  return unescape(text)
end
core.register_fetches("usage", function()
  collectgarbage()
  return string.format('{"lookups":%d,"decoded":%d,"kib":%.0f}', lookups, decoded, collectgarbage("count"))
end)`;

const folder = mkdtempSync(join(tmpdir(), "script-"));
writeFileSync(join(folder, "counter.lua"), COUNTER);
afterAll(() => rmSync(folder, { recursive: true }));

const pattern = (path) => ({ path, type: "ImplementationSpecific" });
const headerSnippet = (value) => ({ "configuration-snippet": `more_set_headers "X-A: ${value}" "X-B: b";` });
const settings = snippets(
  {
    "global-settings-990-counter": `lua-load-per-thread ${join(folder, "counter.lua")}`,
    "status-extra-300-usage":
      "http-request return status 200 content-type text/plain lf-string %[lua.usage] if { path /usage }",
  },
  { tune: { threads: 1 } },
);

const lab = useProxy({
  objects: [
    settings,
    nginxIngress("rewrite", { paths: [pattern("/api(/|$)(.*)")], nginx: { "rewrite-target": "/$2" } }),
    nginxIngress("fixed", { nginx: headerSnippet("a") }),
    nginxIngress("variable", { nginx: headerSnippet("$host") }),
  ],
});
const usage = async () => JSON.parse((await lab.proxy.request("/usage", { port: 8404 })).text);

test("the usual rewrite and fixed headers run no script", async () => {
  const before = await usage();
  expect((await lab.proxy.request("rewrite.test/api/a")).echo.url).toBe("/a");
  expect((await lab.proxy.request("fixed.test")).headers).toMatchObject({ "x-a": "a", "x-b": "b" });
  expect((await usage()).lookups).toBe(before.lookups);
  expect((await lab.proxy.request("variable.test")).headers["x-a"]).toBe("variable.test");
  expect((await usage()).lookups).toBeGreaterThan(before.lookups);
});

test("the earlier versions of a host with many patterns do not pile up", async () => {
  const [before, sizes] = [await usage(), []];
  await expectNoReload(lab.proxy, async () => {
    for (let edit = 0; edit < 7; edit += 1) {
      const paths = Array.from({ length: 1000 }, (_, number) => pattern(`/(a|b)/${number || `v${edit}`}/\\d+`));
      await lab.proxy.apply(nginxIngress("many", { paths, nginx: { "use-regex": "true" } }));
      expect(await lab.proxy.status(`many.test/a/v${edit}/1`)).toBe(200);
      sizes.push((await usage()).kib);
    }
  });
  const ofFirst = sizes[0] - before.kib;
  expect(ofFirst).toBeGreaterThan(200);
  expect(Math.max(...sizes) - sizes[0]).toBeLessThan(1.5 * ofFirst);
});

test("large values that are in use stay decoded, so no tenant's push another's out", async () => {
  const names = Array.from({ length: 12 }, (_, number) => `large-${number}`);
  const lines = (name) => Array.from({ length: 150 }, (_, at) => `set $a "${name}-${at}${"!".repeat(300)}";`).join("");
  await lab.proxy.apply(names.map((name) => nginxIngress(name, { nginx: { "configuration-snippet": lines(name) } })));
  const askAll = async () => {
    for (const name of names) expect(await lab.proxy.status(`${name}.test`)).toBe(200);
    return usage();
  };
  const before = await usage();
  const [first, second] = [await askAll(), await askAll()];
  expect(first.decoded - before.decoded).toBeGreaterThan(1_500_000);
  expect(second.decoded).toBe(first.decoded);
});
