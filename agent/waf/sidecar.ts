import { once } from "node:events";
import { chmodSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { dirname, resolve } from "node:path";
import { collectDefaultMetrics, Registry } from "prom-client";
import { errorText, oneLine } from "../../shared/base/findings.ts";
import { WAF_SOCKET } from "../../shared/base/modsecurity/paths.ts";
import { type ProcessOptions, serveHealth } from "../../shared/io/health.ts";
import { createLog } from "../../shared/io/log.ts";
import { onShutdown } from "../../shared/io/shutdown.ts";
import { socketPathTo } from "../haproxy/short-path.ts";
import { Inspector } from "./inspector.ts";
import { loadLibrary } from "./library.ts";
import { Assembler } from "./message.ts";
import { Plugins } from "./plugins.ts";
import { Pool } from "./pool.ts";
import { RuleSets } from "./rule-sets.ts";
import { type Arguments, serveSpop } from "./spop.ts";

export interface WafOptions extends ProcessOptions {
  stateDir: string;
  library: string;
  coreRulesSetup: string;
  coreRules: string;
  plugins: string;
  workers: number;
}

const CHECK_PLUGINS_MS = 1000;

async function loadRuleSets({ library, coreRulesSetup, coreRules, plugins }: WafOptions): Promise<RuleSets> {
  const loaded = await loadLibrary(library);
  try {
    const names = readdirSync(coreRules).filter((name) => name.endsWith(".conf"));
    if (names.length === 0) throw new Error(`${coreRules} holds no rules`);
    const files = [coreRulesSetup, ...names.sort().map((name) => resolve(coreRules, name))];
    return new RuleSets(loaded, files, new Plugins(plugins));
  } catch (error) {
    const remedy = "install modsecurity-crs, or give --core-rules-setup and --core-rules";
    throw new Error(`The WAF cannot load the Core Rule Set (${oneLine(errorText(error))}): ${remedy}.`);
  }
}

/** `hawser waf`. It reads neither the cluster nor the agent's files: HAProxy sends the rules with the requests. */
export async function runWaf(options: WafOptions): Promise<void> {
  const log = createLog("waf", options.logLevel);
  const metrics = new Registry();
  collectDefaultMetrics({ register: metrics });
  const [pool, assembler] = [new Pool(options.workers, options.library), new Assembler()];
  const inspector = new Inspector(await loadRuleSets(options), pool, log, metrics);
  await pool.start();
  setInterval(() => inspector.sets.refresh(), CHECK_PLUGINS_MS).unref();

  const answer = async (part: Arguments): Promise<string> => {
    try {
      const request = assembler.add(part);
      return request ? await inspector.verdictOf(request) : "more";
    } catch (error) {
      log.error({ err: error }, "a request could not be inspected");
      return "failed";
    }
  };
  const server = createServer((socket) => {
    socket.on("error", (error) => log.debug({ err: error }, "a connection from HAProxy broke"));
    serveSpop(socket, answer);
  });
  const path = resolve(socketPathTo(options.stateDir), WAF_SOCKET);
  mkdirSync(dirname(path), { recursive: true, mode: 0o750 });
  rmSync(path, { force: true });
  await once(server.listen(path), "listening");
  chmodSync(path, 0o660);
  await serveHealth(options, metrics, () => server.listening);
  onShutdown(log, async () => void server.close());
  log.info({ socket: path, workers: options.workers }, "ready");
}
