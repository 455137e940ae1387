import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { freshAddress } from "../lab/addresses.js";
import { send } from "../lab/http.js";
import { ROOT } from "../lab/prerequisites.js";
import { start } from "../lab/processes.js";
import { ask } from "../lab/proxy.js";
import { until } from "../lab/wait.js";
import { processorMicroseconds } from "./processor.js";

const CONNECTIONS = 32;
const BROWSER = { "user-agent": "Mozilla/5.0 (bench)", accept: "*/*" };

/** Each access-log line is still formatted and sent, to a port where nothing listens. */
const LOG_TARGET = "127.0.0.1:5140";
export const SETTINGS = { accessLog: { targets: [{ address: LOG_TARGET }] }, tune: { threads: 1 } };

/** An HAProxy with one proxy, which holds these lines. */
async function startBare(folder, name, port, lines, { listensOn, threads = 1 }) {
  const [address, file, socket] = [await freshAddress(), join(folder, `${name}.cfg`), join(folder, `${name}.sock`)];
  const head = `global\nnbthread ${threads}\nstats socket ${socket}\nlisten ${name}\nmode http\nbind ${listensOn ?? address}:${port}`;
  writeFileSync(file, [head, "timeout client 1m\ntimeout server 1m\ntimeout connect 1s", ...lines, ""].join("\n"));
  const running = start(process.env.LAB_HAPROXY, ["-db", "-f", file]);
  await until(name, () => send(address, "/", { port }));
  return { ...running, name, address, port, runtimeApi: (line) => ask(socket, line) };
}

export const ORIGIN_PORT = 9000;

/** Every pod: it answers on all addresses of the network namespace, and says on which. An HAProxy never limits the rate. */
export function startOrigin(folder) {
  const headers = "hdr x-user bench hdr x-pod %[dst] hdr x-path %[path]";
  const answer = `http-request return status 200 content-type text/plain string ok ${headers}`;
  return startBare(folder, "origin", ORIGIN_PORT, [answer], { listensOn: "*" });
}

/** The floor: HAProxy's usual log, and no routing or added headers. */
export function startBareProxy(folder, pods, threads) {
  const servers = pods.map((address) => `server ${address} ${address}:${ORIGIN_PORT}`);
  const lines = [`log ${LOG_TARGET} format raw local0 info`, "option httplog", ...servers];
  return startBare(folder, "bare", 80, lines, { threads });
}

/** The process id of HAProxy's worker. */
export async function workerOf(proxy) {
  return /^Pid: (\d+)/m.exec(await proxy.runtimeApi("show info"))[1];
}

/**
 * Runs wrk, and gives the processor time of HAProxy and its agent for each request.
 * A request that fails would make the figure a lie, so it ends the benchmark.
 */
export async function load(proxy, host, headers, seconds, { variesUrls = false, path = "/" } = {}) {
  const flags = Object.entries({ ...BROWSER, ...headers, Host: host }).flatMap((pair) => ["-H", pair.join(": ")]);
  if (variesUrls) flags.push("-s", join(ROOT, "test/bench/varied-urls.lua"));
  const args = [
    "-t1",
    `-c${CONNECTIONS}`,
    `-d${seconds}s`,
    ...flags,
    `http://${proxy.address}:${proxy.port ?? 80}${path}`,
  ];
  const processes = [await workerOf(proxy), proxy.process?.pid].filter(Boolean);
  const used = () => processes.reduce((sum, pid) => sum + processorMicroseconds(pid), 0);
  const before = used();
  const { stdout } = await promisify(execFile)(process.env.LAB_WRK, args);
  if (/Non-2xx|Socket errors/.test(stdout)) throw new Error(`Requests to ${host} failed:\n${stdout}`);
  const count = Number(/(\d+) requests in/.exec(stdout)[1]);
  const microseconds = (used() - before) / count;
  return { rate: Number(/Requests\/sec:\s+(\S+)/.exec(stdout)[1]), count, microseconds };
}

/** Each side's results, round by round. The order is reversed each round, so that a drift of the machine hits all alike. */
export async function takeTurns(sides, rounds) {
  const results = sides.map(() => []);
  for (const side of sides) await side();
  for (let round = 0; round < rounds; round += 1) {
    const order = [...sides.entries()];
    for (const [position, side] of round % 2 ? order.reverse() : order) results[position].push(await side());
  }
  return results;
}
