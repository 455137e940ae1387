// The scheduler and the kubelet of a cluster with one node. A pod that was once ready stays so until a container ends.
import { once } from "node:events";
import { createServer } from "node:https";
import { join } from "node:path";
import { Pod } from "../pod.js";
import { selfSigned } from "../self-signed.js";
import { Log } from "./log.js";
import { watch } from "./watch.js";

const NODE = "lab";

const pathOf = ({ metadata }) => `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;

export class Kubelet {
  /** By uid, each with the promise `started`. */
  #running = new Map();
  #count = 0;
  #stopping = new AbortController();

  /** Each pod's log goes into `folder`. */
  constructor(kubernetes, folder) {
    Object.assign(this, { kubernetes, folder });
  }

  get pods() {
    return [...this.#running.values()].map(({ pod }) => pod);
  }

  async start() {
    const { address } = this.kubernetes;
    this.server = createServer(selfSigned(NODE), (request, response) => this.#serveLog(request, response));
    await once(this.server.listen(0, address), "listening");
    await this.kubernetes.api("POST", "/api/v1/nodes", {
      metadata: { name: NODE },
      status: {
        addresses: [{ type: "InternalIP", address }],
        daemonEndpoints: { kubeletEndpoint: { Port: this.server.address().port } },
        conditions: [{ type: "Ready", status: "True" }],
      },
    });
    void watch(this.kubernetes, "/api/v1/pods", this.#stopping.signal, (stored, isGone) => {
      if (isGone || stored.metadata.deletionTimestamp) this.#remove(stored).catch(this.#complain(stored));
      else if (!this.#running.has(stored.metadata.uid)) this.#add(stored);
    });
  }

  async stop() {
    this.#stopping.abort();
    this.server?.close().closeAllConnections();
    await Promise.all(this.pods.map((pod) => pod.stop()));
  }

  #complain({ metadata }) {
    return (error) => this.#stopping.signal.aborted || console.error(`Pod ${metadata.name}: ${error.message}`);
  }

  #add(stored) {
    const { namespace, name, uid } = stored.metadata;
    // Addresses are counted, since among this many pods two random ones might be the same.
    const index = this.#count++;
    const ip = `10.244.${Math.floor(index / 250)}.${1 + (index % 250)}`;
    const lines = new Log(join(this.folder, `${namespace}_${name}.log`));
    const pod = Object.assign(new Pod(this.kubernetes, stored), { ip, lines });
    const started = this.#bind(pod).then(() => pod.start());
    this.#running.set(uid, { pod, started });
    started.then(() => this.#follow(pod)).catch(this.#complain(pod));
  }

  #bind(pod) {
    const binding = { metadata: { name: pod.metadata.name }, target: { kind: "Node", name: NODE } };
    return this.kubernetes.api("POST", `${pathOf(pod)}/binding`, binding);
  }

  async #follow(pod) {
    const isWanted = () => this.#running.has(pod.metadata.uid) && !this.#stopping.signal.aborted;
    // The echo server has no probe, but prints a line as it begins to listen.
    await pod.until("readiness", async () => !isWanted() || (pod.lines.length > 0 && (await pod.isReady())));
    if (isWanted()) await this.#report(pod, "True");
    await Promise.race(Object.values(pod.containers).map(({ exited }) => exited));
    if (!isWanted()) return;
    await this.#report(pod, "False");
    throw new Error(`A container ended. See ${pod.lines.file}`);
  }

  #report(pod, status) {
    const lastTransitionTime = new Date().toISOString();
    const conditions = ["ContainersReady", "Ready"].map((type) => ({ type, status, lastTransitionTime }));
    return this.kubernetes.api("PATCH", `${pathOf(pod)}/status`, {
      status: { phase: "Running", podIP: pod.ip, podIPs: [{ ip: pod.ip }], conditions },
    });
  }

  async #remove({ metadata: { uid } }) {
    const { pod, started } = this.#running.get(uid) ?? {};
    if (!this.#running.delete(uid)) return;
    await Promise.allSettled([started]);
    await pod.stop();
    await this.kubernetes.api("DELETE", `${pathOf(pod)}?gracePeriodSeconds=0`);
  }

  /** What the API server calls for pods/log. The containers of a pod share one log. */
  #serveLog(request, response) {
    const { pathname, searchParams } = new URL(request.url, "https://node");
    const [, verb, namespace, name] = pathname.split("/");
    const pod = this.pods.find(({ metadata }) => metadata.namespace === namespace && metadata.name === name);
    if (verb !== "containerLogs" || !pod) return response.writeHead(404).end();
    const lines = pod.lines.since(Date.parse(searchParams.get("sinceTime")) || 0);
    response.end(lines.map((line) => `${line}\n`).join(""));
  }
}
