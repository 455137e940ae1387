// Every feature that adds a hop or a script, under many streams of one connection. Each must get its own answer.
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import https from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import {
  certificate,
  configMap,
  controllerMap,
  echo,
  freshAddress,
  HAPROXIES,
  ingress,
  nginxIngress,
  secret,
  service,
  start,
  startApp,
  useProxy,
} from "../../lab/suite.js";
import { startWaf } from "../../lab/waf.js";
import { basic } from "../guards/support.js";
import { openGrpc, openHttp2, overHttp2, startGrpc } from "./support.js";

const STREAMS = Array.from({ length: 50 }, (_, n) => n);

const authority = certificate("staff", { isAuthority: true });
const ann = certificate("ann", { issuer: authority });
const folder = mkdtempSync(join(tmpdir(), "hawser-php-"));
writeFileSync(
  join(folder, "echo.php"),
  '<?php echo json_encode(["url" => $_SERVER["REQUEST_URI"], "body" => file_get_contents("php://input")]);',
);

/** Lets the even streams in, each under a name of its own. */
function signOn({ headers }, response) {
  const n = Number(headers["x-n"]);
  response.writeHead(n % 2 ? 403 : 200, { "x-user": `user-${n}`, "set-cookie": `seen=${n}` }).end();
}

const php = { name: "php", address: await freshAddress(), port: 9000 };
const pods = {
  sso: await startApp("sso", { handler: signOn }),
  pages: await startApp("pages", { handler: ({ headers }, response) => response.end(headers["x-original-uri"]) }),
  shadow: await startApp("shadow"),
  next: await startApp("next"),
  secure: await startApp("secure", { server: https.createServer(certificate("secure"), echo("secure")) }),
  grpc: await startGrpc(),
  php: { ...start(process.env.LAB_PHP_CGI, ["-n", "-b", `${php.address}:${php.port}`]), ...php },
};
afterAll(async () => {
  await Promise.all(Object.values(pods).map((pod) => pod.stop()));
  rmSync(folder, { recursive: true });
});

const AUTH = { "auth-url": "http://sso.default.svc.cluster.local/", "auth-response-headers": "x-user" };
const PAGES = { "default-backend": "pages" };

const echoed = (more) => ({ status: 200, seen: more });
const signedOn = (n) =>
  n % 2
    ? { status: 403 }
    : { ...echoed({ headers: { "x-user": `user-${n}` } }), headers: { "set-cookie": [`seen=${n}`] } };
const failsIfOdd = (n) => ({ "x-status": n % 2 ? 504 : 200 });
const pageIfOdd = (n) => (n % 2 ? { text: `/${n}` } : echoed());

/** A host's annotations, the headers that stream `n` sends, and what it gets beyond the echo of its path and body. */
const FEATURES = {
  "body-limit": { nginx: { "proxy-body-size": "1m" } },
  "head-start": { nginx: { "limit-rate": "100000", "limit-rate-after": "1" } },
  bandwidth: { nginx: { "limit-rate": "100000" } },
  auth: { nginx: AUTH, gets: signedOn },
  "auth-cache": {
    nginx: { ...AUTH, "auth-cache-key": "$http_authorization" },
    sends: (n) => ({ authorization: `Bearer ${n}` }),
    gets: (n) => (n % 2 ? { status: 403 } : echoed({ headers: { "x-user": `user-${n}` } })),
  },
  "auth-self": { nginx: { ...AUTH, "auth-url": "http://$host/check" }, gets: signedOn },
  mirror: { nginx: { "mirror-target": "http://shadow.default.svc$request_uri" } },
  pages: {
    nginx: { ...PAGES, "custom-http-errors": "404" },
    sends: (n) => ({ "x-status": n % 2 ? 404 : 200 }),
    gets: pageIfOdd,
  },
  "pages-504": { nginx: { ...PAGES, "custom-http-errors": "504" }, sends: failsIfOdd, gets: pageIfOdd },
  waf: {
    nginx: {
      "enable-modsecurity": "true",
      "modsecurity-snippet": 'SecRuleEngine On\nSecRule REQUEST_URI "@rx [13579]$" "id:1,phase:1,deny"',
    },
    gets: (n) => (n % 2 ? { status: 403 } : echoed()),
  },
  passwords: {
    nginx: { "auth-type": "basic", "auth-secret": "users" },
    sends: (n) => (n % 4 < 2 ? basic("ann", n % 2 ? "no" : "open") : basic("bob", n % 2 ? "no" : "s3cret:ü")).headers,
    gets: (n) => (n % 2 ? { status: 401 } : echoed()),
  },
  snippet: {
    nginx: {
      "configuration-snippet": `
        if ($http_x_n ~ "[13579]$") { return 418; }
        proxy_set_header X-Copy "n=$http_x_n";
        more_set_headers "X-Back: $http_x_n";`,
    },
    gets: (n) =>
      n % 2 ? { status: 418 } : { ...echoed({ headers: { "x-copy": `n=${n}` } }), headers: { "x-back": `${n}` } },
  },
  rewrite: {
    nginx: { "use-regex": "true", "rewrite-target": "/new/$1" },
    paths: [{ path: "/(.*)", type: "ImplementationSpecific" }],
    gets: (n) => echoed({ url: `/new/${n}` }),
  },
  "response-rewrite": {
    nginx: { "proxy-redirect-from": "http://inner/", "proxy-redirect-to": "http://outer/" },
    sends: (n) => ({ "x-respond": JSON.stringify({ location: `http://inner/${n}` }) }),
    gets: (n) => ({ ...echoed(), headers: { location: `http://outer/${n}` } }),
  },
  canary: {
    sends: (n) => ({ "x-canary": n % 2 ? "always" : "never" }),
    gets: (n) => echoed({ app: n % 2 ? "next" : "web" }),
  },
  affinity: {
    nginx: { affinity: "cookie" },
    gets: () => ({ ...echoed(), headers: { "set-cookie": [expect.stringContaining("INGRESSCOOKIE=")] } }),
  },
  hashing: { nginx: { "upstream-hash-by": "$request_uri$http_x_n" } },
  limits: { nginx: { "limit-rps": "1000", "limit-connections": "1000" } },
  certificates: {
    nginx: { "auth-tls-secret": "default/staff", "auth-tls-pass-certificate-to-upstream": "true" },
    tls: ann,
    gets: () => echoed({ headers: { "ssl-client-subject-dn": "CN=ann" } }),
  },
  "behind-passthrough": { tls: {} },
  "tls-backend": { nginx: { "backend-protocol": "HTTPS" }, service: "secure" },
  fastcgi: { nginx: { "backend-protocol": "FCGI", "fastcgi-params-configmap": "php" }, service: "php", sized: true },
  tracing: {
    nginx: { "enable-opentelemetry": "true" },
    sends: (n) => ({ traceparent: `00-${String(n).padStart(32, "a")}-00f067aa0ba902b7-01` }),
    gets: (n) => echoed({ headers: { traceparent: expect.stringContaining(String(n).padStart(32, "a")) } }),
  },
  cors: {
    nginx: { "enable-cors": "true", "cors-allow-origin": "https://*.shop.test" },
    sends: (n) => ({ origin: `https://n${n}.shop.test` }),
    gets: (n) => ({ ...echoed(), headers: { "access-control-allow-origin": `https://n${n}.shop.test` } }),
  },
};

const OBJECTS = [
  controllerMap({ timeouts: { connect: "3s" }, waf: { timeout: "20s" }, mirror: { maxInFlight: 200 } }),
  ...Object.entries(pods).map(([name, pod]) => service(name, pod)),
  secret("staff", { "ca.crt": authority.cert }),
  secret("users", { auth: "ann:{PLAIN}open\nbob:$2y$05$abcdefghijklmnopqrstuu.rvPDjn647VlvxaS90wXJmMJAuJRP0e" }),
  configMap("php", { SCRIPT_FILENAME: join(folder, "echo.php") }),
  ...Object.entries(FEATURES).map(([name, { nginx, service, paths }]) => nginxIngress(name, { nginx, service, paths })),
  nginxIngress("check", { host: "auth-self.test", paths: ["/check"], service: "sso" }),
  nginxIngress("next", {
    host: "canary.test",
    service: "next",
    nginx: { canary: "true", "canary-by-header": "x-canary" },
  }),
  nginxIngress("relayed", { service: "secure", nginx: { "ssl-passthrough": "true" } }),
  nginxIngress("grpc-metered", { service: "grpc", nginx: { "backend-protocol": "GRPC" } }),
  ingress("grpc-direct", { service: "grpc", nginx: { "backend-protocol": "GRPC" } }),
  ingress("grpc-throttled", { service: "grpc", nginx: { "backend-protocol": "GRPC", "limit-rate": "1000000" } }),
].flat();

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useProxy({ haproxy, objects: OBJECTS });
  beforeAll(async () => {
    lab.waf = await startWaf(lab.proxy);
  });
  afterAll(() => lab.waf?.stop());

  // The profile limits bodies, so each POST takes the meter's hop as well as the feature's own.
  test.each(Object.keys(FEATURES))("%s gives each stream its own answer", async (name) => {
    const { sends, gets = () => echoed(), tls, sized } = FEATURES[name];
    const session = await openHttp2(lab.proxy, tls && { ...tls, servername: `${name}.test` });
    for (const bodyOf of [() => undefined, (n) => `body ${n}`]) {
      const ask = async (n) => {
        const length = sized && bodyOf(n) && { "content-length": bodyOf(n).length };
        const headers = { "x-n": n, ...length, ...sends?.(n) };
        const answer = await overHttp2(session, `${name}.test`, `/${n}`, { headers, body: bodyOf(n) });
        return { ...answer, seen: answer.text.startsWith("{") ? JSON.parse(answer.text) : undefined };
      };
      const wanted = STREAMS.map((n) => {
        const answer = gets(n);
        return "seen" in answer ? { ...answer, seen: { url: `/${n}`, body: bodyOf(n) ?? "", ...answer.seen } } : answer;
      });
      expect(await Promise.all(STREAMS.map(ask))).toMatchObject(wanted);
    }
  });

  test("the mirror has one copy of each stream, with its own body", async () => {
    const session = await openHttp2(lab.proxy);
    const path = (n) => `/${lab.proxy.address}/${n}`;
    await Promise.all(STREAMS.map((n) => overHttp2(session, "mirror.test", path(n), { body: `body ${n}` })));
    const copiesOf = (n) => pods.shadow.requests.filter(({ url }) => url === path(n)).map(({ body }) => body);
    await expect.poll(() => STREAMS.map(copiesOf)).toEqual(STREAMS.map((n) => [`body ${n}`]));
  });

  test("a body that passes its limit ends no other stream", async () => {
    const session = await openHttp2(lab.proxy);
    const ask = (n) => overHttp2(session, "body-limit.test", "/", { body: "x".repeat(n % 10 ? 50_000 : 1_100_000) });
    const answers = await Promise.all(STREAMS.map(ask));
    expect(answers.map(({ status }) => status)).toEqual(STREAMS.map((n) => (n % 10 ? 200 : 413)));
  });

  test.each(["metered", "direct", "throttled"])("%s gRPC calls and streams share one channel", async (name) => {
    const client = openGrpc(lab.proxy, `grpc-${name}.test`);
    const say = (n) => new Promise((resolve) => client.say(`${n}`, (error, reply) => resolve(reply ?? error.message)));
    const chats = STREAMS.slice(0, 10).map(() => client.chat());
    const tell = async (chat, n) => {
      chat.write(`${n}`);
      return (await once(chat, "data"))[0];
    };
    for (let round = 0; round < 3; round += 1) {
      const replies = await Promise.all([...STREAMS.map(say), ...chats.map(tell)]);
      expect(replies).toEqual([...STREAMS, ...chats.keys()].map((n) => `${n}!`));
    }
    const ends = await Promise.all(chats.map((chat) => once(chat.resume().end(), "status")));
    expect(ends.map(([{ code }]) => code)).toEqual(chats.map(() => 0));
  });
});
