// One installation, which test/fixtures/record.js runs with a release, and the takeover test with this checkout.
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { startApp } from "./app.js";
import { CUSTOM_ON_INGRESS, Webhook } from "./cluster-webhook.js";
import { ROOT } from "./prerequisites.js";
import { start } from "./processes.js";
import { Agent } from "./proxy.js";

/** The chart's state folder. A recording has it in place of the lab's. */
export const STATE_DIR = "/var/lib/hawser";
export const PUBLISHED_ADDRESS = "192.0.2.10";
export const TCP_PORT = 5432;
export const OFFICE = "198.19.7.7";

// Addresses are fixed, since recorded files name them and sessions are hashed onto them.
// `freshAddress` gives out none in 198.18.0.0/24, and `freePorts` none of these ports.
const PROXY_ADDRESS = "198.18.0.100";
const WEBHOOK_PORTS = { port: 19_443, healthPort: 19_444 };
const PODS = ["a", "b", "c", "canary", "database", "spare"];

const JUDGING = [CUSTOM_ON_INGRESS, "--tcp-services-configmap=hawser/hawser-tcp"];

/** The pods by name. `database` sends back the bytes that it gets. */
export async function startPods() {
  const mirror = () => createServer((socket) => socket.on("error", () => {}).pipe(socket));
  const pods = PODS.map((name, index) =>
    startApp(name, { address: `198.18.0.${101 + index}`, server: name === "database" ? mirror() : undefined }),
  );
  return Object.fromEntries((await Promise.all(pods)).map((pod) => [pod.name, pod]));
}

/** An agent that starts no HAProxy, as in the chart's pod. It is not yet started. */
export async function podAgent(kubernetes, build) {
  const kubeconfig = await kubernetes.kubeconfigFor("hawser-agent");
  const args = [`--kubeconfig=${kubeconfig}`, `--publish-address=${PUBLISHED_ADDRESS}`, ...JUDGING];
  const env = { POD_NAME: "hawser-haproxy-0", POD_NAMESPACE: "hawser", POD_IP: PROXY_ADDRESS };
  return new Agent(PROXY_ADDRESS, { haproxy: "", args, env, build });
}

/** Runs the chart's HAProxy container on the agent's state folder, until the agent is stopped. */
export function startHaproxy({ stateDir, lines, processes }) {
  const script = readFileSync(join(ROOT, "deploy/chart/files/haproxy.sh"), "utf8").replaceAll(STATE_DIR, stateDir);
  const args = ["-W", "-db", "-S", `${stateDir}/master.sock,mode,660`, "-f", `${stateDir}/haproxy.cfg`];
  processes.push(start("sh", ["-c", script, "haproxy", process.env.LAB_HAPROXY, ...args], { lines }));
}

/** It is not yet started. */
export function podWebhook(kubernetes, build, args = []) {
  return Object.assign(new Webhook(kubernetes, { args: [...JUDGING, ...args], build }), WEBHOOK_PORTS);
}
