import { existsSync, readFileSync } from "node:fs";
import type { RequestOptions } from "node:https";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
// The package's index would bring every generated API with it.
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { load } from "js-yaml";
import { errorText } from "../../base/findings.ts";

const REREAD_MS = 10_000;

/** The library knows a token file only in a pod, though kubeconfig files may name one too. */
function followTokenFile(config: KubeConfig, file: string): void {
  const { users } = load(readFileSync(file, "utf8")) as { users?: { name: string; user?: { tokenFile?: string } }[] };
  const user = config.getCurrentUser();
  const tokenFile = users?.find(({ name }) => name === user?.name)?.user?.tokenFile;
  if (user && tokenFile) Object.assign(user, { token: readFileSync(resolve(dirname(file), tokenFile), "utf8").trim() });
}

function selectContext(config: KubeConfig, context: string): void {
  const names = config.getContexts().map(({ name }) => name);
  if (!names.includes(context)) throw new Error(`it has no context ${context}, only: ${names.join(", ")}`);
  config.setCurrentContext(context);
}

function loadConfig(file: string | undefined, context: string | undefined): KubeConfig {
  const config = new KubeConfig();
  const { KUBECONFIG, KUBERNETES_SERVICE_HOST } = process.env;
  try {
    if (file) config.loadFromFile(file);
    else if (KUBERNETES_SERVICE_HOST && !KUBECONFIG) config.loadFromCluster();
    else if (KUBECONFIG || existsSync(join(homedir(), ".kube/config"))) config.loadFromDefault();
    if (context) selectContext(config, context);
    if (file) followTokenFile(config, file);
  } catch (error) {
    // A YAML error goes on to quote the file, tokens and all.
    throw new Error(`The kubeconfig cannot be read: ${errorText(error).split("\n")[0]}`);
  }
  if (!config.getCurrentCluster()) throw new Error("No cluster is configured. Run in a pod, or give --kubeconfig.");
  return config;
}

/** Where the API server is and how to prove who we are. Tokens and certificates may rotate. */
export class Credentials {
  readonly server: string;
  /** The one in use. A pod has none. */
  readonly contextName: string | undefined;
  readonly namespace: string | undefined;
  #config: KubeConfig;
  #options: Promise<RequestOptions> | undefined;
  #readAt = 0;

  constructor(
    readonly file?: string,
    readonly context?: string,
  ) {
    this.#config = loadConfig(file, context);
    this.server = this.#config.getCurrentCluster()?.server.replace(/\/$/, "") ?? "";
    this.contextName = this.#config.getCurrentContext();
    this.namespace = this.#config.getContextObject(this.#config.getCurrentContext())?.namespace?.trim();
  }

  /** Has an `agent` only where the cluster is behind a proxy. */
  options(): Promise<RequestOptions> {
    if (!this.#options || performance.now() - this.#readAt > REREAD_MS) {
      this.#readAt = performance.now();
      this.#options = this.#read();
    }
    return this.#options;
  }

  /** Reads the credentials again, after the API server has refused them. */
  reload(): void {
    this.#config = loadConfig(this.file, this.context);
    this.#options = undefined;
  }

  async #read(): Promise<RequestOptions> {
    const options: RequestOptions = {};
    await this.#config.applyToHTTPSOptions(options);
    return this.#config.getCurrentCluster()?.proxyUrl ? options : { ...options, agent: undefined };
  }
}
