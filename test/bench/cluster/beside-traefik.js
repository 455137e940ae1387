// hawser and Traefik on one API server. They run one after another, so each has the machine alone.
import { setTimeout as sleep } from "node:timers/promises";
import { takeTurns } from "../load.js";
import { median, printRow, printTarget } from "../report.js";
import { hawser, traefik } from "./controllers.js";
import { changes, coldStart, dryRun, WARM_REVIEWS } from "./measure.js";
import { onStage, using, withoutWebhook, withWebhook } from "./stage.js";

const FEW_ROUTES = 500;
const FIRST_REVIEWS = 300;
const REVIEWS_PER_ROUND = 200;
const AT_REST_MS = 3000;
/** Traefik takes seconds for each change, so it gets fewer. */
const CHANGES = { hawser: 41, traefik: 5 };
const COLD_STARTS = 5;

function dryRunCosts({ kubernetes, api }, { rounds }) {
  return withWebhook(kubernetes, async (webhook) => {
    const fresh = await dryRun(api, FIRST_REVIEWS);
    await dryRun(api, WARM_REVIEWS - FIRST_REVIEWS);
    const round = () => dryRun(api, REVIEWS_PER_ROUND);
    const [admitted, unadmitted] = await takeTurns([round, () => withoutWebhook(webhook, round)], rounds);
    const admission = median(admitted.map((time, turn) => time / unadmitted[turn]));
    return { fresh, admitted: median(admitted), unadmitted: median(unadmitted), admission };
  });
}

/** The two take turns, so that a slow minute of the machine falls on both. */
async function coldStarts(kubernetes, size) {
  const side = (create) => async () => using(await create(kubernetes), (controller) => coldStart(controller, size));
  return (await takeTurns([side(hawser), side(traefik)], COLD_STARTS)).map(median);
}

async function converge(controller, api, size, count) {
  await coldStart(controller, size);
  await sleep(AT_REST_MS);
  const atRest = controller.memory();
  const reloadsBefore = await controller.reloads?.();
  const changed = await changes(controller, api, count);
  const reloads = controller.reloads && (await controller.reloads()) - reloadsBefore;
  return { ...changed, reloads, atRest, memory: controller.memory() };
}

async function measureAt(size, stage, options) {
  const { kubernetes, api } = stage;
  await stage.growTo(size);
  const dryRuns = await dryRunCosts(stage, options);
  const starts = await coldStarts(kubernetes, size);
  const own = await using(await hawser(kubernetes), (agent) => converge(agent, api, size, CHANGES.hawser));
  await own.undo();
  const rival = await using(await traefik(kubernetes), (other) => converge(other, api, size, CHANGES.traefik));
  await rival.undo();
  return { size, own: { ...own, start: starts[0] }, rival: { ...rival, start: starts[1] }, ...dryRuns };
}

const FIGURES = [
  ["New route, ms: hawser", ({ own }) => own.route],
  ["  Traefik", ({ rival }) => rival.route],
  ["Moved endpoint, ms: hawser", ({ own }) => own.endpoint],
  ["  Traefik", ({ rival }) => rival.endpoint],
  ["hawser's slowest change, ms", ({ own }) => own.slowest],
  ["Cold start, s: hawser", ({ own }) => own.start / 1000],
  ["  Traefik", ({ rival }) => rival.start / 1000],
  ["Memory after the start, MiB: the agent", ({ own }) => own.atRest.own],
  ["  the agent and HAProxy", ({ own }) => own.atRest.total],
  ["  Traefik", ({ rival }) => rival.atRest.total],
  ["Memory after the changes, MiB: the agent", ({ own }) => own.memory.own],
  ["  the agent and HAProxy", ({ own }) => own.memory.total],
  ["  Traefik", ({ rival }) => rival.memory.total],
  ["Dry-run apply, ms: with the webhooks", ({ admitted }) => admitted],
  [`  their first ${FIRST_REVIEWS} reviews`, ({ fresh }) => fresh],
  ["  without", ({ unadmitted }) => unadmitted],
];

function printTargets(few, { size, own, rival, admission, unadmitted }) {
  printRow(`Targets at ${size} Ingresses`, "measured", "at most");
  for (const [name, field] of Object.entries({ "New route": "route", "Moved endpoint": "endpoint" })) {
    printTarget(`${name} / Traefik`, own[field] / rival[field], 0.01);
    printTarget(`${name} / a dry-run apply`, own[field] / unadmitted, 5);
    printTarget(`${name} / the same at ${few.size}`, own[field] / few.own[field], 1.5);
  }
  printTarget("Reloads", own.reloads + few.own.reloads, 0);
  printTarget("Cold start / Traefik", own.start / rival.start, 0.4);
  printTarget("Memory after the start / Traefik", own.atRest.total / rival.atRest.total, 0.55);
  printTarget("Memory after the changes / Traefik", own.memory.total / rival.memory.total, 0.55);
  printTarget("The agent's memory, MiB", Math.max(own.atRest.own, own.memory.own), 150);
  printTarget("Dry-run apply with the webhooks / without", admission, 2);
  printTarget(`  that ratio / the same at ${few.size}`, admission / few.admission, 1.2);
}

export function run(options) {
  return onStage(async (stage) => {
    const results = [await measureAt(FEW_ROUTES, stage, options), await measureAt(options.routes, stage, options)];
    printRow("Ingresses", ...results.map(({ size }) => size));
    for (const [name, figureOf] of FIGURES) printRow(name, ...results.map(figureOf));
    console.log();
    printTargets(...results);
  });
}
