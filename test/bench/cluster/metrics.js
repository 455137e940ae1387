// What counting costs a request, and what a scrape costs a change. Three agents watch one API server.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { send } from "../../lab/http.js";
import { ingress } from "../../lab/objects.js";
import { start } from "../../lab/processes.js";
import { HEALTH_PORT } from "../../lab/proxy.js";
import { load, takeTurns } from "../load.js";
import { atRest, processorMicroseconds } from "../processor.js";
import { median, printRow, printTarget, timed } from "../report.js";
import { hawser } from "./controllers.js";
import { changes, coldStart, served } from "./measure.js";
import { onStage, using } from "./stage.js";
import { NAMESPACES, range, urlOf } from "./workload.js";

const SIDES = { off: { requests: false }, on: {}, "nginx names": { ingressNginxNames: true } };
const TRIALS = 7;
const ROUNDS = 5;
const CHANGES = 21;
/** Medians of the same change differ by this much while another program keeps a core busy. */
const NOISE = 1.5;

/** The drift check would add its own, steady use of the processor. */
async function agentWith(metrics, name, kubernetes) {
  const file = join(kubernetes.folder, `${name}.json`);
  writeFileSync(file, JSON.stringify({ metrics, driftRepair: { enabled: false } }));
  const agent = await hawser(kubernetes);
  agent.args.push("--settings", file);
  return agent;
}

async function costOfRequest(agent, seconds) {
  return (await load(agent, "plain.test", {}, seconds, { variesUrls: true })).microseconds;
}

/** Both at once, since the machine's speed varies more from one second to the next than the two differ. */
async function compareCosts(off, counting, seconds) {
  const round = () => Promise.all([off, counting].map((agent) => costOfRequest(agent, seconds)));
  const [pairs] = await takeTurns([round], ROUNDS);
  return { cost: median(pairs.map(([, cost]) => cost)), ratio: median(pairs.map(([without, cost]) => cost / without)) };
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

/** Runs `work` with an agent for each of these sides, all of whose routes have been asked and so are active. */
async function withAgents(names, { kubernetes, routes }, work) {
  const agents = await Promise.all(names.map((name) => agentWith(SIDES[name], name, kubernetes)));
  try {
    await Promise.all(agents.map((agent) => coldStart(agent, routes).then(() => served(agent, urlOf("plain")))));
    return await work(agents);
  } finally {
    await Promise.all(agents.map((agent) => agent.stop()));
  }
}

/** Two processes with one configuration can differ by several percent for as long as they live, so each trial has new ones. */
async function trial([off, ...counting], seconds) {
  // What follows a start, such as the first save and the first counts, is no cost of later requests.
  for (const agent of counting) await measureScrape(agent);
  await Promise.all([off, ...counting].map(atRest));
  const results = [];
  for (const agent of counting) results.push(await compareCosts(off, agent, seconds));
  for (const [side, agent] of counting.entries())
    Object.assign(results[side], await measureScrape(agent), agent.memory());
  return results;
}

const FIGURES = {
  "CPU per request, µs: the agent and HAProxy": "cost",
  "  / without metrics": "ratio",
  "A scrape, routes": "routes",
  "  MB": "size",
  "  ms": "ms",
  "  ms of CPU": "processor",
  "The agent's memory, MiB": "own",
};
const CHANGE_NAMES = Object.entries({ "New route": "route", "Moved endpoint": "endpoint" });

export function run({ routes, seconds }) {
  return onStage(async ({ kubernetes, api, growTo }) => {
    await growTo(routes);
    await api.apply(ingress("plain", { namespace: NAMESPACES[0], service: "site-0" }));
    const [names, stage, trials] = [Object.keys(SIDES), { kubernetes, routes }, []];
    for (const _ of range(0, TRIALS)) trials.push(await withAgents(names, stage, (agents) => trial(agents, seconds)));
    const ofSide = (side, field) => trials.map((results) => results[side][field]);
    printRow("Request metrics", ...names.slice(1));
    for (const [name, field] of Object.entries(FIGURES))
      printRow(name, ...[0, 1].map((side) => median(ofSide(side, field))));
    for (const [name, pick] of Object.entries({ lowest: Math.min, highest: Math.max }))
      printRow(`The ${name} ratio of CPU`, ...[0, 1].map((side) => pick(...ofSide(side, "ratio"))));

    const [quiet, scraped] = await withAgents(["on"], stage, ([agent]) =>
      takeTurns([() => changes(agent, api, CHANGES), () => changesUnderScrapes(agent, api)], 2),
    );
    const mean = (results, field) => results.reduce((sum, result) => sum + result[field], 0) / results.length;
    console.log();
    printRow("Changes, ms", "no scrape", "scrapes");
    for (const [name, field] of CHANGE_NAMES) printRow(name, mean(quiet, field), mean(scraped, field));
    console.log();
    printRow("Targets", "measured", "at most");
    printTarget("CPU per request, counted / not counted", median(ofSide(0, "ratio")), 1.1);
    for (const [name, field] of CHANGE_NAMES)
      printTarget(`${name}, during scrapes / without`, mean(scraped, field) / mean(quiet, field), NOISE);
  });
}
