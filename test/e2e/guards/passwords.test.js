import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { expectNoReload, HAPROXIES, ingress, nginxIngress, secret, useProxy } from "../../lab/suite.js";
import { basic } from "./support.js";

const PASSWORD = "s3cret:ü";
const CRYPT_HASHES = {
  bcrypt: "$2y$05$abcdefghijklmnopqrstuu.rvPDjn647VlvxaS90wXJmMJAuJRP0e",
  yescrypt: "$y$j9T$abcdefghijklmnop$I1Z3r8.QbEDu3TfaVq.NR5.upuanBRab5QJweKnwBD9",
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

  test("routes on a known Secret, and hashes that need no crypt(3), take no reload", async () => {
    await expectNoReload(lab.proxy, async () => {
      await lab.proxy.apply(ingress("later", { nginx: auth("users") }));
      expect(await lab.proxy.status("later.test")).toBe(401);
      expect(await lab.proxy.status("later.test", basic("bcrypt", PASSWORD))).toBe(200);
      await lab.proxy.apply(secret("mapped", { ann: openssl("-apr1", "new"), bob: HASHES.bcrypt }));
      expect(await lab.proxy.status("map.test", basic("ann", PASSWORD))).toBe(401);
      expect(await lab.proxy.status("map.test", basic("ann", "new"))).toBe(200);
    });
  });
});
