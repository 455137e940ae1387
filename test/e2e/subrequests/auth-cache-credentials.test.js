import { beforeAll, describe, expect, test } from "vitest";
import { certificate, HAPROXIES, ingress, secret, useProxy } from "../../lab/suite.js";
import { AUTH_URL, useService } from "./servers.js";

const OFFICE = "198.19.7.7";

/** Admits whoever shows any credential, under that name. */
function anyCredential(requests) {
  return ({ headers }, response) => {
    const token = /token=(\w+)/.exec(headers["x-original-url"])?.[1];
    const office = headers["x-real-ip"] === OFFICE ? "office" : undefined;
    const session = /session=(\w+)/.exec(headers.cookie ?? "")?.[1];
    const shown = headers["x-api-key"] ?? headers.authorization ?? session ?? headers["ssl-client-subject-dn"];
    const user = shown ?? token ?? office;
    requests.push(user);
    response.writeHead(user ? 200 : 401, user ? { "x-user": user } : {}).end();
  };
}

const KEYS = {
  constant: "everyone",
  host: "$host",
  uri: "$request_uri",
  address: "$remote_addr",
  absent: "$host$cookie_other",
  session: "$cookie_session",
  authorization: "$http_authorization",
  cookies: "$http_authorization$http_cookie",
  agent: "$host$http_user_agent",
};

describe.each(HAPROXIES)("a cached answer, on $name", ({ haproxy }) => {
  const lab = useProxy({ haproxy });
  useService(lab, "sso", anyCredential);
  const authority = certificate("authority", { isAuthority: true });
  const cached = (key, more) => ({
    "auth-url": AUTH_URL,
    "auth-response-headers": "X-User",
    "auth-cache-key": key,
    ...more,
  });
  const userAt = async (url, options) => {
    const { status, echo } = await lab.proxy.request(url, options);
    return echo?.headers["x-user"] ?? status;
  };
  /** Three times, so that the answer is in every layer of the cache. */
  const expectUser = async (user, url, options) => {
    for (let turn = 0; turn < 3; turn += 1) expect(await userAt(url, options)).toBe(user);
  };

  beforeAll(() => {
    const mutual = cached("everyone", { "auth-tls-secret": "default/authority", "auth-tls-verify-client": "optional" });
    return lab.proxy.apply(
      Object.entries(KEYS).map(([name, key]) => ingress(name, { nginx: cached(key) })),
      ingress("mutual", { tls: true, nginx: mutual }),
      secret("authority", { "ca.crt": authority.cert }),
    );
  });

  test.each(Object.keys(KEYS))("goes to no client with other credentials, under the key %s", async (name) => {
    const url = `${name}.test`;
    await expectUser("ann", url, { headers: { authorization: "ann" } });
    await expectUser("bob", url, { headers: { authorization: "bob" } });
    await expectUser("cy", url, { headers: { cookie: "session=cy" } });
    await expectUser("di", url, { headers: { cookie: "session=di" } });
    await expectUser("eve", url, { headers: { cookie: "session=di", authorization: "eve" } });
    await expectUser(401, url);
  });

  test.each(["constant", "host", "uri"])("is not kept where nothing tells who asks, under the key %s", async (name) => {
    await expectUser("flo", `${name}.test`, { headers: { "x-api-key": "flo" } });
    await expectUser(401, `${name}.test`);
  });

  test.each(Object.keys(KEYS))("goes to no client that lacks a credential which the key %s misses", async (name) => {
    const [url, headers] = [`${name}.test/`, { cookie: "lang=en", "user-agent": "curl" }];
    await expectUser("kim", url, { headers: { ...headers, "x-api-key": "kim" } });
    await expectUser("lee", url, { headers: { ...headers, "x-api-key": "lee" } });
    await expectUser("max", `${url}?token=max`, { headers });
    await expectUser("office", url, { headers, from: OFFICE });
    await expectUser(401, url, { headers });
  });

  test("goes to no other client at the same address", async () => {
    await expectUser("nan", "address.test", { headers: { "x-api-key": "nan" } });
    await expectUser(401, "address.test");
  });

  test("is reused across paths and ordinary headers, and across any if the key names a credential", async () => {
    for (const turn of ["1", "2"]) {
      const ordinary = { "x-request-id": turn, referer: turn, traceparent: turn };
      await expectUser("oz", `host.test/${turn}`, { headers: { ...ordinary, cookie: "lang=en", "x-api-key": "oz" } });
      await expectUser("pat", `authorization.test/?page=${turn}`, {
        headers: { authorization: "pat", "x-turn": turn },
      });
    }
    expect(lab.sso.requests.filter((user) => ["oz", "pat"].includes(user))).toEqual(["oz", "pat"]);
  });

  test("goes to no client with another certificate, or with none", async () => {
    const headers = { cookie: "theme=dark" };
    for (const name of ["gil", "hal"]) {
      await expectUser(`CN=${name}`, "https://mutual.test", { ...certificate(name, { issuer: authority }), headers });
    }
    await expectUser(401, "https://mutual.test", { headers });
  });

  test("is reused for the same credentials, and across other cookies if the key names one", async () => {
    await expectUser("ida", "constant.test", { headers: { authorization: "ida" } });
    for (const theme of ["dark", "light"])
      await expectUser("jo", "session.test", { headers: { cookie: `theme=${theme}; session=jo` } });
    expect(lab.sso.requests.filter((user) => ["ida", "jo"].includes(user))).toEqual(["ida", "jo"]);
  });
});
