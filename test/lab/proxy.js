import { mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { CLIENT, freshAddress } from "./addresses.js";
import { send } from "./http.js";
import { configMap, ingress } from "./objects.js";
import { records, startHawser } from "./processes.js";
import { until } from "./wait.js";

export const STATUS_PORT = 8404;
export const HEALTH_PORT = 10254;

export function ask(socket, line) {
  const connection = connect(socket, () => connection.write(`${line}; quit\n`));
  return text(connection);
}

/** The sum of the samples that have the name and labels of `series`. Undefined if there is none. */
export function sumOf(series, scraped) {
  const [name, ...labels] = series.split(/[{},]/).filter(Boolean);
  const matches = (line) => line.split(/[{ ]/)[0] === name && labels.every((label) => line.includes(label));
  const values = scraped
    .split("\n")
    .filter(matches)
    .map((line) => Number(line.split(" ").at(-1)));
  return values.length > 0 ? values.reduce((sum, value) => sum + value) : undefined;
}

/** A real agent with a real HAProxy, on an address of their own. */
export class Agent {
  /** All that the agent and HAProxy have printed. */
  lines = [];
  processes = [];

  constructor(address, { haproxy = process.env.LAB_HAPROXY, args = [], env, build } = {}) {
    Object.assign(this, { address, haproxy, args, env, build, folder: mkdtempSync(join(tmpdir(), "hawser-")) });
    this.stateDir = join(this.folder, "state");
  }

  /** Starts the agent, and does not wait for it. */
  launch() {
    const flags = {
      "state-dir": this.stateDir,
      haproxy: this.haproxy,
      "bind-address": this.address,
      "http-port": 80,
      "https-port": 443,
      configmap: "hawser/hawser",
      "custom-validation-rules": "hawser/rules",
    };
    const args = Object.entries(flags).flatMap(([name, value]) => (value ? [`--${name}`, String(value)] : []));
    this.process = startHawser(["agent", ...args, ...this.args], {
      lines: this.lines,
      env: this.env,
      build: this.build,
    });
    this.processes.push(this.process);
  }

  async start() {
    this.launch();
    await this.until(
      "the agent to be ready",
      async () => (await send(this.address, "/readyz", { port: HEALTH_PORT })).status === 200,
    );
    return this;
  }

  async stop() {
    await Promise.all(this.processes.map((one) => one.stop()));
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }

  /** Like `until`, with the end of the agent's log in the error. */
  until(what, probe) {
    const log = () =>
      this.lines
        .filter((line) => !line.includes('"client_ip"'))
        .slice(-15)
        .join("\n");
    return until(() => `${what}. The log ends:\n${log()}\n`, probe);
  }

  /** `url` is `host/path` or `https://host/path`. The answer has `status`, `headers`, `text` and the app's `echo`. */
  request(url, options) {
    return send(this.address, url, { from: this.address.includes(":") ? undefined : CLIENT, ...options });
  }

  async status(url, options) {
    return (await this.request(url, options)).status;
  }

  runtimeApi(line) {
    return ask(join(this.stateDir, "admin.sock"), line);
  }

  master(line) {
    return ask(join(this.stateDir, "master.sock"), line);
  }

  /** How often HAProxy has been told to reload, by its own count. */
  async reloads() {
    const [, count] = await until("the master", async () =>
      /^\d+\s+master\s+(\d+)/m.exec(await this.master("show proc")),
    );
    return Number(count);
  }

  config() {
    return readFileSync(join(this.stateDir, "haproxy.cfg"), "utf8");
  }

  async metric(series) {
    return sumOf(series, (await send(this.address, "/metrics", { port: HEALTH_PORT })).text);
  }

  accessLog() {
    return records(this.lines).filter((record) => "client_ip" in record);
  }

  /** Waits for an access-log record that has these fields. */
  logged(fields) {
    const matches = (record) => Object.entries(fields).every(([name, value]) => record[name] === value);
    return this.until(`an access-log record with ${JSON.stringify(fields)}`, () => this.accessLog().findLast(matches));
  }

  /** Waits for the agent to log a finding with this code on the named object, and returns its message. */
  async finding(code, name = "") {
    const matches = (record) => record.code === code && String(record.object ?? record.file).endsWith(name);
    return (await this.until(`the finding ${code}`, () => records(this.lines).findLast(matches))).msg;
  }
}

const idOf = ({ kind, metadata }) => `${kind} ${metadata.namespace} ${metadata.name}`;

/** An agent that watches a folder. `apply` and `remove` return once HAProxy has the change. */
export class FolderAgent extends Agent {
  objects = new Map();
  #marks = 0;

  constructor(address, options = {}) {
    super(address, options);
    this.manifests = join(this.folder, "manifests");
    this.args = ["--manifests", this.manifests, ...this.args];
    this.markerClass = options.markerClass ?? "hawser";
    mkdirSync(this.manifests);
    this.#mark();
  }

  /** Writes the objects without waiting for them. */
  store(...objects) {
    for (const object of objects.flat()) this.objects.set(idOf(object), object);
    this.writeFile("objects.json", JSON.stringify({ kind: "List", items: [...this.objects.values()] }));
  }

  apply(...objects) {
    this.store(...objects);
    return this.settled();
  }

  remove(...objects) {
    for (const object of objects.flat()) this.objects.delete(idOf(object));
    return this.apply();
  }

  /** The agent's record of who holds which host, as the ConfigMap that it would be in a cluster. */
  owners() {
    const owners = readFileSync(join(this.stateDir, "owners.txt"), "utf8");
    return configMap("hawser-owners", { owners }, { namespace: "hawser" });
  }

  writeFile(name, content) {
    writeFileSync(join(this.manifests, ".new"), content);
    renameSync(join(this.manifests, ".new"), join(this.manifests, name));
  }

  /**
   * Passes run one at a time, so once a second marker is in, the pass that brought the first has ended.
   * Removals come last, so once the first is out again, nothing more changes.
   */
  async settled() {
    const reaches = (host, found) =>
      this.until("HAProxy to take the change", async () =>
        (await this.runtimeApi(`get map maps/host.map ${host}`)).includes(`found=${found}`),
      );
    const first = this.#mark();
    await reaches(first, "yes");
    await reaches(this.#mark(), "yes");
    await reaches(first, "no");
  }

  #mark() {
    const host = `mark-${this.#marks++}.lab`;
    const marker = ingress("marker", { namespace: "lab", className: this.markerClass, spec: { rules: [{ host }] } });
    this.writeFile("zz-marker.json", JSON.stringify(marker));
    return host;
  }
}

/** `objects` are there from the start. Other options: `haproxy`, `args`, `env`, `address`. */
export async function startProxy({ objects = [], address, ...options } = {}) {
  const proxy = new FolderAgent(address ?? (await freshAddress()), options);
  proxy.store(...objects);
  try {
    return await proxy.start();
  } catch (error) {
    await proxy.stop();
    throw error;
  }
}
