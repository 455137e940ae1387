// What the features that most Ingresses use cost a request: under the ingress-nginx profile, beside many routes.
import { controllerMap, ingress } from "../../lab/objects.js";
import { startProxy } from "../../lab/proxy.js";
import { NAMESPACES, podAddress, REWRITE, range, site } from "../cluster/workload.js";
import { load, SETTINGS, startBareProxy, startOrigin, takeTurns } from "../load.js";
import { atRest } from "../processor.js";
import { median, printRow, rangeOf, verdict } from "../report.js";
import { chosen } from "./scenarios.js";

const THREADS = 2;
const [NAMESPACE] = NAMESPACES;
const USUAL = { ...SETTINGS, tune: { threads: THREADS }, classes: { hawser: "standard", nginx: "ingress-nginx" } };
const HEADERS = 'more_set_headers "X-Frame-Options: DENY";\nmore_set_headers "X-Content-Type-Options: nosniff";';

/**
 * Each is compared with a plain route, or with `beside`. `most` limits the ratio of processor time, and `least` that of
 * requests a second. With `settings`, it has a proxy of its own. `shows` is what its answer must have.
 */
const SCENARIOS = [
  { name: "plain", beside: "bare", most: 1.6 },
  { name: "rewrite", ...REWRITE, most: 1.4, shows: { "x-path": "/v1" } },
  { name: "headers", nginx: { "configuration-snippet": HEADERS }, most: 1.3, shows: { "x-frame-options": "DENY" } },
  {
    name: "admin-rule",
    settings: { templateSnippets: { "frontend-filters-900-mark": { template: "http-request set-header X-Mark 1" } } },
    most: 1.1,
  },
  { name: "error-pages", nginx: { "default-backend": "site-0", "custom-http-errors": "502,503,504" }, least: 0.6 },
  { name: "auth", nginx: { "auth-url": `http://site-0.${NAMESPACE}.svc.cluster.local/check` }, least: 0.3 },
];

function routeOf({ name, nginx, paths }) {
  return ingress(name, { namespace: NAMESPACE, className: "nginx", service: "site-0", nginx, paths });
}

async function compare(base, measured, { name, most, least, shows = {} }, { rounds, seconds }) {
  const { headers } = await measured.request(`${name}.test/api/v1`);
  for (const [header, value] of Object.entries(shows)) {
    if (headers[header] !== value) throw new Error(`${name} is not in effect: ${header} is ${headers[header]}`);
  }
  const side = (proxy, host) => () => load(proxy, host, {}, seconds, { variesUrls: true });
  const runs = await takeTurns([side(base, "plain.test"), side(measured, `${name}.test`)], rounds);
  const [plain, feature] = runs.map((ofSide) => ofSide.map((run) => (most ? run.microseconds : run.rate)));
  const ratios = feature.map((value, round) => value / plain[round]);
  const ratio = median(ratios);
  const target = most ? [`at most ${most}`, verdict(ratio <= most)] : [`at least ${least}`, verdict(ratio >= least)];
  const unit = most ? "processor µs" : "requests a second";
  printRow(`${name}, ${unit}`, median(plain), median(feature), ratio.toFixed(2), rangeOf(ratios), ...target);
}

export async function run(options) {
  const objects = [...range(0, options.routes).flatMap((number) => site(number)), ...SCENARIOS.map(routeOf)];
  const started = [];
  const start = async (settings) => {
    const proxy = await startProxy({ objects: [controllerMap({ ...USUAL, ...settings }), objects] });
    started.push(proxy);
    await atRest(proxy);
    return proxy;
  };
  try {
    const proxy = await start();
    const bare = await startBareProxy(proxy.folder, [0, 1].map(podAddress), THREADS);
    started.push(bare, await startOrigin(proxy.folder));
    printRow(`Beside ${options.routes} routes`, "without", "with", "ratio", "range");
    for (const scenario of chosen(SCENARIOS, options.scenario)) {
      const measured = scenario.settings ? await start(scenario.settings) : proxy;
      await compare(scenario.beside ? bare : proxy, measured, scenario, options);
    }
  } finally {
    await Promise.all(started.map((one) => one.stop()));
  }
}
