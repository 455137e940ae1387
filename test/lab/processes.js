import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { ROOT } from "./prerequisites.js";

export const HAWSER = join(ROOT, "dist/hawser.js");

/** What the image sets, so that hawser runs here as it does there. */
export const IMAGE_VARIABLES = Object.fromEntries(
  Array.from(readFileSync(join(ROOT, "deploy/Dockerfile"), "utf8").matchAll(/^ENV (\w+)=(\S+)$/gm), (line) =>
    line.slice(1),
  ),
);

/** For a test that gives hawser an environment of its own. See quick-start.cjs. */
export function quickStart() {
  const { LAB_NODE_OPTIONS, LAB_QUICK_START } = process.env;
  return { NODE_OPTIONS: LAB_NODE_OPTIONS, LAB_QUICK_START };
}

const groups = new Set();

function killGroup(pid) {
  groups.delete(pid);
  try {
    process.kill(-pid, "SIGKILL");
  } catch (error) {
    if (error.code !== "ESRCH") throw error;
  }
}

process.on("exit", () => [...groups].forEach(killGroup));

/** Starts a program in a process group of its own, and collects what it and its children print in `lines`. */
export function start(program, args, { env, lines = [] } = {}) {
  const child = spawn(program, args, {
    detached: true,
    stdio: ["ignore", "pipe", "pipe"],
    env: { ...process.env, ...env },
  });
  groups.add(child.pid);
  for (const input of [child.stdout, child.stderr]) createInterface({ input }).on("line", (line) => lines.push(line));
  const exited = once(child, "exit");
  return {
    pid: child.pid,
    lines,
    exited,
    stdout: child.stdout,
    stderr: child.stderr,
    /** Signals the program alone, and waits for it to end. */
    async kill(signal = "SIGKILL") {
      child.kill(signal);
      await exited;
    },
    /** Ends the program and everything that it started. */
    async stop() {
      killGroup(child.pid);
      await exited;
    },
  };
}

/** `build` is the `hawser.js` of another build than this checkout's. */
export function startHawser(args, { env, lines, build = HAWSER } = {}) {
  const NODE_OPTIONS = [IMAGE_VARIABLES.NODE_OPTIONS, process.env.LAB_NODE_OPTIONS].filter(Boolean).join(" ");
  return start(process.execPath, [build, ...args], { env: { ...IMAGE_VARIABLES, NODE_OPTIONS, ...env }, lines });
}

/** Runs an offline command to its end. */
export function hawser(args, options = {}) {
  return spawnSync(process.execPath, [HAWSER, ...args], { encoding: "utf8", ...options });
}

function recordIn(line) {
  try {
    return line.startsWith("{") ? JSON.parse(line) : null;
  } catch {
    return null;
  }
}

/** Tests poll long logs, so each line is parsed once. */
const parsedLines = new WeakMap();

/** The lines that are JSON objects. */
export function records(lines) {
  const parsed = parsedLines.get(lines) ?? new Map();
  parsedLines.set(lines, parsed);
  for (const line of lines) if (!parsed.has(line)) parsed.set(line, recordIn(line));
  return lines.map((line) => parsed.get(line)).filter(Boolean);
}
