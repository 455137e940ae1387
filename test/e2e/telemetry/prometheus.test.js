// Dashboards, alerts and rollout checks, answered by a real Prometheus. scraped.js has the traffic behind the numbers.
import { describe, expect, test } from "vitest";
import { argoCanary } from "../../lab/rollouts.js";
import { ALL_REQUESTS, about, between, CERTIFICATE_DAYS, POD, recipes, useScrapedProxy } from "./scraped.js";

const lab = useScrapedProxy();
const DAY = 86_400;
const timeLeft = between(CERTIFICATE_DAYS * DAY - 600, CERTIFICATE_DAYS * DAY);
const ROUTED = ["shop", "canary", "blog", "wiki", "docs"];
const fast = (name) => lab.latency(0, name);

/** Fills in Grafana's `$name`, and Flagger's and Argo's `{{ name }}`. */
const filled = (query, variables) =>
  query.replace(/\$(\w+)|\{\{ ?([\w.]+) ?\}\}/g, (whole, one, other) => variables[one ?? other] ?? whole);

describe.each(["usual", "honouring"])("the chart's own queries, scraped as %s", (way) => {
  const dashboard = () => JSON.parse(lab.chart.find(({ data }) => data?.["hawser.json"]).data["hawser.json"]);
  const chosen = (more) => {
    const all = dashboard().templating.list.map(({ name, allValue }) => [name, allValue]);
    return { ...Object.fromEntries(all), namespace: "hawser", job: "hawser", __rate_interval: "5m", ...more };
  };
  const queriesOf = (title, variables = chosen()) =>
    dashboard()
      .panels.find((one) => one.title === title)
      .targets.map(({ expr }) => filled(expr, variables));
  const panel = (title) => Promise.all(queriesOf(title).map((query) => lab[way].values(query)));
  const counts = (...args) => lab[way].counts(queriesOf(...args)[0], 300);

  test("list the release, its namespaces and their routes", async () => {
    const lists = dashboard()
      .templating.list.filter(({ type }) => type === "query")
      .map(async ({ query }) => {
        const [, series, label] = /^label_values\((.*), (\w+)\)$/.exec(
          filled(query, chosen({ route_namespace: "shop" })),
        );
        return Object.keys(await lab[way].values(`count by (${label}) (${series})`))
          .filter(Boolean)
          .sort();
      });
    expect(await Promise.all(lists)).toEqual([
      ["hawser"],
      ["hawser"],
      ["blog", "docs", "shop", "wiki"],
      ["web", "web-canary"],
    ]);
  });

  test("show rate, errors and latency by namespace", async () => {
    expect(await counts("Requests by namespace")).toEqual(about({ shop: 168, blog: 40, wiki: 32, docs: 2 }));
    expect(await panel("Share of 5xx by namespace")).toEqual([about({ shop: 18 / 168, blog: 0.4, wiki: 1, docs: 0 })]);
    const latencies = {
      shop: lab.latency(0.25, "shop", "canary"),
      blog: fast("blog"),
      wiki: fast("wiki"),
      docs: fast("docs"),
    };
    expect(await panel("Latency by namespace")).toEqual([latencies, latencies]);
  });

  test("show them by route, with a canary on its own", async () => {
    const [web, canary] = ["shop Ingress web", "shop Ingress web-canary"];
    const [blog, wiki, docs] = ["blog", "wiki", "docs"].map((name) => `${name} Ingress ${name}`);
    const title = "Routes with the most requests";
    expect(await counts(title)).toEqual(about({ [web]: 160, [canary]: 8, [blog]: 40, [wiki]: 32, [docs]: 2 }));
    expect(await counts(title, chosen({ route_namespace: "shop", route: "web" }))).toEqual(about({ [web]: 160 }));
    expect(await panel("Routes with the largest share of 5xx")).toEqual([
      about({ [web]: 0.1, [canary]: 0.25, [blog]: 0.4, [wiki]: 1 }),
    ]);
    expect(await panel("Slowest routes")).toEqual([
      {
        [web]: lab.latency(0.25, "shop"),
        [canary]: lab.latency(0.1, "canary"),
        [blog]: fast("blog"),
        [wiki]: fast("wiki"),
        [docs]: fast("docs"),
      },
    ]);
  });

  test("show the certificates, and the log lines and spans that are lost", async () => {
    expect((await panel("Time left on the next certificates to expire"))[0]["shop/tls"]).toEqual(timeLeft);
    // These are counted apart from the requests, so they are asked as of now.
    const now = async (query) => Number((await lab[way].result(query))[0]?.value[1]) * 300;
    const [[dropped], [sampled, exported]] = ["Dropped log lines", "Spans"].map((title) => queriesOf(title));
    for (const query of [dropped, sampled])
      await expect.poll(() => now(query)).toEqual(between(ALL_REQUESTS * 0.9, ALL_REQUESTS * 3));
    expect(await now(exported)).toBe(0);
  });

  test("raise the alerts that the traffic calls for, and no other", async () => {
    const { rules } = lab.chart.find(({ kind }) => kind === "PrometheusRule").spec.groups[0];
    const exprOf = (name) => rules.find(({ alert }) => alert === `Hawser${name}`).expr;
    const raised = async () => {
      const results = await Promise.all(rules.map(({ expr }) => lab[way].result(expr)));
      return rules.filter((_, at) => results[at].length > 0).map(({ alert }) => alert.replace("Hawser", ""));
    };
    // This lab has no webhook.
    await expect
      .poll(raised)
      .toEqual([
        "CertificateExpiring",
        "RouteFailing",
        "MostNamespacesFailing",
        "LogLinesDropped",
        "SpansDropped",
        "WebhookDown",
      ]);
    const { values } = lab[way];
    expect(await values(exprOf("RouteFailing"))).toEqual(about({ "shop Ingress web": 0.1 }));
    expect(await values(exprOf("MostNamespacesFailing"))).toEqual(about({ "": 2 / 3 }));
    // The other two have a result at a lower threshold.
    const slow = exprOf("RouteSlow").replace("> 2.5", "> 0.1");
    expect(await values(slow)).toEqual({ "shop Ingress web": lab.latency(0.25, "shop") });
    const share = await lab[way].sees(exprOf("ConnectionsNearLimit").replace("> 0.8", "> 0"));
    expect([share.metric.pod, Number(share.value[1])]).toEqual([POD, between(0, 0.8)]);
  });
});

const N = "nginx_ingress_controller_";

describe.each([
  ["usual", "hawser"],
  ["honouring", ".*"],
])("ingress-nginx's main dashboard, scraped as %s, for the controller namespace %s", (way, namespace) => {
  const controller = `controller_pod=~"${POD}",controller_class=~"hawser.dev/controller"`;
  // Some panels take the controller's namespace from the scrape, and others from the metric.
  const [scraped, own] = ["namespace", "controller_namespace"].map((label) => `${controller},${label}=~"${namespace}"`);
  const ofShop = 'exported_namespace=~"shop",ingress=~"web"';
  const ofAll = 'exported_namespace=~".*",ingress=~".*"';
  const values = (query) => lab[way].values(query);

  test("fills its variables", async () => {
    const list = async (label, series) =>
      Object.keys(await values(`count by (${label}) (${N}${series})`))
        .filter(Boolean)
        .sort();
    const hash = `config_hash{namespace=~"${namespace}"}`;
    expect(await list("controller_namespace", "config_hash")).toEqual(["hawser"]);
    expect([await list("controller_class", hash), await list("controller_pod", hash)]).toEqual([
      ["hawser.dev/controller"],
      [POD],
    ]);
    expect(await list("exported_namespace", `requests{${scraped}}`)).toEqual(["blog", "docs", "shop", "wiki"]);
    expect(await list("ingress", `requests{${scraped},exported_namespace=~"shop"}`)).toEqual(["web"]);
  });

  test("shows volume and success, of the controller and by Ingress", async () => {
    const volume = (labels, by) => lab[way].integral(`round(sum(irate(${N}requests{${labels}}[2m])) ${by}, 0.001)`);
    expect(await volume(scraped, "")).toEqual({ "": ALL_REQUESTS });
    expect(await volume(`${own},${ofAll}`, "by (ingress)")).toEqual({ web: 168, blog: 40, wiki: 32, docs: 2, "": 8 });
    const success = (labels, by) =>
      values(
        `sum(rate(${N}requests{${labels},status!~"[4-5].*"}[2m])) ${by} / sum(rate(${N}requests{${labels}}[2m])) ${by}`,
      );
    expect(await success(scraped, "")).toEqual(about({ "": 172 / ALL_REQUESTS }));
    expect(await success(`${scraped},${ofShop}`, "by (ingress)")).toEqual(about({ web: 150 / 168 }));
  });

  test("shows the bytes, with their headers", async () => {
    const bytes = (side, labels, by = "") => lab[way].integral(`sum(irate(${N}${side}_size_sum{${labels}}[2m])) ${by}`);
    const withHeaders = (bodies, count) => between(bodies + count * 40, bodies + count * 500);
    const answered = Object.values(lab.sent).reduce((sum, { bytes }) => sum + bytes, 0);
    expect(await bytes("request", own)).toEqual({ "": withHeaders(40 * 5000, ALL_REQUESTS) });
    expect(await bytes("response", own)).toEqual({ "": withHeaders(answered, ALL_REQUESTS) });
    const ofBlog = `ingress!="",${own},ingress=~"blog",exported_namespace=~"blog"`;
    expect(await bytes("request", ofBlog, "by (ingress)")).toEqual({ blog: withHeaders(40 * 5000, 40) });
    expect(await bytes("response", ofBlog, "by (ingress)")).toEqual({ blog: withHeaders(lab.sent.blog.bytes, 40) });
  });

  test("shows percentiles and the heatmap", async () => {
    const buckets = (labels) => `${N}request_duration_seconds_bucket{ingress!="",${own},${labels}}[2m]`;
    const percentile = (rank, labels, by) =>
      values(`histogram_quantile(${rank}, sum(rate(${buckets(labels)})) by (${by}))`);
    for (const rank of [0.5, 0.9, 0.99])
      expect(await percentile(rank, ofShop, "le, ingress")).toEqual({ web: lab.latency(0.25, "shop", "canary") });
    for (const rank of [0.8, 0.9, 0.99])
      expect(await percentile(rank, ofAll, "le")).toEqual({ "": lab.latency(0.25, ...ROUTED) });
    expect(await lab[way].counts(`sum(increase(${buckets(ofShop)})) by (le)`)).toMatchObject(
      about({ 0.1: 0, "+Inf": 168 }),
    );
  });

  test("shows when certificates expire, for all pods and Ingresses", async () => {
    const labels = `kubernetes_pod_name=~".*",namespace=~"${namespace}",ingress=~".*"`;
    const left = await values(`avg(${N}ssl_expire_time_seconds{${labels}}) by (host) - time()`);
    expect(left).toEqual({ "shop.example.com": timeLeft, _: between(DAY, Number.POSITIVE_INFINITY) });
  });
});

describe("ingress-nginx's dashboard of request handling", () => {
  const BY = "method, host, path";
  const [shop, blog] = ["shop.example.com GET /", "blog.test POST /posts"];
  const rate = (series, by, more = "", ingress = "web|blog") =>
    `sum by (${by}) (rate(${N}${series}{ingress=~"${ingress}"${more}}[5m]))`;
  const values = (query) => lab.usual.values(query);
  const counts = (query) => lab.usual.counts(query, 300);

  test("lists the Ingresses, and shows the percentiles of requests and of pods", async () => {
    expect(Object.keys(await values(`count by (ingress) (${N}requests)`)).sort()).toEqual([
      "",
      "blog",
      "docs",
      "web",
      "wiki",
    ]);
    for (const side of ["request", "response"]) {
      for (const rank of [0.5, 0.95, 0.99]) {
        const query = `histogram_quantile(${rank}, ${rate(`${side}_duration_seconds_bucket`, "le", "", "web")})`;
        expect(await values(query)).toEqual({ "": lab.latency(0.25, "shop", "canary") });
      }
    }
  });

  test("shows rate and errors by method and path", async () => {
    const all = rate("request_duration_seconds_count", BY);
    const errors = (by) => rate("request_duration_seconds_count", by, ',status=~"[4-5].*"');
    expect(await counts(all)).toEqual(about({ [shop]: 168, [blog]: 40 }));
    expect(await values(`${errors(BY)} / ${all}`)).toEqual(about({ [shop]: 18 / 168, [blog]: 0.5 }));
    expect(await counts(errors(`${BY}, status`))).toEqual(
      about({ [`${shop} 500`]: 16, [`${shop} 503`]: 2, [`${blog} 404`]: 4, [`${blog} 502`]: 16 }),
    );
  });

  test("shows the pods' time and the answers' size by method and path", async () => {
    expect(await values(`histogram_quantile(.5, ${rate("response_duration_seconds_bucket", `le, ${BY}`)})`)).toEqual({
      [shop]: lab.latency(0.25, "shop", "canary"),
      [blog]: fast("blog"),
    });
    const spent = await counts(rate("response_duration_seconds_sum", BY));
    expect([spent[shop] / 168, spent[blog] / 40]).toEqual([lab.latency(0.28, "shop", "canary"), fast("blog")]);
    const sizes = await values(`${rate("response_size_sum", BY)} / ${rate("response_size_count", BY)}`);
    expect(sizes[blog] - lab.sent.blog.bytes / 40).toEqual(between(40, 500));
    expect(await counts(rate("response_size_bucket", "le"))).toMatchObject(about({ 100: 0, "+Inf": 208 }));
  });
});

describe("the checks of a rollout see the canary's eight answers alone", () => {
  const builtIn = async (way) => {
    const rate = (series, more = "") =>
      `sum(rate(${N}${series}{namespace="shop",ingress="web",canary!=""${more}}[1m]))`;
    return [
      await lab[way].values(`${rate("requests", ',status!~"5.*"')} / ${rate("requests")} * 100`),
      await lab[way].values(
        `${rate("response_duration_seconds_sum")} / ${rate("response_duration_seconds_count")} * 1000`,
      ),
    ];
  };
  /** The recipes say what to change where no ServiceMonitor scrapes. */
  const ask = (way, queries, variables) =>
    Promise.all(
      queries.map((query) =>
        lab[way].values(filled(way === "byAnnotations" ? query.replaceAll("exported_", "") : query, variables)),
      ),
    );
  const WAYS = ["usual", "honouring", "byAnnotations"];

  test.each(["honouring", "byAnnotations"])("Flagger's built-in ones, scraped as %s", async (way) => {
    const [success, duration] = await builtIn(way);
    expect([success, duration[""] / 1000]).toEqual([about({ "": 75 }), lab.latency(0.115, "canary")]);
  });

  test("but without honorLabels they find nothing, as under ingress-nginx's chart", async () => {
    expect(await builtIn("usual")).toEqual([{}, {}]);
  });

  test.each(WAYS)("Flagger's MetricTemplates, scraped as %s", async (way) => {
    const [[{ metadata, spec }], templates] = ["Canary", "MetricTemplate"].map(recipes);
    const { templateRef, interval } = spec.analysis.metrics.at(-1);
    expect(templateRef.name).toBe(templates[0].metadata.name);
    const variables = { namespace: metadata.namespace, ingress: spec.ingressRef.name, interval };
    expect(
      await ask(
        way,
        templates.map((one) => one.spec.query),
        variables,
      ),
    ).toEqual([{ "": lab.latency(0.1, "canary") }, about({ "": 75 })]);
  });

  test.each(WAYS)("Argo's AnalysisTemplate, scraped as %s", async (way) => {
    const [[rollout], [{ spec }]] = ["Rollout", "AnalysisTemplate"].map(recipes);
    const args = rollout.spec.strategy.canary.analysis.args.map(({ name, value }) => [`args.${name}`, value]);
    const queries = spec.metrics.map(({ provider }) => provider.prometheus.query);
    expect(await ask(way, queries, Object.fromEntries(args))).toEqual([
      about({ "": 0.75 }),
      { "": lab.latency(0.1, "canary") },
    ]);
  });

  test("and the canary of Argo's recipe is counted under the Service that those ask for", async () => {
    const [[main], [{ metadata, spec }]] = ["Ingress", "Rollout"].map(recipes);
    const canary = argoCanary(main, { rollout: metadata.name, ...spec.strategy.canary }, 0);
    await lab.proxy.remove({ kind: "Ingress", metadata: { namespace: "shop", name: "web-canary" } });
    await lab.proxy.apply(canary);
    await lab.proxy.request("shop.example.com", { headers: { "x-canary": "insider" } });
    const { metric, value } = await lab.usual.sees(`hawser_requests_total{name="${canary.metadata.name}"}`);
    expect([metric.exported_namespace, metric.exported_service, value[1]]).toEqual(["shop", "web-canary", "1"]);
  });
});
