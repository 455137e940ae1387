// What ingress-nginx's end-to-end suite shows of passwords, external authentication and client certificates.
import { once } from "node:events";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { certificate, configMap, nginxIngress, secret, service, tlsSecret } from "../../lab/suite.js";
import { useBackends } from "../backends/support.js";
import { basic } from "../guards/support.js";
import { expectExchange, play, redirect, SECURE, sending } from "./scenes.js";

const [ANN, BOB] = [basic("ann", "pw"), basic("bob", "pw")];
const SSO = "http://sso.default.svc.cluster.local:80";

/** Admits Bob, and at /open everyone. It sets a cookie, and tells in X-Asked how it was asked. */
function signOn({ method, url, headers }, response) {
  const isAdmitted = url === "/open" || headers.authorization === BOB.headers.authorization;
  const asked = [method, headers["x-tenant"], headers["x-auth-request-redirect"]].join();
  response.writeHead(isAdmitted ? 200 : 401, { "set-cookie": "visit=1", "x-asked": asked }).end();
}

/** An answer with a cookie would not be cached. */
const admit = (_, response) => response.end();

const HASH = "{PLAIN}pw";
const lab = useBackends({
  objects: async ({ start }) => [
    service("sso", await start("sso", { handler: signOn })),
    secret("users", { auth: `ann:${HASH}\n` }),
    secret("user-map", { ann: HASH }),
    secret("no-hash", { auth: "ann:" }),
  ],
});

const password = (name, more) => ({ "auth-type": "basic", "auth-secret": name, "auth-realm": "our staff", ...more });
const CHECKED = { "auth-url": `${SSO}/check`, "auth-signin": "http://$host/login" };
const toLogin = (host, parameter = "rd") =>
  redirect(302, `http://${host}/login?${parameter}=http://${host}%2F%3Fx%3D1%26y%3D2`);
const QUERY = "/?x=1&y=2";
const FAILING = sending({ "x-status": "503" });
const cookies = (status, list) => ({ status, client: { "set-cookie": list } });

describe("passwords", () => {
  play(lab, {
    file: {
      nginx: password("users"),
      shows: [
        ["/", { status: 401, client: { "www-authenticate": 'Basic realm="our staff"' } }],
        [BOB, 401],
        [ANN, 200],
      ],
    },
    map: { nginx: password("user-map", { "auth-secret-type": "auth-map" }), shows: [[ANN, 200]] },
    "missing-secret": { nginx: password("absent"), isFaulty: true, shows: [["/", 503]] },
    "empty-hash": { nginx: password("no-hash"), shows: [[ANN, 401]] },
    "with-cors": {
      nginx: password("users", { "enable-cors": "true" }),
      shows: [["/", { status: 401, client: { "access-control-allow-origin": "*" } }]],
    },
    "any-of-none": { nginx: { satisfy: "any" }, shows: [["/", 200]] },
    "all-of-none": { nginx: { satisfy: "all" }, shows: [["/", 200]] },
    either: {
      nginx: password("users", { ...CHECKED, satisfy: "any" }),
      shows: [
        [ANN, 200],
        [BOB, 200],
        [QUERY, toLogin("either.test")],
      ],
    },
  });
});

describe("auth-url", () => {
  const kept = (more) => ({
    nginx: { ...CHECKED, "auth-keepalive": "9", ...more },
    shows: [
      [BOB, 200],
      ["/", 302],
    ],
  });
  play(
    lab,
    {
      checked: {
        nginx: CHECKED,
        shows: [
          [BOB, 200],
          [QUERY, toLogin("checked.test")],
          [{ ...BOB, ...SECURE }, { pod: { "x-forwarded-port": "443" } }],
        ],
      },
      parameter: {
        nginx: { ...CHECKED, "auth-signin-redirect-param": "back" },
        shows: [
          [BOB, 200],
          [QUERY, toLogin("parameter.test", "back")],
        ],
      },
      identity: {
        nginx: { ...CHECKED, "auth-response-headers": "X-User" },
        shows: [[sending({ ...BOB.headers, "x-user": "root" }), { pod: { "x-user": undefined } }]],
      },
      "header-map": {
        nginx: { ...CHECKED, "auth-proxy-set-headers": "default/tenant", "auth-response-headers": "X-Asked" },
        shows: [[BOB, { pod: { "x-asked": "GET,blue,/" } }]],
      },
      cookie: {
        nginx: { "auth-url": `${SSO}/open` },
        shows: [
          ["/", cookies(200, ["visit=1"])],
          [FAILING, cookies(503)],
        ],
      },
      "cookie-always": {
        nginx: { "auth-url": `${SSO}/open`, "auth-always-set-cookie": "true" },
        shows: [[FAILING, cookies(503, ["visit=1"])]],
      },
      kept: kept({
        "auth-keepalive-requests": "90",
        "auth-keepalive-timeout": "900",
        "auth-keepalive-share-vars": "true",
      }),
      "not-kept": kept({ "auth-keepalive": "-1" }),
      "bad-host": { nginx: { "auth-url": "https://sso..test" }, isFaulty: true, shows: [["/", 503]] },
      "unmatched-path": { nginx: CHECKED, paths: ["/a"], shows: [[QUERY, toLogin("unmatched-path.test")]] },
    },
    { objects: [configMap("tenant", { "X-Tenant": "blue" })] },
  );

  test("a cached answer outlives the service, for its own host and path alone", async () => {
    const pod = await lab.start("brief", { handler: admit });
    const nginx = {
      "auth-url": "http://brief.default.svc.cluster.local/check",
      "auth-cache-key": "same",
      "auth-cache-duration": "200 401 10m",
    };
    await lab.proxy.apply(
      service("brief", pod),
      ["here", "there"].map((name) => nginxIngress(name, { nginx, paths: ["/a", "/b"] })),
    );
    expect(await lab.proxy.status("here.test/a", BOB)).toBe(200);
    pod.stop();
    const urls = ["here.test/a", "here.test/b", "there.test/a"];
    expect(await Promise.all(urls.map((url) => lab.proxy.status(url, BOB)))).toEqual([200, 500, 500]);
  });

  test("the body of a refused request is not read as a second request", async () => {
    await lab.proxy.apply(nginxIngress("open"));
    const inner = "GET /inner HTTP/1.1\r\nhost: open.test\r\n\r\n";
    const socket = connect(80, lab.proxy.address);
    await once(socket, "connect");
    socket.write(`GET / HTTP/1.1\r\nhost: checked.test\r\ncontent-length: ${inner.length}\r\n\r\n${inner}`);
    socket.write("GET /last HTTP/1.1\r\nhost: open.test\r\nconnection: close\r\n\r\n");
    expect(await text(socket)).toMatch(/^HTTP\/1.1 302/);
    expect(lab.web.requests.map(({ url }) => url)).not.toContain("/inner");
  });
});

describe("client certificates", () => {
  const authority = certificate("our CA", { isAuthority: true });
  const SHOWN = { ...SECURE, ...certificate("billing", { issuer: authority }) };
  const asking = (more, shows) => ({ tls: "site", nginx: { "auth-tls-secret": "default/ca", ...more }, shows });
  const subject = (pattern, status) => asking({ "auth-tls-match-cn": pattern }, [[SHOWN, status]]);
  const required = [
    [SECURE, 400],
    [SHOWN, 200],
  ];
  const verifying = (value, shows = required) => asking({ "auth-tls-verify-client": value }, shows);
  play(
    lab,
    {
      usual: asking({}, required),
      on: verifying("on"),
      off: asking({ "auth-tls-verify-client": "off", "auth-tls-verify-depth": "2" }, [
        [SECURE, 200],
        [SHOWN, 200],
      ]),
      "on-as-true": verifying("true"),
      "on-as-false": verifying("false"),
      "on-as-capital-off": verifying("Off"),
      "on-as-required": verifying("required"),
      "error-page": asking({ "auth-tls-error-page": "http://help.test/tls" }, [
        [SECURE, redirect(302, "http://help.test/tls")],
        [SHOWN, 200],
      ]),
      "passed-on": asking({ "auth-tls-pass-certificate-to-upstream": "true" }, [
        [SHOWN, { pod: { "ssl-client-cert": expect.stringMatching(/^-----BEGIN%20CERTIFICATE-----%0A/) } }],
      ]),
      "other-subject": subject("CN=reports", 403),
      "start-of-subject": subject("CN=bill", 200),
      "one-of-subjects": subject("CN=(reports|billing)", 200),
    },
    { objects: [secret("ca", { "ca.crt": authority.cert }), tlsSecret("site", certificate("*.test"))] },
  );

  test("a new subject takes effect", async () => {
    await lab.proxy.apply(nginxIngress("other-subject", subject("CN=billing")));
    await expectExchange(lab.proxy, "other-subject.test", SHOWN, 200);
  });
});

describe("global-auth-url", () => {
  const keys = {
    "global-auth-url": `${SSO}/check`,
    "global-auth-method": "PUT",
    "global-auth-signin": "http://$host/login",
    "global-auth-response-headers": "X-Asked, X-User",
    "global-auth-request-redirect": "Elsewhere",
    "global-auth-snippet": "proxy_set_header X-Tenant green;",
    "global-auth-always-set-cookie": "true",
    "no-auth-locations": "/free",
  };
  play(
    lab,
    {
      covered: {
        paths: ["/", "/free"],
        shows: [
          [QUERY, toLogin("covered.test")],
          [BOB, { pod: { "x-asked": "PUT,green,Elsewhere" } }],
          [sending({ ...BOB.headers, ...FAILING.headers }), cookies(503, ["visit=1"])],
          ["/free", 200],
        ],
      },
      "opted-out": { nginx: { "enable-global-auth": "false" }, shows: [["/", 200]] },
      "free-of-password": {
        nginx: password("users", { "enable-global-auth": "false" }),
        paths: ["/", "/free"],
        shows: [
          ["/", 401],
          [ANN, 200],
          ["/free", 200],
        ],
      },
    },
    { keys },
  );
});

describe("global-auth-cache-key", () => {
  const keys = {
    "global-auth-url": "http://short.default.svc.cluster.local/open",
    "global-auth-cache-key": "same",
    "global-auth-cache-duration": "200 10m",
  };
  const objects = async ({ start }) => [service("short", await start("short", { handler: admit }))];
  play(lab, { cached: { shows: [[BOB, 200]] } }, { keys, objects });

  test("an answer outlives the service", async () => {
    lab.pods.short.stop();
    expect(await lab.proxy.status("cached.test", BOB)).toBe(200);
  });
});
