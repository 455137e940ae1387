// Prometheus's own tool evaluates the rendered alerts, and parses the dashboard's queries.
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { render } from "../../lab/chart.js";
import { ROOT } from "../../lab/prerequisites.js";

const folder = mkdtempSync(join(tmpdir(), "hawser-"));
const [YEAR, DAY] = [365 * 86_400, 86_400];
const routeIn = (namespace) => `exported_namespace="${namespace}",kind="Ingress",name="web"`;
const answers = (namespace, status) => `hawser_requests_total{${routeIn(namespace)},status="${status}"}`;
/** Alert to its series, with healthy values and faulty ones, a minute apart. */
const CASES = {
  HawserProxyDown: ['up{endpoint="stats"}', "1x90", "0x90"],
  HawserAgentDown: ['up{endpoint="agent-metrics"}', "1x90", "0x90"],
  HawserAgentRestarting: ['process_start_time_seconds{endpoint="agent-metrics"}', "1x90", "0+60x90"],
  HawserOutOfSync: ["hawser_in_sync{}", "1x90", "0x90"],
  HawserStateNotSaved: ["hawser_save_failures_total{}", "0x90", "0+60x90"],
  HawserWatchDown: ['hawser_watch_up{kind="Ingress"}', "1x90", "0x90"],
  HawserConfigurationInvalid: ['hawser_configuration_valid{source="rules"}', "1x90", "0x90"],
  HawserObjectsIsolated: ['hawser_isolated_objects{kind="Ingress"}', "0x90", "2x90"],
  HawserReloadingOften: ['hawser_reloads_total{reason="config"}', "0+1x90", "0+3x90"],
  HawserNoLeader: ["hawser_leader{}", "1x90", "0x90"],
  HawserCertificateExpiring: ['hawser_certificate_expiry_timestamp_seconds{secret="a/b"}', `${YEAR}x90`, `${DAY}x90`],
  HawserRouteFailing: [answers("shop", 503), "0+3x90", "0+12x90"],
  HawserMostNamespacesFailing: [[answers("blog", 502), answers("wiki", 504)], "0+1x90", "0+10x90"],
  HawserRouteSlow: [`hawser_request_duration_seconds_bucket{${routeIn("shop")},le="2.5"}`, "0+57x90", "0+48x90"],
  HawserConnectionsNearLimit: ["haproxy_process_current_connections{}", "350x90", "450x90"],
  HawserLogLinesDropped: ["haproxy_process_dropped_logs_total{}", "0x61 500x28", "0+1x90"],
  HawserSpansDropped: ["hawser_spans_exported_total{}", "0+99x90", "0+50x90"],
  HawserWebhookDown: ['up{endpoint="webhook-metrics"}', "1x90", "0x90"],
  HawserWebhookSlow: ['hawser_admission_seconds_bucket{le="2.5"}', "0+10x90", "0+5x90"],
  HawserWebhookCertificateExpiring: [
    "hawser_webhook_certificate_expiry_timestamp_seconds{}",
    `${YEAR}x90`,
    `${DAY}x90`,
  ],
};
/** What the cases are shares of. `blog` and `wiki` have too few requests for an alert of their own. */
const TOTALS = [
  ...["5", "+Inf"].flatMap((bound) => [
    [`hawser_admission_seconds_bucket{le="${bound}"}`, "0+10x90"],
    [`hawser_request_duration_seconds_bucket{${routeIn("shop")},le="${bound}"}`, "0+60x90"],
  ]),
  [`hawser_request_duration_seconds_count{${routeIn("shop")}}`, "0+60x90"],
  [answers("shop", 200), "0+60x90"],
  ...["blog", "wiki"].map((namespace) => [answers(namespace, 200), "0+10x90"]),
  ["haproxy_process_max_connections{}", "1000x90"],
  ["hawser_spans_sampled_total{}", "0+100x90"],
];
/** No alert's business: requests that no route takes, clients' own faults, and a slow route that is hardly used. */
const NOISE = [
  ['hawser_requests_total{status="503"}', "0+600x90"],
  ...[404, 499].map((status) => [answers("shop", status), "0+20x90"]),
  [`hawser_request_duration_seconds_count{${routeIn("blog")}}`, "0+10x90"],
  ...["10", "+Inf"].map((bound) => [
    `hawser_request_duration_seconds_bucket{${routeIn("blog")},le="${bound}"}`,
    "0+10x90",
  ]),
];
const ofRelease = ([series, values]) => ({ series: series.replace("{", '{job="hawser",namespace="hawser",'), values });
let objects;
let groups;

function promtool(command, content) {
  writeFileSync(join(folder, `${command}.json`), JSON.stringify(content));
  const { status, stdout, stderr } = spawnSync(process.env.LAB_PROMTOOL, [command, "rules", `${command}.json`], {
    cwd: folder,
  });
  return status === 0 ? "passed" : `${stdout}${stderr}`;
}

beforeAll(async () => {
  objects = await render({ monitoring: { alerts: { enabled: true }, dashboard: { enabled: true } } });
  ({ groups } = objects.find(({ kind }) => kind === "PrometheusRule").spec);
});
afterAll(() => rmSync(folder, { recursive: true }));

test("each alert fires for its own fault alone and names its release, and none fires on a healthy release", () => {
  expect(groups[0].rules.map(({ alert }) => alert)).toEqual(Object.keys(CASES));
  expect(promtool("check", { groups })).toBe("passed");
  const scenario = (faulty) => {
    const own = Object.entries(CASES).flatMap(([alert, [series, good, bad]]) =>
      [series].flat().map((one) => [one, alert === faulty ? bad : good]),
    );
    const exp_samples = faulty ? [{ labels: `{alertname="${faulty}",job="hawser",namespace="hawser"}`, value: 1 }] : [];
    return {
      interval: "1m",
      input_series: [...own, ...TOTALS, ...NOISE].map(ofRelease),
      promql_expr_test: [
        { expr: 'count by (alertname, job, namespace) (ALERTS{alertstate="firing"})', eval_time: "70m", exp_samples },
      ],
    };
  };
  const tests = [undefined, ...Object.keys(CASES)].map(scenario);
  expect(promtool("test", { rule_files: ["check.json"], evaluation_interval: "5m", tests })).toBe("passed");
});

test("a tenant that fails alone is named, and is no outage of the release", () => {
  const labels = { exported_namespace: "shop", kind: "Ingress", name: "web", job: "hawser", namespace: "hawser" };
  const failing = {
    exp_labels: { ...labels, severity: "warning" },
    exp_annotations: { summary: "Ingress shop/web answers 75% of its requests with 5xx." },
  };
  const scenario = {
    interval: "1m",
    input_series: [
      [answers("shop", 500), "0+900x90"],
      [answers("shop", 200), "0+300x90"],
    ].map(ofRelease),
    alert_rule_test: [
      { alertname: "HawserRouteFailing", eval_time: "30m", exp_alerts: [failing] },
      { alertname: "HawserMostNamespacesFailing", eval_time: "30m", exp_alerts: [] },
    ],
  };
  expect(promtool("check", { groups })).toBe("passed");
  expect(promtool("test", { rule_files: ["check.json"], evaluation_interval: "5m", tests: [scenario] })).toBe("passed");
});

test("the troubleshooting page has every alert", () => {
  const page = readFileSync(join(ROOT, "docs/troubleshooting.md"), "utf8");
  expect(Object.keys(CASES).filter((alert) => !page.includes(alert))).toEqual([]);
});

test("the dashboard's queries are valid", () => {
  const { panels } = JSON.parse(objects.find(({ data }) => data?.["hawser.json"]).data["hawser.json"]);
  const queries = panels.flatMap(({ targets = [] }) => targets);
  const rules = queries.map(({ expr }, index) => ({
    record: `query${index}`,
    expr: expr.replaceAll("$__rate_interval", "5m"),
  }));
  expect(rules).not.toEqual([]);
  expect(promtool("check", { groups: [{ name: "dashboard", rules }] })).toBe("passed");
});
