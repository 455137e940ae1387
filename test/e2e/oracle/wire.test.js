// The same requests go to nginx and to hawser. The pod and the client must get the same, but for what is declared.
import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { preview } from "../../../cli/migrate/migrate.ts";
import { DIFFERENCES } from "../../../shared/app/differences/index.ts";
import { useOracle } from "../../lab/nginx.js";
import { useScratch } from "../../lab/scratch.js";
import { runs, timeLimit } from "../../lab/seed.js";
import { HAPROXIES, ingress } from "../../lab/suite.js";
import { GENERATED, INGRESSES, WRITTEN } from "./wire-cases.js";
import { bytePod, head, OK, sendBytes, sendFrames } from "./wire-lab.js";
import { TOLERATED } from "./wire-tolerated.js";

function send(proxy, { method, target, version, host, headers, body }) {
  const lines = [...headers, ...(body === undefined ? [] : [`Content-Length: ${body.length}`])];
  if (version !== "2") {
    const start = [`${method} ${target} HTTP/${version}`, ...(host === null ? [] : [`Host: ${host}`])];
    return sendBytes(proxy, head(start, lines) + (body ?? ""));
  }
  const fields = lines.map((line) => line.split(/: (.*)/s)).filter(([name]) => name !== "Keep-Alive");
  return sendFrames(
    proxy,
    { ":method": method, ":path": target, ":authority": host, ...Object.fromEntries(fields) },
    body,
  );
}

/** Each hop has its own. The oracle keeps no connections to pods, and ingress-nginx does. */
const isFraming = ([name, value]) =>
  /^transfer-encoding$/i.test(name) || /^connection:(close|keep-alive)$/i.test(`${name}:${value}`);

/** In the order of their names, and without what changes from one request to the next. */
function comparable(headers = []) {
  return headers
    .filter((header) => !isFraming(header))
    .map(([name, value]) => {
      const isNow = /^date$/i.test(name) && Math.abs(Date.parse(value) - Date.now()) < 60_000;
      return [name, isNow ? "now" : value.replace(/^[\da-f]{32}$/, "an id")];
    })
    .sort(([a], [b]) => a.toLowerCase().localeCompare(b.toLowerCase()));
}

/** So that a failure can be read. */
const shortened = (view) => JSON.parse(JSON.stringify(view).replace(/(.)\1{99,}/g, (run) => `${run.length}×${run[0]}`));

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const [pod, guard] = [bytePod(), bytePod()];
  const lab = useOracle({ apps: { pod: { server: pod }, guard: { server: guard } }, objects: INGRESSES, haproxy });

  async function observe(proxy, request) {
    Object.assign(pod, { seen: [], reply: request.reply ?? OK });
    Object.assign(guard, { seen: [], reply: request.verdict ?? OK });
    const { status, line, headers, body, interim } = await send(proxy, request);
    const received = ({ seen }) =>
      seen.map(({ line, headers, body }) => ({ line, headers: comparable(headers), body }));
    const client = { status, line, headers: comparable(headers), body, interim };
    return { client, pod: received(pod), guard: received(guard) };
  }

  const taken = new Set();

  async function expectAlike(parts) {
    const request = { method: "GET", target: "/", version: "1.1", host: "app.test", headers: [], ...parts };
    const views = { nginx: await observe(lab.nginx, request), hawser: await observe(lab.proxy, request) };
    for (const tolerance of TOLERATED) {
      if (isDeepStrictEqual(views.nginx, views.hawser)) break;
      const before = structuredClone(views);
      tolerance.allow(views, request);
      if (!isDeepStrictEqual(before, views)) taken.add(tolerance);
    }
    expect(shortened(views.hawser)).toEqual(shortened(views.nginx));
  }

  test.each(Object.entries(WRITTEN))("%s", (_, request) => expectAlike(request));

  test("generated requests", { timeout: timeLimit(30_000) }, () =>
    fc.assert(fc.asyncProperty(GENERATED, expectAlike), { numRuns: runs(250) }),
  );

  test("none of the tolerances is idle", async () => {
    // They have run already, unless this test runs alone.
    if (taken.size < TOLERATED.length) for (const request of Object.values(WRITTEN)) await expectAlike(request);
    expect(TOLERATED.filter((one) => !taken.has(one))).toEqual([]);
  });
});

const { write } = useScratch();

test.each([...new Set(TOLERATED.map(({ topic }) => topic))])("migrate names the difference: %s", async (topic) => {
  const { text } = await preview([write("input.yaml", [ingress("shop", { className: "nginx" })])], { format: "json" });
  expect(JSON.parse(text).remarks).toContain(DIFFERENCES.find((one) => one.topic === topic).summary);
});
