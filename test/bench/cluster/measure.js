// The measurements that are the same for every controller. Times are in milliseconds.
import { Agent } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { CLIENT } from "../../lab/addresses.js";
import { send } from "../../lab/http.js";
import { median, timed } from "../report.js";
import { inParallel } from "./api.js";
import { FIRST_UNUSED, podAddress, range, site, slice, urlOf } from "./workload.js";

const PATIENCE_MS = 600_000;
/** Long enough for a controller to write its files, so that a change meets the work that the last one left. */
export const BETWEEN_CHANGES_MS = 200;
/** After so many reviews, V8 has compiled the webhook's hot code. */
export const WARM_REVIEWS = 1000;

const keptAlive = new Agent({ keepAlive: true });
let unusedNumber = FIRST_UNUSED;

/** Asks ever less often, so that the asking takes little from a slow controller and the error stays at 2%. */
export async function served(controller, url, isRight = () => true, agent = keptAlive) {
  const began = performance.now();
  for (let asked = 0; performance.now() - began < PATIENCE_MS; asked += 1) {
    const answer = await send(controller.address, url, { agent, from: CLIENT, port: controller.port }).catch(
      () => undefined,
    );
    if (answer?.status === 200 && isRight(answer)) return { wasAtOnce: asked === 0 };
    await sleep((performance.now() - began) / 50);
  }
  throw new Error(`${url} was never served. The log ends:\n${controller.lines.slice(-10).join("\n")}`);
}

/** Until the last route that had to be waited for. Every route is asked. */
export async function coldStart(controller, size) {
  const began = performance.now();
  let ended;
  controller.launch();
  const ask = async (number) => {
    if (!(await served(controller, urlOf(`site-${number}`))).wasAtOnce) ended = performance.now();
  };
  await ask(size - 1);
  await inParallel(range(0, size), 4, ask);
  return ended - began;
}

export function unusedSite(changes) {
  unusedNumber += 1;
  return site(unusedNumber, changes);
}

/** A site's Service and pods come first. Its Ingress is the new route, and then both of its pods move. */
export async function changes(controller, api, count) {
  const sites = range(0, count).map(() => unusedSite());
  await api.createAll(sites.flatMap((objects) => objects.slice(0, 2)));
  const [routes, endpoints] = [[], []];
  const change = async (object, times, isRight) => {
    await sleep(BETWEEN_CHANGES_MS);
    await api.apply(object);
    times.push(await timed(() => served(controller, urlOf(object.metadata.name), isRight)));
  };
  for (const [, , route] of sites) await change(route, routes);
  for (const [{ metadata }, { endpoints: old }] of sites) {
    const pods = [0, 1].map((step) => podAddress(step + 2 * unusedNumber + 2));
    const isMoved = ({ headers }) => old.every(({ addresses }) => addresses[0] !== headers["x-pod"]);
    await change(slice(metadata.name, metadata.namespace, pods), endpoints, isMoved);
  }
  const undo = () => inParallel(sites.flat(), 4, api.remove);
  return { route: median(routes), endpoint: median(endpoints), slowest: Math.max(...routes, ...endpoints), undo };
}

/** The median of `count` server-side dry-run applies. */
export async function dryRun(api, count) {
  const times = [];
  for (const _ of range(0, count)) times.push(await timed(() => api.dryRun(unusedSite()[2])));
  return median(times);
}
