// The printer and the regex check are held against HAProxy's own parser.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, describe, expect, test } from "vitest";
import { tryParse } from "../../../shared/base/parser.ts";
import { normalisePath } from "../../../shared/base/paths.ts";
import { pcre } from "../../../shared/base/pcre.ts";
import { cfg, formatLiteral } from "../../../shared/base/printer.ts";
import { runs } from "../../lab/seed.js";
import { forThisTest, freshAddress, HAPROXIES, ingress, send, start, until, useProxy } from "../../lab/suite.js";

const folder = mkdtempSync(join(tmpdir(), "hawser-"));
afterAll(() => rmSync(folder, { recursive: true }));

const built = (pieces, maxLength) =>
  fc.array(fc.constantFrom(...pieces), { minLength: 1, maxLength }).map((list) => list.join(""));

function configFile(lines) {
  const path = join(folder, "haproxy.cfg");
  writeFileSync(path, `${lines.join("\n")}\n`);
  return path;
}

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  test("any text printed as a word comes back from HAProxy unchanged", async () => {
    const texts = fc.sample(
      built([..." \t\n\r#\"'\\$%{}[]();é", `\${HOME}`, "$PATH", "if", "\\x41", "%[src]"], 8),
      runs(300),
    );
    const address = await freshAddress();
    const rules = texts.map(
      (text, n) =>
        cfg`http-request return content-type text/plain lf-string ${formatLiteral(`<${text}>`)} if { path /${n} }`.code,
    );
    await forThisTest(
      start(haproxy, [
        "-db",
        "-f",
        configFile(["frontend f", "mode http", "timeout client 5s", `bind ${address}:80`, ...rules]),
      ]),
    );
    await until("HAProxy", () => send(address, "/0"));
    for (const [n, text] of texts.entries()) expect((await send(address, `/${n}`)).text).toBe(`<${text}>`);
  });

  test("every pattern that the check accepts compiles, inside the anchors that routing puts around it", () => {
    const pieces = [
      ..."ab/.-^$*+?|()[]{},:=!<>1\\",
      "(?",
      "(?:",
      "(?<=",
      "(?<!",
      "(?i)",
      "(?<n>",
      "[^",
      "{2}",
      "{1,3}",
      "{,2}",
      "\\d",
      "\\b",
      "\\1",
      "[:alpha:]",
    ];
    const repeat = fc.constantFrom("", "", "", "?", "*", "++", "{0}", "{2}", "{30}", "{1,200}", "{700,}", "{1000}");
    const start = fc.constantFrom("(", "(?:", "(?|", "(?>", "(?=", "(?<=", "(?<!", "(?<n>", "(?<m>");
    const atom = fc.constantFrom(..."ab.|é", "\\1", "\\2", "\\pL", "[ab]", "[a\\pL\\pN]", "[\\xff-Ā]", "[a-é]");
    const nested = (depth) => {
      const item = depth === 0 ? atom : fc.oneof(atom, fc.tuple(start, nested(depth - 1), fc.constant(")")));
      return fc.array(fc.tuple(item, repeat), { maxLength: 3 }).map((parts) => parts.flat(2).join(""));
    };
    const patterns = [...fc.sample(built(pieces, 7), runs(20_000)), ...fc.sample(nested(3), runs(4000))];
    const accepted = [...new Set(patterns)].filter((pattern) => tryParse(pcre, pattern));
    expect(accepted.length).toBeGreaterThan(1000);
    const lines = accepted.map((pattern) => cfg`http-request replace-path ${`^(?i:${pattern})`} /`.code);
    const { stdout, stderr, status } = spawnSync(
      haproxy,
      ["-c", "-f", configFile(["frontend f", "mode http", "bind 127.0.0.1:1", ...lines])],
      { encoding: "utf8" },
    );
    expect(
      (stdout + stderr)
        .split("\n")
        .filter((line) => line.includes("ALERT"))
        .slice(0, 10),
    ).toEqual([]);
    expect(status).toBe(0);
  });
});

describe("path normalisation", () => {
  const lab = useProxy({ objects: [ingress("mirror", { nginx: { "configuration-snippet": "return 200 $uri;" } })] });

  test("HAProxy gives a request the form that the agent gives a rule", async () => {
    for (const tail of fc.sample(
      built(["/", "/", ".", "..", "a", "%2e", "%2F", "%25", "%20", "%c3%a9", "+", ";"], 7),
      200,
    )) {
      const path = `/1/2/3/4/${tail}`;
      const { status, text } = await lab.proxy.request(`mirror.test${path}`);
      // Servlet containers read `..;` as `..`.
      const isAmbiguous = decodeURIComponent(path).includes("/..;");
      expect([path, status === 200 ? text : status]).toEqual([
        path,
        isAmbiguous ? 400 : decodeURIComponent(normalisePath(path)),
      ]);
    }
  });
});
