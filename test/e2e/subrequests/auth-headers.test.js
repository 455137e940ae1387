import { beforeAll, describe, expect, test } from "vitest";
import { CLIENT, controllerMap, HAPROXIES, ingress, secret, useProxy } from "../../lab/suite.js";
import { AUTH_URL, answering, authService, pageService, useService } from "./servers.js";

const classes = { hawser: "standard", nginx: "ingress-nginx", contour: "contour" };
const SETTINGS = { reload: { minInterval: 1 }, classes };
const CLAIMS = [
  ...["for", "host", "uri", "method", "port", "prefix", "proto", "client-cert"].map((name) => `x-forwarded-${name}`),
  ...["uri", "url", "method", "forwarded-for"].map((name) => `x-original-${name}`),
  ...["forwarded", "x-real-ip", "x-scheme", "x_original_url", "x_forwarded_uri", "ssl-client_verify"],
];
const FORGED = Object.fromEntries(CLAIMS.map((name) => [name, "forged"]));
const forgedIn = ({ headers }) => Object.keys(headers).filter((name) => headers[name].includes("forged"));

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useProxy({ haproxy });
  useService(lab, "sso", authService);
  useService(lab, "shadow");
  useService(lab, "pages", pageService);
  const nginx = {
    "auth-url": AUTH_URL,
    "auth-response-headers": "X-User",
    "mirror-target": "http://shadow.default.svc",
    "custom-http-errors": "401",
    "default-backend": "pages",
  };
  const copyOf = (url) => lab.proxy.until("the copy", () => lab.shadow.requests.find((seen) => seen.url === url));
  const asked = async (url, options) => {
    expect(await lab.proxy.status(url, options)).toBe(200);
    return lab.sso.requests.at(-1).headers;
  };
  beforeAll(() =>
    lab.proxy.apply(
      controllerMap(SETTINGS),
      Object.keys(classes).map((name) => ingress(name, { className: name, nginx })),
      ingress("snippet", { nginx: { ...nginx, "auth-snippet": "proxy_set_header X-Forwarded-Host $http_host;" } }),
      ingress("password", { nginx: { ...nginx, "auth-type": "basic", "auth-secret": "users" } }),
      secret("users", { auth: "ann:{PLAIN}open" }),
    ),
  );

  describe.each(Object.keys(classes))("a client of %s", (name) => {
    test("cannot tell the service or the mirror that it asked for something else", async () => {
      const headers = await asked(`${name}.test/${name}`, { headers: FORGED });
      expect(forgedIn({ headers })).toEqual([]);
      const copy = await copyOf(`/${name}`);
      expect(forgedIn(copy)).toEqual([]);
      expect(copy.headers).toMatchObject({ "x-forwarded-for": CLIENT, "x-forwarded-proto": "http" });
    });

    test("cannot tell the error pages who it is", async () => {
      const options = answering(401, {}, { ...FORGED, "x-user": "forged", x_user: "forged" });
      expect((await lab.proxy.request(`${name}.test`, options)).text).toBe("page 401");
      expect(forgedIn(lab.pages.requests.at(-1))).toEqual([]);
    });

    test.each(["/open/../admin", "/open/%2e%2e/admin"])("is judged by the path that %s leads to", async (path) => {
      expect((await asked(`${name}.test${path}`))["x-original-url"]).toBe(`http://${name}.test/admin`);
    });
  });

  test("the mirror gets Authorization only where the backend does", async () => {
    const headers = { authorization: `Basic ${btoa("ann:open")}` };
    await asked("password.test/checked", { headers });
    await asked("hawser.test/passed", { headers });
    expect((await copyOf("/checked")).headers.authorization).toBeUndefined();
    expect((await copyOf("/passed")).headers.authorization).toBe(headers.authorization);
  });

  test("the client gets all of the service's cookies, or an error", async () => {
    const cookies = (count) => Array.from({ length: count }, (_, position) => `part${position}=1`);
    const setting = (count) => lab.proxy.request("hawser.test", answering(200, { "set-cookie": cookies(count) }));
    expect((await setting(32)).headers["set-cookie"]).toEqual(cookies(32));
    expect((await setting(33)).status).toBe(500);
  });

  test("a trusted proxy's X-Forwarded-Host reaches the service only if it names the host that was routed on", async () => {
    const keys = { "use-forwarded-headers": "true", "proxy-real-ip-cidr": "198.19.0.0/16" };
    await lab.proxy.apply(controllerMap(SETTINGS, keys));
    const own = await asked("nginx.test", { headers: { "x-forwarded-host": "nginx.test:8443" } });
    expect(own["x-forwarded-host"]).toBe("nginx.test:8443");
    for (const name of ["nginx", "snippet"]) {
      const headers = await asked(`${name}.test`, { headers: { "x-forwarded-host": "forged.test" } });
      expect(forgedIn({ headers })).toEqual([]);
    }
  });
});
