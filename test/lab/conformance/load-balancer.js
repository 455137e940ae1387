// A cloud's load balancers: each Service of that type gets an address, whose TCP ports lead to its ready endpoints.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { freshAddress } from "../addresses.js";
import { watch } from "./watch.js";

/** What `loadBalancerIP` may ask for. `freshAddress` gives out none of these. */
const STATIC_POOL = /^198\.18\.0\.2[0-4]\d$/;
export const USABLE_ADDRESS = "198.18.0.200";
export const UNUSABLE_ADDRESS = "192.0.2.1";

const keyOf = (namespace, name) => `${namespace}/${name}`;

/** Passes on a half-close and a reset as such, as a balancer that only forwards packets would. */
function forward(client, target) {
  if (!target) return client.resetAndDestroy();
  const upstream = connect({ ...target, allowHalfOpen: true, noDelay: true });
  client.on("error", () => upstream.destroy()).pipe(upstream);
  upstream.on("error", () => client.destroyed || client.resetAndDestroy()).pipe(client);
}

export class LoadBalancers {
  /** By Service, as `{ address, wanted, servers }`. Servers are by port. */
  #balancers = new Map();
  #slices = new Map();
  #turn = 0;
  #stopping = new AbortController();

  constructor(kubernetes) {
    this.kubernetes = kubernetes;
  }

  start() {
    const { signal } = this.#stopping;
    let queue = Promise.resolve();
    void watch(this.kubernetes, "/api/v1/services", signal, (service, isGone) => {
      queue = queue
        .then(() => this.#update(service, isGone))
        .catch((error) => signal.aborted || console.error(`Service ${service.metadata.name}: ${error.message}`));
    });
    void watch(this.kubernetes, "/apis/discovery.k8s.io/v1/endpointslices", signal, (slice, isGone) => {
      if (isGone) this.#slices.delete(slice.metadata.uid);
      else this.#slices.set(slice.metadata.uid, slice);
    });
  }

  stop() {
    this.#stopping.abort();
    for (const key of this.#balancers.keys()) this.#release(key);
  }

  async #update({ metadata: { namespace, name }, spec, status }, isGone) {
    const key = keyOf(namespace, name);
    if (isGone || spec.type !== "LoadBalancer") return this.#release(key);
    if (this.#balancers.get(key)?.wanted !== spec.loadBalancerIP) this.#release(key);
    const balancer = this.#balancers.get(key) ?? (await this.#allocate(key, spec.loadBalancerIP));
    if (balancer) await this.#listen(key, balancer, spec.ports);
    if (status.loadBalancer.ingress?.[0].ip === balancer?.address) return;
    await this.kubernetes.api("PATCH", `/api/v1/namespaces/${namespace}/services/${name}/status`, {
      status: { loadBalancer: { ingress: balancer ? [{ ip: balancer.address }] : null } },
    });
  }

  /** Undefined leaves the Service pending. */
  async #allocate(key, wanted) {
    const isTaken = [...this.#balancers.values()].some(({ address }) => address === wanted);
    if (wanted && (isTaken || !STATIC_POOL.test(wanted))) return undefined;
    const balancer = { address: wanted || (await freshAddress()), wanted, servers: new Map() };
    this.#balancers.set(key, balancer);
    return balancer;
  }

  #release(key) {
    for (const server of this.#balancers.get(key)?.servers.values() ?? []) server.close();
    this.#balancers.delete(key);
  }

  async #listen(key, balancer, ports) {
    const { address, servers } = balancer;
    balancer.names = new Map(ports.filter(({ protocol }) => protocol === "TCP").map(({ port, name }) => [port, name]));
    for (const [port, server] of servers) {
      if (balancer.names.has(port)) continue;
      server.close();
      servers.delete(port);
    }
    for (const port of balancer.names.keys()) {
      if (servers.has(port)) continue;
      const accept = (client) => forward(client, this.#nextTarget(key, balancer.names.get(port)));
      const server = createServer({ allowHalfOpen: true, noDelay: true }, accept);
      await once(server.listen(port, address), "listening");
      servers.set(port, server);
    }
  }

  #nextTarget(key, portName = "") {
    const targets = [...this.#slices.values()].flatMap(({ metadata, ports, endpoints }) => {
      if (keyOf(metadata.namespace, metadata.labels?.["kubernetes.io/service-name"]) !== key) return [];
      const port = ports?.find(({ name }) => name === portName)?.port;
      const ready = (port && endpoints?.filter(({ conditions }) => conditions.ready)) || [];
      return ready.map(({ addresses: [host] }) => ({ host, port }));
    });
    return targets[this.#turn++ % targets.length];
  }
}
