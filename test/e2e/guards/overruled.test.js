// A guard that was asked for holds, or its route is closed, whatever else stands on the host.
import { createServer } from "node:https";
import { beforeAll, describe, expect, test } from "vitest";
import {
  certificate,
  controllerMap,
  echo,
  forThisTest,
  ingress,
  NGINX,
  secret,
  service,
  startApp,
  tlsSecret,
  useProxy,
} from "../../lab/suite.js";
import { basic, statuses } from "./support.js";

const STAFF = "198.19.7.7";
const ONLY_STAFF = { "allowlist-source-range": `${STAFF}/32` };
const PASSWORD = { "auth-type": "basic", "auth-secret": "users" };
const PROFILES = { hawser: "standard", "hawser-nginx": "ingress-nginx", contour: "contour" };
const [OLD, YOUNG] = ["2020-01-01T00:00:00Z", "2021-01-01T00:00:00Z"];
const authorities = { one: certificate("one", { isAuthority: true }), two: certificate("two", { isAuthority: true }) };

describe.each(Object.keys(PROFILES))("under the class %s", (className) => {
  const settings = { classes: PROFILES };
  const lab = useProxy({
    objects: [
      controllerMap(settings),
      secret("users", { auth: "ann:{PLAIN}pw" }),
      ...Object.entries(authorities).map(([name, { cert }]) => secret(name, { "ca.crt": cert })),
    ],
  });
  const own = (name, options) => ingress(name, { className, created: OLD, ...options });
  const younger = (name, options) =>
    own(`${name}-younger`, { host: `${name}.test`, created: YOUNG, paths: ["/b"], ...options });

  describe("a guard that hawser would not read", () => {
    const CLOSING = [
      { [`${NGINX}whitelist-source-rang`]: "10.0.0.0/8" },
      { [`${NGINX}blacklist-source-range`]: "10.0.0.0/8" },
      { [`${NGINX}auth-ur`]: "http://auth.test/" },
      { [`${NGINX}auth-tls-secrets`]: "one" },
      { [`${NGINX}configuration-snipet`]: "deny all;" },
      { "nginx.ingress.kubernets.io/auth-url": "http://auth.test/" },
      { "ingress.kubernetes.io/auth-url": "http://auth.test/" },
      { "ingress.kubernetes.io/whitelist-source-range": "10.0.0.0/8" },
      { "haproxy-ingress.github.io/allowlist-source-range": "10.0.0.0/8" },
      { "haproxy.router.openshift.io/ip_whitelist": "10.0.0.0/8" },
      { "nginx.org/basic-auth-secret": "users" },
      { "alb.ingress.kubernetes.io/auth-type": "oidc" },
      { "traefik.ingress.kubernetes.io/router.middlewares": "default-basic-auth@kubernetescrd" },
      { [`${NGINX}whitelist-range`]: "10.0.0.0/8" },
      { [`${NGINX}block-cidrs`]: "10.0.0.0/8" },
      { [`${NGINX}global-auth-url`]: "http://auth.test/" },
      { "nginx.ingress.kubernetes.io.auth-url": "http://auth.test/" },
      { "haproxy.org/client-ca": "default/one" },
      { "higress.io/whitelist-source-range": "10.0.0.0/8" },
      { "traefik.ingress.kubernetes.io/router.middlewares": "oauth-auth-redirect@kubernetescrd" },
      { "traefik.ingress.kubernetes.io/router.middlewares": "auth-headers@file" },
      { [`${NGINX}limit-rps`]: "10r/s" },
      { [`${NGINX}limit-connection`]: "5" },
      { "konghq.com/plugins": "cors, key-auth" },
      { [`${NGINX}auth-secret`]: "users" },
      { [`${NGINX}auth-tls-verify-client`]: "on" },
      { [`${NGINX}auth-tls-match-cn`]: "CN=ann" },
    ];
    const HARMLESS = [
      { [`${NGINX}whitelist-source-rang`]: "" },
      { [`${NGINX}auth-signin`]: "https://sso.test/" },
      { [`${NGINX}auth-response-header`]: "X-User" },
      { [`${NGINX}configuration-snippets`]: "add_header X-A b;" },
      { [`${NGINX}auth-type`]: "", [`${NGINX}auth-secret`]: "users" },
      { [`${NGINX}auth-tls-secret`]: "", [`${NGINX}auth-tls-verify-client`]: "on" },
      { [`${NGINX}auth-tls-verify-client`]: "off" },
      { "alb.ingress.kubernetes.io/auth-type": "none", "alb.ingress.kubernetes.io/inbound-cidrs": "0.0.0.0/0" },
      { "traefik.ingress.kubernetes.io/router.middlewares": "default-compress@kubernetescrd" },
      { "traefik.ingress.kubernetes.io/router.middlewares": "authentik-redirect-https@kubernetescrd" },
      { [`${NGINX}auth-ttl`]: "5m" },
      { [`${NGINX}auth-tls-verify-client`]: "optional" },
      { "portal.example.com/auth-type": "oidc" },
      {
        "haproxy-ingress.github.io/allowlist-source-range": "10.0.0.0/8",
        [`${NGINX}whitelist-source-range`]: "198.19.0.0/16",
      },
    ];
    const answers = async (name, all) => {
      await lab.proxy.apply(all.map((annotations, at) => own(`${name}-${at}`, { annotations })));
      return Promise.all(
        all.map(async (annotations, at) => [annotations, await lab.proxy.status(`${name}-${at}.test`)]),
      );
    };

    test("closes its route, with an error", async () => {
      expect(await answers("unread", CLOSING)).toEqual(CLOSING.map((annotations) => [annotations, 503]));
      for (const at of CLOSING.keys()) await lab.proxy.finding("InvalidAnnotation", `unread-${at}`);
      expect(await lab.proxy.finding("InvalidAnnotation", "unread-0")).toContain(
        `Did you mean ${NGINX}allowlist-source-range?`,
      );
    });

    test("does not where it is off, is no guard, or has the real one beside it", async () => {
      expect(await answers("harmless", HARMLESS)).toEqual(HARMLESS.map((annotations) => [annotations, 200]));
    });
  });

  describe("passthrough", () => {
    const RELAY = { service: "secure", nginx: { "ssl-passthrough": "true" } };
    const relay = (name, nginx) => own(name, { ...RELAY, nginx: { ...RELAY.nginx, ...nginx } });
    beforeAll(async () => {
      const pod = await startApp("secure", { server: createServer(certificate("pod"), echo("secure")) });
      await lab.proxy.apply(service("secure", pod));
      return pod.stop;
    });

    test.each([
      ["password", PASSWORD],
      ["limit", { "limit-rps": "5" }],
      ["snippet", { "server-snippet": "location /admin { deny all; }" }],
    ])("is closed beside its own %s", async (name, nginx) => {
      await lab.proxy.apply(relay(`relay-${name}`, nginx));
      expect(await lab.proxy.status(`https://relay-${name}.test/admin`)).toBe(503);
      expect(await lab.proxy.finding("GuardBypassed", `relay-${name}`)).toContain("of this Ingress");
    });

    test("is closed beside a sibling's guard, which holds, and opens without it", async () => {
      const sibling = younger("relay-sibling", { nginx: ONLY_STAFF });
      await lab.proxy.apply(relay("relay-sibling"), sibling);
      expect(await lab.proxy.status("https://relay-sibling.test/b")).toBe(403);
      expect(await lab.proxy.status("https://relay-sibling.test/b", { from: STAFF })).toBe(200);
      expect(await lab.proxy.status("https://relay-sibling.test/")).toBe(503);
      await lab.proxy.apply(relay("relay-sibling", ONLY_STAFF));
      expect((await lab.proxy.request("https://relay-sibling.test/b", { from: STAFF })).echo.app).toBe("secure");
    });

    test("is closed under global-auth-url, unless it opts out", async () => {
      const auth = await forThisTest(startApp("auth"));
      await lab.proxy.apply(
        controllerMap(settings, { "global-auth-url": `http://${auth.address}:${auth.port}/` }),
        relay("relay-global"),
        relay("relay-opted", { "enable-global-auth": "false" }),
      );
      expect(await lab.proxy.status("https://relay-global.test/")).toBe(503);
      expect((await lab.proxy.request("https://relay-opted.test/")).echo.app).toBe("secure");
      await lab.proxy.apply(controllerMap(settings));
    });
  });

  describe("a canary", () => {
    const ASK = { headers: { "x-canary": "always" } };
    const canary = (name, nginx) =>
      younger(name, {
        paths: ["/"],
        service: "next",
        nginx: { canary: "true", "canary-by-header": "x-canary", ...nginx },
      });
    const appOf = async (url, options) => (await lab.proxy.request(url, options)).echo?.app;
    const admitted = async (url, options) =>
      (await statuses(lab.proxy, url, 12, options)).filter((one) => one === 200).length;
    const perMinute = (count) => ({ "limit-rpm": String(count), "limit-burst-multiplier": "1" });
    // nginx's burst comes on top of the request that is due.
    const extra = className === "hawser-nginx" ? 1 : 0;
    beforeAll(async () => {
      const pod = await startApp("next");
      await lab.proxy.apply(service("next", pod));
      return pod.stop;
    });

    test("gets only the clients that its own address lists admit", async () => {
      await lab.proxy.apply(
        [own("listed"), canary("listed", ONLY_STAFF)],
        [own("barred"), canary("barred", { "denylist-source-range": STAFF })],
      );
      const asStaff = { ...ASK, from: STAFF };
      expect([await appOf("listed.test", ASK), await appOf("listed.test", asStaff)]).toEqual(["web", "next"]);
      expect([await appOf("barred.test", ASK), await appOf("barred.test", asStaff)]).toEqual(["next", "web"]);
    });

    test("may leave out its main's sign-in page, but not expect an identity that its main does not fetch", async () => {
      const asks = { "auth-url": `http://${lab.web.address}:${lab.web.port}/` };
      const main = { ...asks, "auth-signin": "https://sso.test/", "auth-response-headers": "X-User" };
      await lab.proxy.apply(
        [own("signed", { nginx: main }), canary("signed", asks)],
        [own("named", { nginx: main }), canary("named", { ...asks, "auth-response-headers": "X-Role" })],
      );
      expect([await appOf("signed.test", ASK), await appOf("named.test", ASK)]).toEqual(["next", "web"]);
    });

    test("gets nothing while it asks for a password that its main does not", async () => {
      await lab.proxy.apply(own("secret"), canary("secret", PASSWORD));
      expect(await appOf("secret.test", ASK)).toBe("web");
      expect(await lab.proxy.finding("GuardBypassed", "secret-younger")).toContain("a password");
      await lab.proxy.apply(own("secret", { nginx: { ...PASSWORD, "auth-realm": "Another" } }));
      expect(await appOf("secret.test", { headers: { ...ASK.headers, ...basic("ann", "pw").headers } })).toBe("next");
    });

    test.each([
      ["none", {}],
      ["looser", perMinute(1000)],
    ])("counts against the main's limit where its own is %s", async (name, nginx) => {
      await lab.proxy.apply(own(`rate-${name}`, { nginx: perMinute(2) }), canary(`rate-${name}`, nginx));
      expect(await admitted(`rate-${name}.test`, ASK)).toBe(2 + extra);
      expect(await admitted(`rate-${name}.test`)).toBe(0);
    });

    test("has a stricter limit of its own, which spares the main", async () => {
      await lab.proxy.apply(own("stricter", { nginx: perMinute(1000) }), canary("stricter", perMinute(2)));
      expect(await admitted("stricter.test", ASK)).toBe(2 + extra);
      expect(await admitted("stricter.test")).toBe(12);
    });
  });

  describe("a younger Ingress", () => {
    test("with another client authority is closed, and one that names none shares the older's", async () => {
      await lab.proxy.apply(
        tlsSecret("mtls", certificate("mtls.test")),
        own("mtls", { tls: "mtls", nginx: { "auth-tls-secret": "one" } }),
        younger("mtls", { nginx: { "auth-tls-secret": "two" } }),
        own("mtls-half", {
          host: "mtls.test",
          created: YOUNG,
          paths: ["/c"],
          nginx: { "auth-tls-match-cn": "CN=bob" },
        }),
      );
      const ask = (path, name) =>
        lab.proxy.status(`https://mtls.test${path}`, certificate(name, { issuer: authorities.one }));
      expect([await ask("/", "ann"), await ask("/b", "ann")]).toEqual([200, 503]);
      expect([await ask("/c", "ann"), await ask("/c", "bob")]).toEqual([403, 200]);
      expect(await lab.proxy.finding("ClientCertificateConflict", "mtls-younger")).toContain("answer 503");
    });

    test("keeps the refusals of its server-snippet beside an older one's", async () => {
      const older = "add_header X-Older yes; rewrite ^/old$ /keys last;";
      const snippet = `allow ${STAFF}; deny all; location /keys { deny all; } if ($arg_debug) { return 404; }`;
      await lab.proxy.apply(
        own("snippets", { nginx: { "server-snippet": older } }),
        younger("snippets", { nginx: { "server-snippet": snippet } }),
      );
      const asked = ["/b", "/keys", "/old", "/?debug=1", "/"];
      expect(await Promise.all(asked.map((path) => lab.proxy.status(`snippets.test${path}`)))).toEqual([
        403, 403, 403, 404, 200,
      ]);
      expect((await lab.proxy.request("snippets.test/b", { from: STAFF })).headers["x-older"]).toBe("yes");
    });

    test("does not lift the host's deny all with a denylist", async () => {
      await lab.proxy.apply(
        own("lifted", { nginx: { "server-snippet": "deny all;" } }),
        younger("lifted", { nginx: { "denylist-source-range": "10.0.0.0/8" } }),
      );
      expect(await lab.proxy.status("lifted.test/b")).toBe(403);
    });
  });
});
