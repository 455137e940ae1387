// One proxy with known traffic, and a Prometheus for each way to scrape it.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect } from "vitest";
import { objectsIn } from "../../lab/access.js";
import { render } from "../../lab/chart.js";
import { ROOT } from "../../lab/prerequisites.js";
import { scrapesOf, startPrometheus } from "../../lab/prometheus.js";
import { flaggerCanary } from "../../lab/rollouts.js";
import { certificate, controllerMap, freshAddress, ingress, service, tlsSecret, useProxy } from "../../lab/suite.js";
import { QUICK } from "../backends/support.js";

const page = readFileSync(join(ROOT, "docs/canaries.md"), "utf8");
const blocks = [...page.matchAll(/^```yaml\n(.*?)^```/gms)].flatMap(([, text]) => objectsIn(text));
/** The recipes' YAML documents of this kind, or with this key. */
export const recipes = (word) => blocks.filter((one) => one.kind === word || word in one);

export const POD = "hawser-haproxy-0";
export const CERTIFICATE_DAYS = 3;
const BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10];

/** What is sent while Prometheus watches. `shop` alone has more than 150 requests, the floor of an alert on a route. */
const TRAFFIC = {
  shop: { url: "shop.example.com/cart", headers: { "x-delay-ms": 300 }, statuses: { 200: 144, 500: 16 } },
  canary: {
    url: "shop.example.com",
    headers: { "x-delay-ms": 120, "x-canary": "insider" },
    statuses: { 200: 6, 503: 2 },
  },
  blog: { url: "blog.test/posts/1", body: "x".repeat(5000), statuses: { 200: 20, 404: 4, 502: 16 } },
  wiki: { url: "wiki.test", statuses: { 504: 32 } },
  docs: { url: "docs.test", statuses: { 200: 2 } },
  nobody: { url: "unknown.test", statuses: { 404: 8 } },
};
export const ALL_REQUESTS = 250;

export const between = (least, most) =>
  expect.toSatisfy((value) => value >= least && value <= most, `${least} to ${most}`);
export const about = (values) =>
  Object.fromEntries(Object.entries(values).map(([key, value]) => [key, expect.closeTo(value, 4)]));

/** Sends TRAFFIC, and returns for each part the bytes of the answers' bodies and the longest time that one took. */
async function sendTraffic(proxy) {
  const seen = Object.fromEntries(
    Object.entries(TRAFFIC).map(([name, part]) => [name, { ...part, bytes: 0, longest: 0 }]),
  );
  const ask = async (part, status) => {
    const started = performance.now();
    const answer = await proxy.request(part.url, { body: part.body, headers: { ...part.headers, "x-status": status } });
    expect(answer.status, part.url).toBe(Number(status));
    part.bytes += answer.bytes.length;
    part.longest = Math.max(part.longest, (performance.now() - started) / 1000);
  };
  const all = Object.values(seen).flatMap((part) =>
    Object.entries(part.statuses).flatMap(([status, count]) => Array.from({ length: count }, () => ask(part, status))),
  );
  await Promise.all(all);
  return seen;
}

async function setUp({ proxy, web }) {
  const [[main], [{ settings }], [{ match }]] = ["Ingress", "settings", "match"].map(recipes);
  const shop = { namespace: "shop" };
  const secure = { ...main, spec: { ...main.spec, tls: [{ hosts: ["shop.example.com"], secretName: "tls" }] } };
  // A pod that closes an idle connection just as a POST arrives would add an error to the numbers.
  web.server.keepAliveTimeout = 0;
  // Nothing takes the spans, and nobody reads the log, whose long lines soon fill the pipe.
  const away = await freshAddress();
  const accessLog = { targets: [{ address: "stderr" }], fields: { padding: `str(${"x".repeat(1500)})` } };
  const tracing = { "enable-opentelemetry": "true", "otlp-collector-host": away };
  await proxy.apply(
    controllerMap({ ...QUICK, ...settings, accessLog }, tracing),
    secure,
    flaggerCanary(secure, {
      service: "web",
      weight: 100,
      match: Object.assign({}, ...match.map((one) => one.headers)),
    }),
    tlsSecret("tls", certificate("shop.example.com", { days: CERTIFICATE_DAYS }), shop),
    ...["web", "web-canary"].map((name) => service(name, web, shop)),
    ...["blog", "wiki", "docs"].map((name) => [
      ingress(name, { namespace: name, paths: [name === "blog" ? "/posts" : "/"] }),
      ...service("web", web, { namespace: name }),
    ]),
  );
  proxy.process.stderr.pause();
}

/** A Prometheus that has seen the traffic, and is asked as of its last scrape of the agent. */
async function readerOf(prometheus) {
  const [{ values: samples }] = await prometheus.result("nginx_ingress_controller_config_hash[10m]");
  const times = samples.map(([time]) => time);
  const values = (query) => prometheus.values(query, times.at(-1));
  // A rate reaches a little beyond its samples, by the same factor for all series that have doubled.
  const factor = (await values('sum(increase(hawser_requests_total{name="wiki"}[10m]))'))[""] / 32;
  expect(factor).toEqual(between(1, 2));
  return {
    ...prometheus,
    values,
    /** What a `rate` over so many seconds, or an `increase`, has counted. */
    counts: (query, seconds = 1) => values(`(${query}) * ${seconds / factor}`),
    /** What an `irate` has counted, from each scrape to the next. */
    async integral(query) {
      const sums = {};
      for (const [at, time] of times.slice(1).entries()) {
        for (const [key, value] of Object.entries(await prometheus.values(query, time)))
          sums[key] = (sums[key] ?? 0) + value * (time - times[at]);
      }
      return Object.fromEntries(Object.entries(sums).map(([key, sum]) => [key, Math.round(sum)]));
    },
  };
}

/**
 * `lab.usual` scrapes as the chart's ServiceMonitor does, `lab.honouring` with the recipes' values, and
 * `lab.byAnnotations` as the Prometheus of Flagger's chart.
 */
export function useScrapedProxy() {
  const lab = useProxy({ env: { POD_NAME: POD, POD_NAMESPACE: "hawser" } });
  const running = [];
  afterAll(() => Promise.all(running.map((one) => one.stop())));
  beforeAll(async () => {
    const { proxy } = lab;
    const on = { enabled: true };
    const values = [{ monitoring: { serviceMonitor: on, alerts: on, dashboard: on } }, ...recipes("monitoring")];
    const [charts] = await Promise.all([Promise.all(values.map((one) => render(one))), setUp(lab)]);
    const port = recipes("haproxy")[0].haproxy.podAnnotations["prometheus.io/port"];
    const labels = { kubernetes_namespace: "hawser", kubernetes_pod_name: POD };
    const scrapes = {
      usual: scrapesOf(charts[0], POD, proxy.address),
      honouring: scrapesOf(charts[1], POD, proxy.address),
      byAnnotations: [{ job_name: "pods", static_configs: [{ targets: [`${proxy.address}:${port}`], labels }] }],
    };
    // A rate misses what a series has counted before its first scrape. So all is sent twice.
    const first = await sendTraffic(proxy);
    await proxy.until("the counts", async () => (await proxy.metric("hawser_requests_total")) === ALL_REQUESTS);
    for (const one of Object.values(scrapes)) running.push(await startPrometheus(one));
    const allSee = (query) => Promise.all(running.map((one) => one.sees(query)));
    await allSee("min(up) == 1 and count(hawser_requests_total)");
    await running[0].sees("haproxy_process_dropped_logs_total");
    const second = await sendTraffic(proxy);
    await allSee(`sum(hawser_requests_total) == ${2 * ALL_REQUESTS}`);
    for (const [at, name] of Object.keys(scrapes).entries()) lab[name] = await readerOf(running[at]);

    lab.chart = charts[0];
    lab.sent = second;
    /** A latency of these parts: no less than `least`, and in the bucket of the longest time that a client saw. */
    lab.latency = (least, ...names) => {
      const longest = Math.max(...names.flatMap((name) => [first[name].longest, second[name].longest]));
      return between(least, BUCKETS.find((bound) => bound > longest + 0.002) ?? BUCKETS.at(-1));
    };
  });
  return lab;
}
