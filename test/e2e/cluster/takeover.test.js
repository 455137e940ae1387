// This checkout takes over what release 0.1.0 left behind. See test/fixtures/README.md.
import { randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import http from "node:http";
import http2 from "node:http2";
import https from "node:https";
import { connect } from "node:net";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { gunzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import {
  answers,
  CLIENT,
  controllerMap,
  forThisTest,
  ingress,
  Kubernetes,
  readers,
  records,
  selected,
  validationRules,
} from "../../lab/cluster-suite.js";
import {
  OFFICE,
  PUBLISHED_ADDRESS,
  podAgent,
  podWebhook,
  STATE_DIR,
  startHaproxy,
  startPods,
  TCP_PORT,
} from "../../lab/installation.js";
import { overHttp2 } from "../connections/support.js";
import { basic } from "../guards/support.js";

const RELEASE = JSON.parse(gunzipSync(readFileSync(new URL("../../fixtures/0.1.0.json.gz", import.meta.url))));
const storedAs = (name) => RELEASE.stored.find(({ object }) => object.metadata.name === name);
const pathOf = ({ collection, object }) => `${collection}/${object.metadata.name}`;
const CERTIFICATES = storedAs("hawser-webhook-tls");
const AUTHORITIES = CERTIFICATES.object.data["ca.crt"];
const SHOP_CERTIFICATE = atob(storedAs("shop-tls").object.data["tls.crt"]);

/** What must hold for every request: `expected` is compared with the same fields of `outcomeOf`. */
const CHECKS = [
  { url: "shop.test/", expected: { status: 200, tier: "gold", edge: "lab" }, overPlain: { status: 308 } },
  { url: "api.test/v1/orders", body: "x", expected: { status: 200, path: "/orders", body: "x" } },
  { url: "api.test/v1/orders", headers: { "user-agent": "robot" }, expected: { status: 403 } },
  { url: "trial.test/", headers: { "x-canary": "always" }, expected: { status: 200, pod: "canary" } },
  { url: "staff.test/in", ...basic("ann", "sesame"), expected: { status: 200 } },
  { url: "staff.test/refused", ...basic("ann", "guess"), expected: { status: 401 } },
  { url: "staff.test/refused", expected: { status: 401 } },
  ...["office.test", "ledger.test"].flatMap((host) => [
    { url: `${host}/in`, from: OFFICE, expected: { status: 200 } },
    { url: `${host}/refused`, expected: { status: 403 } },
  ]),
  ...RELEASE.sessions.map(({ host, cookie, pod }) => ({
    url: `${host}/`,
    headers: { cookie },
    expected: { status: 200, pod, newCookie: undefined },
  })),
];

function outcomeOf({ status, headers, text }) {
  const echo = headers["x-echo"] ? JSON.parse(text) : {};
  const { "x-tier": tier, "x-edge": edge, "set-cookie": newCookie } = headers;
  return { status, tier, edge, newCookie, pod: echo.app, path: echo.url, body: echo.body };
}

let pods;
const received = () => Object.values(pods).flatMap(({ requests }) => requests);
beforeAll(async () => {
  pods = await startPods();
});
afterAll(() => {
  for (const pod of Object.values(pods ?? {})) pod.stop();
});

/** An API server with the release's objects. `edits` replace the objects of their names. */
async function releasedCluster(...edits) {
  const kubernetes = new Kubernetes();
  onTestFinished(() => kubernetes.stop());
  await kubernetes.start();
  await kubernetes.must(["wait", "--for=condition=Established", "crd", "--all"]);
  for (const stored of RELEASE.stored) {
    const { collection, object } = stored;
    const edit = edits.find(({ kind, metadata }) => kind === object.kind && metadata.name === object.metadata.name);
    await kubernetes.api("POST", collection, edit ?? object);
    if (edit) continue;
    // Creating an object drops its status, and makes its creator the manager of every field.
    if (object.kind === "Ingress") await kubernetes.api("PATCH", `${pathOf(stored)}/status`, { status: object.status });
    await kubernetes.api("PATCH", pathOf(stored), { metadata: { managedFields: object.metadata.managedFields } });
  }
  return kubernetes;
}

function restoreFiles({ stateDir }) {
  for (const [name, content] of Object.entries(RELEASE.files)) {
    mkdirSync(dirname(join(stateDir, name)), { recursive: true });
    writeFileSync(join(stateDir, name), content.replaceAll(STATE_DIR, stateDir));
  }
}

/** The token is in no file that HAProxy loads: the release's agent had put it there at runtime. */
function restoreToken(agent) {
  const { generation } = JSON.parse(RELEASE.files["running.jsonl"].trim().split("\n").at(-1));
  return agent.runtimeApi(`add map maps/generation.map generation ${generation}`);
}

const hostAndSource = ({ url, from }) => `${url.split("/")[0]} ${from}`;

function http1Client(agent, scheme, keepAlive) {
  const pool = new { http, https }[scheme].Agent({ keepAlive });
  onTestFinished(() => pool.destroy());
  return ({ url, headers, body, from = CLIENT }) =>
    agent.request(`${scheme}://${url}`, { agent: pool, headers, body, from });
}

/**
 * A request may cross the end of a connection to the release's worker. That worker lacks `option
 * idle-close-on-response`, so the reload closes its idle HTTP/1 connections; and an HTTP/2 stream that crosses its
 * GOAWAY is refused. A browser sends such a request again. So does this client, but only once for each connection
 * that it had before the takeover, and only if no pod has seen the request.
 */
function resendingOnce(ask, connectionOf) {
  const [opened, lost] = [new Set(), new Set()];
  return async (check) => {
    const [connection, id] = [connectionOf(check), randomUUID()];
    const mayBeLost = opened.has(connection) && !lost.has(connection);
    opened.add(connection);
    try {
      return await ask({ ...check, headers: { ...check.headers, "x-attempt": id } });
    } catch (error) {
      const hasArrived = received().some(({ headers }) => headers["x-attempt"] === id);
      if (!mayBeLost || hasArrived || !/ECONNRESET|EPIPE|REFUSED_STREAM/.test(`${error.code} ${error.message}`))
        throw error;
      lost.add(connection);
      return ask(check);
    }
  };
}

/** Keeps a connection for each host and source, until it is told to go away. */
function http2Client(agent) {
  const sessions = new Map();
  onTestFinished(() => {
    for (const session of sessions.values()) session.destroy();
  });
  return ({ url, headers, body, from = CLIENT }) => {
    const [, host, path] = /^([^/]+)(.*)$/.exec(url);
    const key = hostAndSource({ url, from });
    if (!sessions.has(key)) {
      const options = { servername: host, localAddress: from, rejectUnauthorized: false };
      const session = http2.connect(`https://${agent.address}`, options).on("error", () => {});
      sessions.set(
        key,
        session.once("goaway", () => sessions.delete(key)),
      );
    }
    return overHttp2(sessions.get(key), host, path, { headers, body });
  };
}

/** The checks that one round of requests breaks. */
async function breachesOf(ask, isPlain) {
  const breaches = [];
  for (const check of CHECKS) {
    const outcome = await ask(check).then(outcomeOf, (error) => ({ status: error.message }));
    const expected = (isPlain && check.overPlain) || check.expected;
    const wrong = Object.keys(expected).filter((field) => outcome[field] !== expected[field]);
    const asked = [check.url, ...Object.values(check.headers ?? {})].join(" ");
    breaches.push(...wrong.map((field) => `${asked}: ${field} is ${outcome[field]}, not ${expected[field]}`));
  }
  return breaches;
}

/** A call of a client is one round, and returns what went wrong. */
function clientsOf(agent) {
  const web = (ask, isPlain) => () => breachesOf(ask, isPlain);
  const lasting = connect(TCP_PORT, agent.address).on("error", () => {});
  onTestFinished(() => lasting.destroy());
  const replies = lasting[Symbol.asyncIterator]();
  const mirrored = (reply) => (String(reply) === "x" ? [] : [`the reply is "${reply}"`]);
  return {
    "fresh HTTP/1.1": web(http1Client(agent, "http", false), true),
    "kept-alive HTTP/1.1": web(
      resendingOnce(http1Client(agent, "http", true), ({ from }) => from),
      true,
    ),
    "fresh HTTPS": web(http1Client(agent, "https", false)),
    "kept-alive HTTPS": web(resendingOnce(http1Client(agent, "https", true), hostAndSource)),
    "HTTP/2": web(resendingOnce(http2Client(agent), hostAndSource)),
    "fresh TCP": async () => mirrored(await text(connect(TCP_PORT, agent.address).end("x"))),
    "lasting TCP": async () => {
      lasting.write("x");
      return mirrored((await replies.next()).value);
    },
  };
}

/** Runs every client from a whole round before `change` until two after it. Returns what went wrong. */
async function breachesDuring(agent, change) {
  const breaches = new Set();
  const clients = Object.entries(clientsOf(agent));
  const round = async ([name, client], when) => {
    for (const breach of await client().catch((error) => [error.message])) {
      breaches.add(`${when}, ${name}: ${breach}`);
    }
  };
  await Promise.all(clients.map((client) => round(client, "before")));
  let isOver = false;
  const running = clients.map(async (client) => {
    // Without the pause, the clients would take the time that the agent and the webhook need to start.
    while (!isOver) await round(client, "during").then(() => sleep(50));
  });
  try {
    await change();
  } finally {
    isOver = true;
    await Promise.all(running);
  }
  // A kept-alive connection may begin the first of these on an old worker, which then ends it.
  for (const _ of [1, 2]) await Promise.all(clients.map((client) => round(client, "after")));
  return [...breaches];
}

const complaintsIn = (lines) =>
  records(lines).filter(({ level, code }) => code || ["warn", "error", "fatal"].includes(level));

const validityOf = (agent) =>
  Promise.all(["settings", "rules"].map((source) => agent.metric(`hawser_configuration_valid{source="${source}"}`)));

async function expectPolicyHolds(kubernetes) {
  const moved = ingress("moved", { nginx: { "permanent-redirect": "https://shop.test" } });
  expect((await kubernetes.submit(moved)).text).toMatch(/denied the request.*policy tenants/s);
  const bronze = ingress("bronze", { annotations: { "backend.example.com/tier": "bronze" } });
  expect((await kubernetes.submit(bronze)).text).toMatch(/denied the request.*rule 'tier'/s);
}

test.each([
  ["as its agent left it", true],
  ["restarted from its files", false],
])("the release's HAProxy, %s, is taken over under traffic", async (_, adopted) => {
  const kubernetes = await releasedCluster();
  const { get, addresses } = readers({ kubernetes });
  const agent = await forThisTest(podAgent(kubernetes));
  const webhook = await forThisTest(podWebhook(kubernetes));
  restoreFiles(agent);
  startHaproxy(agent);
  await answers(agent, "api.test/v1/");
  if (adopted) await restoreToken(agent);

  const breaches = await breachesDuring(agent, async () => {
    await Promise.all([agent.start(), webhook.start()]);
    const { a, b, c, spare } = pods;
    await kubernetes.apply(selected("carts", [a, b, c, spare]), ingress("later"));
    await agent.until("the new pod", async () => (await agent.request("persistent.test")).echo.app === "spare");
    await answers(agent, "later.test");
  });
  expect(breaches).toEqual([]);
  expect(received().filter(({ url }) => url === "/refused")).toEqual([]);
  expect(records(agent.lines).find(({ msg }) => msg === "attached to HAProxy")).toMatchObject({ adopted });
  expect(await agent.reloads()).toBe(1);
  expect(await agent.status("https://shop.test", { ca: SHOP_CERTIFICATE, rejectUnauthorized: true })).toBe(200);

  await expect.poll(() => addresses("later")).toEqual([{ ip: PUBLISHED_ADDRESS }]);
  for (const stored of RELEASE.stored.filter(({ object }) => object.kind === "Ingress")) {
    expect((await get(pathOf(stored))).status).toEqual(stored.object.status);
  }
  expect(await validityOf(agent)).toEqual([1, 1]);
  expect(complaintsIn([...agent.lines, ...webhook.lines])).toEqual([]);
  await expectPolicyHolds(kubernetes);

  expect((await get(pathOf(CERTIFICATES))).data).toEqual(CERTIFICATES.object.data);
  for (const stored of RELEASE.stored.filter(({ object }) => object.webhooks)) {
    const { webhooks } = await get(pathOf(stored));
    expect(new Set(webhooks.map(({ clientConfig }) => clientConfig.caBundle))).toEqual(new Set([AUTHORITIES]));
  }
});

test("beside bad settings and rules, a new pod serves the release's last good ones, and its sessions", async () => {
  const badRules = validationRules({ tier: { type: "string", rule: "value >", template: "" } });
  const kubernetes = await releasedCluster(controllerMap("policies: none"), badRules);
  const agent = await forThisTest(podAgent(kubernetes));
  const webhook = await forThisTest(podWebhook(kubernetes));
  startHaproxy(agent);
  await Promise.all([agent.start(), webhook.start()]);
  expect(await validityOf(agent)).toEqual([0, 0]);
  expect(await breachesOf(http1Client(agent, "https", false))).toEqual([]);
  await expectPolicyHolds(kubernetes);
});
