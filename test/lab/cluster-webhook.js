import { asFlags, freePorts, LOOPBACK } from "./cluster.js";
import { send } from "./http.js";
import { ingress } from "./objects.js";
import { startHawser } from "./processes.js";
import { until } from "./wait.js";

export const CUSTOM_ON_INGRESS = "--enable-custom-annotations-on-ingress";
export const OWN_OBJECTS = ["--configmap=hawser/hawser", "--custom-validation-rules=hawser/rules"];

/** A real webhook on loopback, under its own service account. */
export class Webhook {
  lines = [];

  /** With `registers: false` it gets no `--url`, as under the chart. */
  constructor(kubernetes, { args = [], registers = true, kubeconfig, build } = {}) {
    Object.assign(this, { kubernetes, args, registers, kubeconfig, build });
  }

  /** Starts the webhook, and does not wait for it. */
  async launch() {
    if (!this.port) [this.port, this.healthPort] = await freePorts(2);
    this.url = `https://${LOOPBACK}:${this.port}`;
    const flags = asFlags({
      kubeconfig: this.kubeconfig ?? (await this.kubernetes.kubeconfigFor("hawser-webhook")),
      "bind-address": LOOPBACK,
      port: this.port,
      "health-port": this.healthPort,
      url: this.registers ? this.url : undefined,
    });
    this.process = startHawser(["webhook", ...flags, ...OWN_OBJECTS, ...this.args], {
      lines: this.lines,
      build: this.build,
    });
    return this;
  }

  async start() {
    await this.launch();
    await this.until("the webhook to be ready", async () => (await this.health("/readyz")).status === 200);
    if (this.registers) await this.inForce();
    return this;
  }

  /** Waits until the API server asks this webhook. */
  inForce() {
    return this.until("the API server to ask the webhook", async () => /denied/.test(await this.probe()));
  }

  /** What the API server says to a bad Ingress. */
  probe() {
    const bad = ingress("probe", { nginx: { "proxy-read-timeout": "soon" } });
    const path = "/apis/networking.k8s.io/v1/namespaces/default/ingresses?dryRun=All";
    return this.kubernetes.api("POST", path, bad).then(() => "admitted", String);
  }

  async stop() {
    await this.process?.stop();
  }

  until(what, probe) {
    return until(() => `${what}. The log ends:\n${this.lines.slice(-15).join("\n")}\n`, probe);
  }

  health(path) {
    return send(LOOPBACK, path, { port: this.healthPort });
  }

  post(path, body, type = "application/json", tls = {}) {
    return send(LOOPBACK, `https://localhost${path}`, {
      port: this.port,
      body,
      headers: { "content-type": type },
      ...tls,
    });
  }

  /** The certificate that a new connection is shown. */
  async certificate() {
    return (await this.post("/validate", "{}")).certificate;
  }
}
