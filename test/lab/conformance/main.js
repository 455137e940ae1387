// `npm run conformance`: Gateway API's own suite against the chart, in a cluster that is thrown away.
import { copyFileSync, existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { finished } from "node:stream/promises";
import { ROOT } from "../prerequisites.js";
import { start } from "../processes.js";
import { Cluster } from "./cluster.js";
import { optionsFrom } from "./options.js";
import { installHawser } from "./release.js";
import { Results } from "./results.js";

// In the checkout even with $HAWSER_LAB, which several checkouts may share.
const LOGS = join(ROOT, ".lab/conformance-logs");
const REPORT = join(ROOT, ".lab/conformance-report.yaml");

const { channel, replicas, isPartial, flags } = optionsFrom(process.argv.slice(2));
const cluster = new Cluster(LOGS);

async function runSuite() {
  const results = new Results(LOGS);
  // A report of some of the tests would read as a pass.
  const report = isPartial ? [] : [`--report-output=${REPORT}`];
  const env = { KUBECONFIG: cluster.kubernetes.kubeconfig, NO_PROXY: "*" };
  const suite = start(process.env.LAB_SUITE, [...report, ...flags], { lines: results, env });
  const [[code]] = await Promise.all([suite.exited, finished(suite.stdout)]);
  return { code, ...results.outcomes };
}

/** With --cleanup-test-resources=false, these show a test as it ended. */
async function keepState() {
  const { text } = await cluster.kubernetes.kubectl(["get", "gateway-api,services,events", "-A", "--output=yaml"]);
  writeFileSync(join(LOGS, "objects.yaml"), text);
  const config = cluster.kubelet.pods.map(({ folder }) => join(folder, "state/haproxy.cfg")).find(existsSync);
  if (config) copyFileSync(config, join(LOGS, "haproxy.cfg"));
}

function summarize({ code, PASS, FAIL, SKIP }) {
  const skipped = `${SKIP.length} ${isPartial ? "not chosen or " : ""}for features that are not claimed`;
  console.log(`\n${PASS.length} passed, ${FAIL.length} failed, ${skipped}, in ${Math.round(process.uptime())} s`);
  for (const name of FAIL.toSorted()) console.log(`  ${name}`);
  if (code !== 0 && FAIL.length === 0) console.log("The suite failed outside its tests. See suite.log.");
  if (!isPartial && existsSync(REPORT)) console.log(`Report: ${REPORT}`);
  return code === 0 && PASS.length > 0;
}

async function main() {
  rmSync(LOGS, { recursive: true, force: true });
  if (!isPartial) rmSync(REPORT, { force: true });
  mkdirSync(LOGS, { recursive: true });
  console.log(`Logs: ${LOGS}`);
  await cluster.start(channel);
  try {
    const features = await installHawser(cluster.kubernetes, replicas);
    console.log(`hawser claims ${features.length} features on the ${channel} channel`);
    return summarize(await runSuite());
  } finally {
    await keepState();
  }
}

const isPassed = await new Promise((resolve) => {
  const fail = (error) => resolve(console.error(error));
  process.on("SIGINT", fail).on("SIGTERM", fail).on("uncaughtException", fail);
  main().then(resolve, (error) => fail(error.message));
});
await cluster.stop();
process.exit(isPassed ? 0 : 1);
