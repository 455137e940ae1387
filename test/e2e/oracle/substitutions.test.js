import { createHash } from "node:crypto";
import { once } from "node:events";
import { get } from "node:http";
import { connect } from "node:http2";
import { buffer, json } from "node:stream/consumers";
import { setImmediate as turn } from "node:timers/promises";
import { gunzipSync, gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { useOracle } from "../../lab/nginx.js";
import { runs, timeLimit } from "../../lab/seed.js";
import { controllerMap, expectNoReload, HAPROXIES, until } from "../../lab/suite.js";
import { expectAlike, withSnippets } from "./snippet-support.js";

const held = [];

/** Answers with the `pieces` of the request's JSON, each in a write of its own. At /held the test writes the body. */
async function site(request, response) {
  const {
    pieces = [],
    times = 1,
    headers = {},
    hasLength,
    trailers,
    closes,
  } = request.method === "POST" ? await json(request) : {};
  if (request.headers["x-hawser-substitutions"]) return response.writeHead(400).end();
  if (closes) response.removeHeader("transfer-encoding");
  const length = hasLength && { "content-length": Buffer.byteLength(pieces.join("")) * times };
  if (request.headers["x-length"]) response.setHeader("content-length", request.headers["x-length"]);
  response.writeHead(200, { "content-type": "text/html; charset=utf-8", ...length, ...headers }).flushHeaders();
  if (request.url === "/held") return held.push(response);
  if (request.url === "/packed") return response.end(gzipSync(pieces.join(""), { level: 0 }));
  for (const piece of pieces) {
    response.write(piece.repeat(times));
    await turn();
  }
  if (trailers) response.addTrailers(trailers);
  response.end();
}

const LONG = "y".repeat(3000);
const SNIPPETS = {
  theme: `proxy_set_header Accept-Encoding ""; sub_filter '</head>' '<link href="//$host$uri.css">\n</head>';`,
  all: "sub_filter aab X; sub_filter ab ''; sub_filter bba $arg_to; sub_filter_once off; sub_filter_types *;",
  once: "sub_filter aab X; sub_filter b bb; sub_filter_types application/json; sub_filter_last_modified on;",
  links: `sub_filter 'href="/' 'href="/prefix/long/'; sub_filter gone ''; sub_filter_once off;`,
  address: "sub_filter here $request_uri;",
  growing: `sub_filter x ${LONG}; sub_filter_once off;`,
};
const asking = (answer) => ({ body: JSON.stringify(answer) });
const sha = (bytes) => createHash("sha256").update(bytes).digest("hex");

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useOracle({
    haproxy,
    apps: { site: { handler: site } },
    objects: Object.entries(SNIPPETS).map(([name, location]) => withSnippets(name, { location, service: "site" })),
  });
  const page = { pieces: ["<HEAD></HE", "AD>é</head>"], hasLength: true };
  const changed = '<HEAD><link href="//theme.test/a.css">\n</head>é</head>';

  test("HTML is changed once, whatever its case, and other types pass", async () => {
    const headers = { etag: '"1"', "last-modified": "Thu, 01 Jan 2026 00:00:00 GMT" };
    expect((await expectAlike(lab, "theme.test/a", asking({ ...page, headers }))).text).toBe(changed);
    const other = { ...page, headers: { ...headers, "content-type": "application/json" } };
    expect((await expectAlike(lab, "theme.test/a", asking(other))).text).toBe(page.pieces.join(""));
    expect((await expectAlike(lab, "once.test/", asking({ ...other, pieces: ["b"] }))).headers.etag).toBe('W/"1"');
    await expectAlike(lab, "theme.test/a", { method: "HEAD" });
    await expectAlike(lab, "theme.test/a", asking({ hasLength: true }));
  });

  test(
    "generated bodies come out as nginx's do, wherever they are cut",
    async () => {
      const pieces = fc.array(fc.string({ unit: fc.constantFrom(..."aAbbc"), maxLength: 9 }), { maxLength: 8 });
      const cases = [fc.constantFrom("all", "once"), pieces, fc.constantFrom(1, 1, 4001), fc.boolean()];
      let changes = 0;
      const property = fc.asyncProperty(...cases, async (host, parts, times, hasLength) => {
        const { text = "" } = await expectAlike(
          lab,
          `${host}.test/?to=ab`,
          asking({ pieces: parts, times, hasLength }),
        );
        changes += Number(text !== parts.map((part) => part.repeat(times)).join(""));
      });
      await fc.assert(property, { numRuns: runs(80) });
      expect(changes).toBeGreaterThan(30);
    },
    timeLimit(60_000),
  );

  test("a page with a length ends properly, whatever its size, also if its end is replaced by nothing", async () => {
    const link = `<a href="/x">${"t".repeat(487)}`;
    for (let count = 16; count < 140; count += 8) {
      for (const end of ["", "gone"]) {
        await expectAlike(lab, "links.test/", asking({ pieces: [link.repeat(count) + end], hasLength: true }));
      }
    }
    const pieces = [`${"t".repeat(16_384)}gone${"gone".repeat(100)}`];
    expect((await expectAlike(lab, "links.test/", asking({ pieces, hasLength: true }))).text).toHaveLength(16_384);
  });

  test("a page with a length ends properly if its last part comes late and is replaced by nothing", async () => {
    const request = get({ host: lab.proxy.address, path: "/held", headers: { host: "links.test", "x-length": 9 } });
    const [answer] = await once(request, "response");
    const pod = held.pop();
    pod.write("start");
    await once(answer, "readable");
    pod.end("gone");
    expect(String(await buffer(answer))).toBe("start");
  });

  test("a replacement may hold the longest address", async () => {
    const path = `/${"a%20".repeat(1975)}`;
    expect((await expectAlike(lab, `address.test${path}`, asking({ pieces: ["here"] }))).text).toBe(path);
  });

  test("bodies that grow far beyond the buffer arrive whole, many at once on one HTTP/2 connection", async () => {
    const session = connect(`https://${lab.proxy.address}`, { servername: "growing.test", rejectUnauthorized: false });
    onTestFinished(() => session.destroy());
    const streams = Array.from({ length: 8 }, () => {
      const stream = session.request({ ":authority": "growing.test", ":method": "POST" });
      return buffer(
        stream.end(JSON.stringify({ pieces: ["x-", "z".repeat(500), "x"], times: 400, trailers: { a: "b" } })),
      );
    });
    const expected = `${LONG}-`.repeat(400) + "z".repeat(200_000) + LONG.repeat(400);
    expect((await Promise.all(streams)).map(sha)).toEqual(Array(8).fill(sha(expected)));
  });

  test.each([1, 20_000])(
    "an answer that ends with its connection keeps a last part of a match, after %i",
    async (times) => {
      const request = asking({ pieces: ["hello aab ", "c", "ca"], times, closes: true });
      expect((await expectAlike(lab, "all.test/", request)).text).toBe(
        "hello X ".repeat(times) + "c".repeat(times) + "ca".repeat(times),
      );
    },
  );

  test.each([{ closes: true }, { headers: { connection: "close" } }])(
    "a body that grows arrives whole from a pod that closes: %j",
    async (how) => {
      const { bytes } = await lab.proxy.request("growing.test/", asking({ pieces: ["x-"], times: 400, ...how }));
      expect(bytes.length).toBe((LONG.length + 1) * 400);
    },
  );

  test("the answer to a large upload without a length is changed too", async () => {
    const body = [JSON.stringify({ ...page, padding: "x".repeat(300_000) })];
    expect((await expectAlike(lab, "theme.test/a", { body })).text).toBe(changed);
  });

  test("the client has the start of a body while the pod is still writing", async () => {
    const [answer] = await once(
      get({ host: lab.proxy.address, path: "/held", headers: { host: "all.test" } }),
      "response",
    );
    let received = "";
    answer.on("data", (piece) => {
      received += piece;
    });
    const pod = held.pop();
    pod.write("one aab two aa");
    await until("the start of the body", () => received === "one X two ");
    pod.end("b aa");
    await once(answer, "end");
    expect(received).toBe("one X two X aa");
  });

  test("a body that the pod has compressed passes whole", async () => {
    const request = asking({ pieces: ["</head>"], headers: { "content-encoding": "gzip" } });
    expect(String(gunzipSync((await lab.proxy.request("theme.test/packed", request)).bytes))).toBe("</head>");
  });

  test("a change takes no reload, and the proxy compresses what it has changed", async () => {
    const changedTheme = withSnippets("theme", { location: "sub_filter old new;", service: "site" });
    await expectNoReload(lab.proxy, () => lab.proxy.apply(changedTheme));
    await lab.proxy.apply(controllerMap({}, { "use-gzip": "true", "gzip-types": "text/html" }));
    const request = { ...asking({ pieces: ["old "], times: 50_000 }), headers: { "accept-encoding": "gzip" } };
    const { bytes } = await lab.proxy.request("theme.test/", request);
    expect(String(gunzipSync(bytes))).toBe(`new ${"old ".repeat(49_999)}`);
  });
});
