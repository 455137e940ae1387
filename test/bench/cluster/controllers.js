// hawser and Traefik behind one face: `launch` starts either, and does not wait for it.
import { join } from "node:path";
import { freshAddress } from "../../lab/addresses.js";
import { asFlags } from "../../lab/cluster.js";
import { start } from "../../lab/processes.js";
import { Agent } from "../../lab/proxy.js";
import { descendantsOf, proportionalSize } from "../memory.js";

export async function hawser(kubernetes) {
  const args = ["--kubeconfig", await kubernetes.kubeconfigFor("hawser-agent")];
  const agent = new Agent(await freshAddress(), { args });
  return Object.assign(agent, {
    memory() {
      const [own, ...others] = [agent.process.pid, ...descendantsOf(agent.process.pid)].map(proportionalSize);
      return { own, total: others.reduce((sum, size) => sum + size, own) };
    },
  });
}

/** Its best case: changes are throttled for a millisecond, and without a published address it writes no status. */
export async function traefik(kubernetes, source = "kubernetesingressnginx") {
  const [address, provider] = [await freshAddress(), `providers.${source}`];
  const flags = asFlags({
    "global.checknewversion": false,
    "global.sendanonymoususage": false,
    "entrypoints.web.address": `${address}:80`,
    "providers.providersthrottleduration": "1ms",
    [`${provider}.throttleduration`]: "1ms",
    [`${provider}.endpoint`]: `https://${kubernetes.address}:${kubernetes.port}`,
    [`${provider}.token`]: kubernetes.token,
    [`${provider}.certauthfilepath`]: join(kubernetes.folder, "certs/apiserver.crt"),
  });
  let running;
  return {
    address,
    lines: [],
    launch() {
      running = start(process.env.LAB_TRAEFIK, flags, { lines: this.lines, env: { NO_PROXY: "*" } });
    },
    memory: () => ({ total: proportionalSize(running.pid) }),
    stop: () => running.stop(),
  };
}
