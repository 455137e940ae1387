import { type ChildProcess, spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { attempt } from "../../shared/base/attempt.ts";
import { CONFIG_FILE } from "../../shared/haproxy/files.ts";
import type { Runtime } from "../../shared/haproxy/runtime.ts";
import type { Log } from "../../shared/io/log.ts";
import { OldWorker } from "./old-worker.ts";
import { askMaster, isAbandoned } from "./socket.ts";
import type { StateFolder } from "./state-folder.ts";

const OLDEST_VERSION = 300;
const PID_FILE = "haproxy.pid";
const LONGEST_RELOAD_MS = 120_000;
/** An HAProxy that someone else starts, and that stays away this long, may be unable to load its files. */
const LONGEST_ABSENCE_MS = 5000;

export type Build = Pick<Runtime, "version" | "lacksQuic">;

/** A fault that waiting will not mend. */
export class StartError extends Error {}

/** HAProxy's master process: found, or started if the agent was given the program. */
export class Master {
  readonly #socket: string;
  #child: ChildProcess | undefined;

  constructor(
    readonly folder: StateFolder,
    readonly program: string | undefined,
    readonly log: Log,
  ) {
    this.#socket = join(folder.path, "master.sock");
  }

  /** Major times 100 plus minor, or undefined while no master answers. */
  async version(): Promise<number | undefined> {
    const reply = await askMaster(this.#socket, "show version").catch(() => "");
    const [, major, minor] = /^(\d+)\.(\d+)/.exec(reply) ?? [];
    const version = major ? Number(major) * 100 + Number(minor) : undefined;
    if (version && version < OLDEST_VERSION)
      throw new StartError(`HAProxy ${major}.${minor} is too old: use 3.0 or later.`);
    return version;
  }

  /** Only a build with QUIC has this command. In that mode the master lists its workers' commands, so none need run. */
  async #lacksQuic(): Promise<boolean | undefined> {
    const reply = await askMaster(this.#socket, "mcli-debug-mode on; help show quic").catch(() => "");
    return reply === "" ? undefined : !/^\s*show quic /m.test(reply);
  }

  /**
   * Waits for a master and describes it. `simplify` writes a minimal configuration if HAProxy does not start.
   * For another's HAProxy that is a guess, so it waits for `canConfigure`: until then only the old files can serve.
   */
  async attach(simplify: () => void, canConfigure: () => boolean): Promise<Build> {
    let guessAt = performance.now() + LONGEST_ABSENCE_MS;
    for (let [turn, starts] = [0, 0]; ; turn += 1) {
      const version = await this.version();
      const lacksQuic = version ? await this.#lacksQuic() : undefined;
      if (version && lacksQuic !== undefined) return { version, lacksQuic };
      if (this.program && !this.#child && !this.#isLeftRunning()) {
        if (starts === 2) throw new StartError(`${this.program} exited at once; its log says why.`);
        if (starts > 0) simplify();
        starts += 1;
        await this.#start(this.program);
      } else if (turn % 200 === 0 && !this.#child) this.log.info({ socket: this.#socket }, "waiting for HAProxy");
      if (!this.program && performance.now() >= guessAt && canConfigure() && (await isAbandoned(this.#socket))) {
        this.log.warn("HAProxy has not started, so it gets a minimal configuration to start from");
        guessAt = Number.POSITIVE_INFINITY;
        simplify();
      }
      await sleep(50);
    }
  }

  async reload(): Promise<{ succeeded: boolean; log: string }> {
    const reply = await askMaster(this.#socket, "reload", LONGEST_RELOAD_MS);
    if (!/^Success=[01]/.test(reply)) throw new Error("HAProxy's master gave no verdict on the reload");
    return { succeeded: reply.startsWith("Success=1"), log: reply.slice(reply.indexOf("--\n") + 3) };
  }

  async oldWorkers(): Promise<number> {
    const processes = await askMaster(this.#socket, "show proc");
    return Math.max(0, (processes.match(/^\d+\s+worker/gm)?.length ?? 0) - 1);
  }

  /** The oldest first. */
  async listOldWorkers(): Promise<OldWorker[]> {
    const [, old = ""] = (await askMaster(this.#socket, "show proc")).split("# old workers");
    return [...old.matchAll(/^(\d+)\s+worker\s+(\d+)/gm)]
      .sort(([, , reloads], [, , others]) => Number(others) - Number(reloads))
      .map(([, pid]) => new OldWorker(this.#socket, Number(pid)));
  }

  /** An earlier agent's HAProxy may be too busy to answer. Starting a second would leave both on the same ports. */
  #isLeftRunning(): boolean {
    const commandLine = attempt(() => readFileSync(`/proc/${Number(this.folder.read(PID_FILE))}/cmdline`, "utf8"));
    return commandLine?.includes(this.#socket) ?? false;
  }

  /** The child outlives the agent, so that traffic does not depend on it. */
  #start(program: string): Promise<void> {
    const options = ["-W", "-db", "-S", `${this.#socket},mode,660`, "-f", join(this.folder.path, CONFIG_FILE)];
    const child = spawn(program, options, { stdio: ["ignore", "inherit", "inherit"] });
    this.#child = child;
    if (child.pid) this.folder.writeIfPossible(PID_FILE, `${child.pid}\n`);
    child.unref();
    child.on("exit", (code, signal) => {
      this.#child = undefined;
      this.log.warn({ code, signal }, "HAProxy exited");
    });
    return new Promise((resolve, reject) => {
      child.on("spawn", () => resolve(this.log.info({ pid: child.pid }, "started HAProxy")));
      child.on("error", (error) => reject(new StartError(`Cannot start ${program}: ${error.message}.`)));
    });
  }
}
