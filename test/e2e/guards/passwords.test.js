import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { runs, timeLimit } from "../../lab/seed.js";
import { expectNoReload, HAPROXIES, ingress, nginxIngress, secret, service, useProxy } from "../../lab/suite.js";
import { basic, crypt } from "./support.js";

const PASSWORD = "s3cret:ü";
const CRYPT_HASHES = {
  bcrypt: "$2y$05$abcdefghijklmnopqrstuu.rvPDjn647VlvxaS90wXJmMJAuJRP0e",
  yescrypt: "$y$j75$abcdefghijklmnop$RuPWJU/fdDwIDkPYZ.5eQtK2gfVoFTo6CE0wzpcSsL/",
  des: "ab03D4AKVaymc",
};

const openssl = (format, password = PASSWORD) =>
  execFileSync(process.env.LAB_OPENSSL, ["passwd", format, password], { encoding: "utf8" }).trim();
const sha1 = (text) => createHash("sha1").update(text).digest();
const md5 = (...parts) => createHash("md5").update(parts.join(":")).digest("hex");

const HASHES = {
  ...CRYPT_HASHES,
  apr1: openssl("-apr1"),
  md5: openssl("-1"),
  sha256: openssl("-5"),
  sha512: openssl("-6"),
  sha: `{SHA}${sha1(PASSWORD).toString("base64")}`,
  ssha: `{SSHA}${Buffer.concat([sha1(`${PASSWORD}salt`), Buffer.from("salt")]).toString("base64")}`,
};
const LONG_PASSWORD = "a password that is longer than two blocks of sixteen";
const FILE = [
  "# staff",
  ...Object.entries(HASHES).map(([user, hash]) => `${user}:${hash}\r`),
  "plain:{PLAIN}open sesame:a comment",
  `long:${openssl("-apr1", LONG_PASSWORD)}`,
  `two "words" $HOME:${CRYPT_HASHES.bcrypt}`,
  `absurd:${CRYPT_HASHES.bcrypt.replace("$05$", "$31$")}`,
].join("\n");

const auth = (name, more) => ({ "auth-type": "basic", "auth-secret": name, ...more });
const MAP = { "auth-secret-type": "auth-map" };

const salt = (pattern) =>
  fc.stringMatching(new RegExp(`^${pattern.replaceAll("_", "[./A-Za-z0-9]")}$`), { size: "max" });
const settings = fc.oneof(
  salt("\\$2[abxy]\\$04\\$_{21}[.Oeu]"),
  salt("\\$[56]\\$(rounds=1[0-9]{3}\\$)?_{0,16}\\$"),
  salt("\\$1\\$_{0,8}\\$"),
  salt("\\$y\\$j75\\$(_{4}){0,20}(_[./01]|__[./0-9A-D])?\\$"),
  salt("__"),
);
const passwords = fc.uint8Array({ min: 1, maxLength: 100, size: "max" });

const BCRYPT_SALT = "$04$abcdefghijklmnopqrstuu";
const EDGES = [
  ...["", "x".repeat(256)].flatMap((text) =>
    [`$2b${BCRYPT_SALT}`, "$5$", "$6$", "$1$", "ab"].map((one) => [text, one]),
  ),
  ...[71, 72, 73].map((length) => ["0123456789".repeat(8).slice(0, length), `$2y${BCRYPT_SALT}`]),
  // The bytes that set the variants apart.
  ...["a3", "ffffa3"].flatMap((hex) => [..."abxy"].map((one) => [Buffer.from(hex, "hex"), `$2${one}${BCRYPT_SALT}`])),
  // The usual cost, which is the lowest with a second pass.
  [PASSWORD, "$y$j9T$abcdefghijklmnop"],
];

describe.each(HAPROXIES)("passwords on $name", ({ haproxy }) => {
  const lab = useProxy({
    haproxy,
    objects: [
      secret("users", { auth: FILE }),
      secret("mapped", { ann: `${HASHES.apr1}\n`, bob: HASHES.bcrypt }),
      secret("nobody", { auth: "" }),
      secret("digests", { auth: `ann:Staff:${md5("ann", "Staff", PASSWORD)}` }),
      ingress("file", { nginx: auth("users") }),
      ingress("map", {
        nginx: auth("default/mapped", { "auth-secret-type": "auth-map", "auth-realm": 'The "$HOME" \\ %[src]' }),
      }),
      ingress("missing", { nginx: auth("absent") }),
      ingress("wrong-layout", { nginx: auth("mapped") }),
      ingress("foreign", { namespace: "other", nginx: auth("default/users") }),
      ingress("nobody", { nginx: auth("nobody") }),
      ingress("digest", { nginx: auth("digests", { "auth-type": "digest", "auth-realm": "Staff" }) }),
      ingress("later"),
      nginxIngress("drop-in", { nginx: auth("users") }),
    ],
  });

  test.each(Object.keys(HASHES))("a %s hash admits its password alone", async (user) => {
    for (const _ of ["computed", "remembered"]) {
      expect(await lab.proxy.status("file.test", basic(user, PASSWORD))).toBe(200);
      expect(await lab.proxy.status("file.test", basic(user, "guess"))).toBe(401);
    }
    expect(await lab.proxy.status("file.test", basic(user, HASHES[user]))).toBe(401);
  });

  test("plain and long passwords and odd names work; the backend gets no Authorization", async () => {
    const { echo } = await lab.proxy.request("file.test", basic("plain", "open sesame"));
    expect(echo.headers).not.toHaveProperty("authorization");
    expect(await lab.proxy.status("file.test", basic("long", LONG_PASSWORD))).toBe(200);
    expect(await lab.proxy.status("file.test", basic('two "words" $HOME', PASSWORD))).toBe(200);
  });

  test("anyone else is challenged, with the profile's realm or the Ingress's", async () => {
    const challenge = async (url, options) => (await lab.proxy.request(url, options)).headers["www-authenticate"];
    expect(await challenge("file.test")).toBe('Basic realm="Restricted"');
    expect(await challenge("drop-in.test", basic("stranger", PASSWORD))).toBe('Basic realm=""');
    expect(await challenge("map.test")).toBe('Basic realm="The \\"$HOME\\" \\\\ %[src]"');
    for (const authorization of ["Basic", "Basic !!!", "Basic YXByMQ==", "Bearer x"]) {
      expect(await lab.proxy.status("file.test", { headers: { authorization } })).toBe(401);
    }
    await lab.proxy.logged({ host: "file.test", status: 401, denied_by: "basic_auth" });
  });

  test("a map has one key for each user, and another Secret's users do not count", async () => {
    expect(await lab.proxy.status("map.test", basic("ann", PASSWORD))).toBe(200);
    expect(await lab.proxy.status("map.test", basic("bob", PASSWORD))).toBe(200);
    expect(await lab.proxy.status("map.test", basic("bcrypt", PASSWORD))).toBe(401);
  });

  test("an unusable Secret closes the route, and an empty one admits nobody", async () => {
    for (const host of ["missing", "wrong-layout", "foreign"]) {
      expect(await lab.proxy.status(`${host}.test`, basic("sha", PASSWORD))).toBe(503);
    }
    expect(await lab.proxy.finding("InvalidAuthSecret", "missing")).toContain("default/absent does not exist");
    expect(await lab.proxy.status("nobody.test", basic("", ""))).toBe(401);
  });

  test("a hash that would take days is never computed", async () => {
    expect(await lab.proxy.status("file.test", basic("absurd", PASSWORD))).toBe(401);
    expect(await lab.proxy.finding("UnusablePassword", "file")).toContain('user "absurd"');
  });

  test("digest authentication takes a right answer to its own nonce, for that request only", async () => {
    const { headers } = await lab.proxy.request("digest.test/a?b");
    const [, issued] = /^Digest realm="Staff",.* nonce="([^"]+)"/.exec(headers["www-authenticate"]);
    const answer = (password, nonce = issued, uri = "/a?b") => {
      const response = md5(md5("ann", "Staff", password), nonce, "00000001", "c", "auth", md5("GET", uri));
      const authorization = `Digest username="ann", realm="Staff", nonce="${nonce}", uri="${uri}", qop=auth, nc=00000001, cnonce="c", response="${response}"`;
      return lab.proxy.status("digest.test/a?b", { headers: { authorization } });
    };
    expect(await answer(PASSWORD)).toBe(200);
    expect(await answer("guess")).toBe(401);
    expect(await answer(PASSWORD, `${issued}0`)).toBe(401);
    expect(await answer(PASSWORD, issued, "/other")).toBe(401);
  });

  test("a digest answer that is one long word is refused like any other", async () => {
    const headers = { authorization: `Digest ${"a".repeat(30_000)}` };
    expect(await lab.proxy.status("digest.test/", { headers })).toBe(401);
  });

  test("a new Secret and a changed password take no reload, whatever the hash", async () => {
    await expectNoReload(lab.proxy, async () => {
      await lab.proxy.apply(secret("added", HASHES), ingress("later", { nginx: auth("added", MAP) }));
      expect(await lab.proxy.status("later.test")).toBe(401);
      expect(await lab.proxy.status("later.test", basic("bcrypt", PASSWORD))).toBe(200);
      const formats = { bcrypt: `$2b$04$${".".repeat(22)}`, yescrypt: "$y$j75$salt", des: "xy", sha512: "$6$salt" };
      const users = Object.keys(formats);
      const hashes = crypt(users.map((user) => ["new", formats[user]]));
      await lab.proxy.apply(secret("added", Object.fromEntries(users.map((user, turn) => [user, hashes[turn]]))));
      for (const user of users) expect(await lab.proxy.status("later.test", basic(user, "new"))).toBe(200);
      expect(await lab.proxy.status("later.test", basic("bcrypt", PASSWORD))).toBe(401);
    });
  });

  // The arithmetic is Lua's alone, so one HAProxy shows it.
  if (haproxy !== process.env.LAB_HAPROXY) return;

  test(
    "whatever the C library's crypt(3) makes of a password admits it",
    async () => {
      const cases = [...EDGES, ...fc.sample(fc.tuple(passwords, settings), runs(24))];
      const hashes = crypt(cases);
      const file = hashes.map((hash, turn) => `${turn}:${hash}`).join("\n");
      const namespace = "generated";
      await lab.proxy.apply(
        service("web", lab.web, { namespace }),
        secret("users", { auth: file }, { namespace }),
        ingress("generated", { namespace, nginx: auth("users") }),
      );
      for (const [turn, [password]] of cases.entries()) {
        const told = `${Buffer.from(password).toString("hex")} for ${hashes[turn]}`;
        expect(await lab.proxy.status("generated.test", basic(turn, password)), told).toBe(200);
      }
    },
    timeLimit(90_000),
  );
});
