// What counting costs a request, and what a scrape costs a change. Three agents watch one API server.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { send } from "../../lab/http.js";
import { ingress } from "../../lab/objects.js";
import { start } from "../../lab/processes.js";
import { HEALTH_PORT } from "../../lab/proxy.js";
import { load, takeTurns } from "../load.js";
import { median, printRow, printTarget, timed } from "../report.js";
import { hawser } from "./controllers.js";
import { changes, coldStart, served } from "./measure.js";
import { onStage, using } from "./stage.js";
import { NAMESPACES, urlOf } from "./workload.js";

const SIDES = { off: { requests: false }, on: {}, "nginx names": { ingressNginxNames: true } };
const CHANGES = 21;
/** Medians of the same change differ by this much while another program keeps a core busy. */
const NOISE = 1.5;

/** Of all the process's threads. */
function processorMicroseconds(pid) {
  const times = readdirSync(`/proc/${pid}/task`).map((task) =>
    readFileSync(`/proc/${pid}/task/${task}/schedstat`, "utf8"),
  );
  return times.reduce((sum, text) => sum + Number.parseInt(text, 10), 0) / 1000;
}

/** The drift check would add its own, steady use of the processor. */
async function agentWith(metrics, name, kubernetes) {
  const file = join(kubernetes.folder, `${name}.json`);
  writeFileSync(file, JSON.stringify({ metrics, driftRepair: { enabled: false } }));
  const agent = await hawser(kubernetes);
  agent.args.push("--settings", file);
  return agent;
}

async function costOfRequest(agent, seconds) {
  const before = processorMicroseconds(agent.process.pid);
  const { count, microseconds } = await load(agent, "plain.test", {}, seconds, { variesUrls: true });
  return microseconds + (processorMicroseconds(agent.process.pid) - before) / count;
}

/** Both at once, since the machine's speed varies more from one second to the next than the two differ. */
async function compareCosts(off, counting, { rounds, seconds }) {
  const round = () => Promise.all([off, counting].map((agent) => costOfRequest(agent, 2 * seconds)));
  const [pairs] = await takeTurns([round], rounds);
  const typical = (figureOf) => median(pairs.map(figureOf));
  return { without: typical(([a]) => a), cost: typical(([, b]) => b), ratio: typical(([a, b]) => b / a) };
}

async function measureScrape(agent) {
  const before = processorMicroseconds(agent.process.pid);
  let text;
  const ms = await timed(async () => ({ text } = await send(agent.address, "/metrics", { port: HEALTH_PORT })));
  const routes = text.match(/^hawser_request_duration_seconds_count/gm)?.length ?? 0;
  return { ms, routes, size: text.length / 1e6, processor: (processorMicroseconds(agent.process.pid) - before) / 1000 };
}

/** wrk begins the next scrape as soon as one ends, so every change meets one. */
async function changesUnderScrapes(agent, api) {
  const url = `http://${agent.address}:${HEALTH_PORT}/metrics`;
  return using(start(process.env.LAB_WRK, ["-t1", "-c1", "-d10m", "--timeout", "1m", url]), () =>
    changes(agent, api, CHANGES),
  );
}

export function run({ routes, ...options }) {
  return onStage(async ({ kubernetes, api, growTo }) => {
    await growTo(routes);
    await api.apply(ingress("plain", { namespace: NAMESPACES[0], service: "site-0" }));
    const agents = await Promise.all(
      Object.entries(SIDES).map(([name, metrics]) => agentWith(metrics, name, kubernetes)),
    );
    try {
      // This asks every route, and so makes it active.
      for (const agent of agents) await coldStart(agent, routes).then(() => served(agent, urlOf("plain")));
      const scrapes = [];
      for (const agent of agents) scrapes.push(await measureScrape(agent).then(() => measureScrape(agent)));
      const [off, on, withNames] = agents;
      const [usual, detailed] = [await compareCosts(off, on, options), await compareCosts(off, withNames, options)];
      printRow("Request metrics", ...Object.keys(SIDES));
      printRow("CPU per request, µs: the agent and HAProxy", usual.without, usual.cost, detailed.cost);
      printRow("  / without metrics", 1, usual.ratio, detailed.ratio);
      for (const [name, field] of Object.entries({ routes: "routes", MB: "size", ms: "ms", "ms of CPU": "processor" }))
        printRow(`A scrape, ${name}`, ...scrapes.map((scrape) => scrape[field]));
      printRow("The agent's memory, MiB", ...agents.map((agent) => agent.memory().own));

      await Promise.all([off.stop(), withNames.stop()]);
      const [quiet, scraped] = await takeTurns(
        [() => changes(on, api, CHANGES), () => changesUnderScrapes(on, api)],
        2,
      );
      const typical = (results, field) => results.reduce((sum, result) => sum + result[field], 0) / results.length;
      const CHANGE_NAMES = Object.entries({ "New route": "route", "Moved endpoint": "endpoint" });
      console.log();
      printRow("Changes, ms", "no scrape", "scrapes");
      for (const [name, field] of CHANGE_NAMES) printRow(name, typical(quiet, field), typical(scraped, field));
      printRow("The slowest", ...[quiet, scraped].map((results) => Math.max(...results.map(({ slowest }) => slowest))));
      console.log();
      printRow("Targets", "measured", "at most");
      printTarget("CPU per request, counted / not counted", usual.ratio, 1.1);
      for (const [name, field] of CHANGE_NAMES)
        printTarget(`${name}, during scrapes / without`, typical(scraped, field) / typical(quiet, field), NOISE);
    } finally {
      await Promise.all(agents.map((agent) => agent.stop()));
    }
  });
}
