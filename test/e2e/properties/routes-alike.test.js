// The routes that `migrate --to gateway` writes answer as their Ingresses do, but for what it has named.
import { Agent as HttpAgent } from "node:http";
import { Agent as HttpsAgent } from "node:https";
import { isDeepStrictEqual } from "node:util";
import { expect, test } from "vitest";
import { PODS, sites } from "../../lab/generated/sites.js";
import { hawser } from "../../lab/processes.js";
import { withGateways } from "../../lab/routes.js";
import { runs } from "../../lab/seed.js";
import { selfSigned } from "../../lab/self-signed.js";
import { forThisTest, secret, service, startApp, startProxy, tlsSecret } from "../../lab/suite.js";
import { asInput, originOf, toGateway } from "../../lab/to-gateway.js";

const CLASSES = { hawser: "standard", "hawser-nginx": "ingress-nginx", contour: "contour" };
const isOdd = ({ path, query }) => /[A-Z%]|\/\/|\.\./.test(path) || query === "?";

/** The requests that a named difference is about. A site with any other difference is not compared. */
const NAMED = {
  CanaryFallback: () => false,
  WebSockets: () => false,
  PathRewrite: ({ query }) => query === "?",
  PrefixRewrite: (request) => isOdd(request) || /^\/[ab]$/.test(request.path),
  Redirect: (request) => isOdd(request) || request.query !== "",
  SlashRedirect: ({ port, query, method }, [old]) => old.status === 301 && (port || query === "?" || method !== "GET"),
  WwwRedirect: (_, answers) => answers.every(({ pod }) => !pod) && answers.some(({ headers }) => headers.location),
  UnmatchedPaths: (_, answers) => answers.every(({ pod }) => !pod),
};

const without = (headers, ...names) =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => !names.includes(name)));

async function answersOf(proxy, requests) {
  const agents = { http: new HttpAgent({ keepAlive: true }), https: new HttpsAgent({ keepAlive: true }) };
  const answers = [];
  for (const { url, method, headers: sent } of requests) {
    const options = {
      method,
      headers: sent,
      agent: agents[url.split(":")[0]],
      body: method === "POST" ? "a".repeat(20) : undefined,
    };
    const { status, headers, echo, certificate } = await proxy.request(url, options);
    answers.push({
      status,
      headers: without(headers, "date", "x-request-id", "set-cookie", ...(echo ? ["content-length"] : [])),
      cookies: headers["set-cookie"]?.map((one) => one.replace(/=[^;]*/, "")),
      pod: echo && { app: echo.app, url: echo.url, headers: without(echo.headers, "x-request-id") },
      certificate: certificate?.subject?.CN,
    });
  }
  for (const agent of Object.values(agents)) agent.destroy();
  return answers;
}

/** What a site has once each of its Ingresses has met its fate. */
function afterTheMove({ members }, manifests) {
  return members.flatMap(({ fate, objects }) => {
    const written = manifests
      .filter((one) => originOf(one) === objects[0].metadata.name)
      .map((one) => ({ ...one, metadata: { ...one.metadata, creationTimestamp: "2025-01-01T00:00:00Z" } }));
    if (written.length === 0 || fate === "stays") return objects;
    return fate === "beside" ? [...objects, ...written] : written;
  });
}

const SITES_IN_ROUND = 70;
const all = sites(runs(1) * SITES_IN_ROUND);
const rounds = Array.from({ length: runs(1) }, (_, round) => round);

test.each(rounds)("round %i: HAProxy answers Ingresses and their routes alike", async (round) => {
  const some = all.slice(round * SITES_IN_ROUND, (round + 1) * SITES_IN_ROUND);
  const pods = await Promise.all([...PODS, "canary"].map((name) => forThisTest(startApp(name))));
  const regexMatchOrder = round % 3 === 2 ? "last" : "first";
  const common = [
    withGateways({ classes: CLASSES, routing: { regexMatchOrder } }),
    ...pods.flatMap((pod) => service(pod.name, pod)),
    tlsSecret("tls", selfSigned("sites", { names: ["*.sites.test", "alias.s1.sites.test"] })),
    secret("users", { auth: "user:{PLAIN}secret" }),
  ];
  const ingressesOf = (list) => list.flatMap(({ members }) => members.flatMap(({ objects }) => objects));
  const migrated = (isExact, ...flags) =>
    toGateway([...common, ...ingressesOf(some.filter((one) => one.isExact === isExact))], ...flags);
  const outputs = [migrated(false), migrated(true, "--exact")];
  const [manifests, remarks] = [outputs.flatMap((one) => one.manifests), outputs.flatMap((one) => one.remarks)];
  const checked = hawser(["check", "-"], { input: asInput([common, manifests]) });
  expect(checked, checked.stdout).toMatchObject({ status: 0 });

  const [before, after] = await Promise.all(
    [ingressesOf(some), some.flatMap((one) => afterTheMove(one, manifests))].map((objects) =>
      forThisTest(startProxy({ objects: [...common, ...objects] })),
    ),
  );
  const [unlike, tally] = [[], { requests: 0, toPods: 0, unnamed: 0 }];
  for (const { name, members, requests } of some) {
    const named = remarks.filter((one) => one.verdict === "differs" && one.name.startsWith(`${name}-`));
    const isWritten = manifests.some((one) => originOf(one).startsWith(`${name}-`));
    if (!isWritten || named.some(({ code }) => !NAMED[code])) continue;
    if (named.length === 0) tally.unnamed += 1;
    const [old, moved] = await Promise.all([before, after].map((proxy) => answersOf(proxy, requests)));
    requests.forEach((request, n) => {
      if (named.some(({ code }) => NAMED[code](request, [old[n], moved[n]]))) return;
      tally.requests += 1;
      if (old[n].pod) tally.toPods += 1;
      if (!isDeepStrictEqual(old[n], moved[n])) unlike.push([old[n], moved[n], { request, members, named }]);
    });
  }
  for (const [old, moved, context] of unlike) expect(moved, JSON.stringify(context)).toEqual(old);
  expect(tally.unnamed).toBeGreaterThan(15);
  expect(tally.toPods).toBeGreaterThan(250);
});
