import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { useScratch } from "../../lab/scratch.js";
import { certificate, controllerMap, HAPROXIES, hawser, ingress, secret, tlsSecret } from "../../lab/suite.js";

const { folder, write } = useScratch();
const pair = certificate("shop.test");
const HASHES = {
  plain: "{PLAIN}opensesame",
  crypt: `$6$pepper$${"Z".repeat(86)}`,
  digest: "0123456789abcdef0123456789abcdef",
};
const SECRETS = ["opensesame", "ZZZZZZZZ", HASHES.digest, pair.key.split("\n")[2]];
const guarded = (name, type, more) => ingress(name, { nginx: { "auth-type": type, "auth-secret": name, ...more } });
const input = write("input.json", [
  controllerMap({ dns: { nameservers: ["127.0.0.1"] } }),
  ingress("shop", { className: "hawser-nginx", tls: "shop" }),
  tlsSecret("shop", pair),
  guarded("file", "basic"),
  secret("file", { auth: `ann:${HASHES.plain}\nbob:${HASHES.crypt}` }),
  guarded("map", "basic", { "auth-secret-type": "auth-map" }),
  secret("map", { cy: HASHES.plain }),
  guarded("digest", "digest", { "auth-realm": "staff" }),
  secret("digest", { auth: `dee:staff:${HASHES.digest}` }),
]);

const leaked = (text) => SECRETS.filter((one) => text.includes(one));

function written(name, ...flags) {
  const out = join(folder, name);
  expect(hawser(["render", input, "--out", out, ...flags]).status).toBe(0);
  const paths = readdirSync(out, { recursive: true }).map((path) => join(out, path));
  return paths.map((path) => (statSync(path).isFile() ? readFileSync(path, "utf8") : "")).join("\n");
}

test("it prints the configuration and the maps, and no secret", () => {
  const { stdout } = hawser(["render", input]);
  expect(stdout).toContain("\nbackend default_shop_svc_web_80 ");
  expect(stdout).toMatch(/^# shop\.test\/ .*default_shop_svc_web_80/m);
  expect(stdout).toContain(",sbob,s%7BSHA%7Dredacted");
  expect([leaked(stdout), stdout.includes("PRIVATE KEY")]).toEqual([[], false]);
});

test("secrets are there when asked for", () => {
  expect(leaked(hawser(["render", input, "--show-secrets"]).stdout)).toEqual(SECRETS);
  expect(leaked(written("shown", "--show-secrets"))).toEqual(SECRETS);
});

test.each(HAPROXIES)("it writes files without secrets that $name accepts without a warning", ({ haproxy, name }) => {
  const version = name.includes("3.0") ? "3.0" : "3.4";
  expect(leaked(written(version, "--haproxy-version", version))).toEqual([]);
  const checked = spawnSync(haproxy, ["-c", "-f", join(folder, version, "haproxy.cfg")], { encoding: "utf8" });
  const complaints = checked.stderr.split("\n").filter((line) => /WARNING|ALERT/.test(line));
  expect([checked.status, complaints]).toEqual([0, []]);
});

test("it leaves a folder with someone else's files alone", () => {
  const own = write("taken/certificates/mine.pem", "mine");
  expect(hawser(["render", input, "--out", join(folder, "taken")])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("empty folder"),
  });
  expect(readFileSync(own, "utf8")).toBe("mine");
});
