import { attempt } from "../../base/attempt.ts";
import { type PluginCredential, runPlugin } from "./exec-plugin.ts";
import { findTarget, type Target } from "./kubeconfig.ts";
import { proxyFor } from "./proxy.ts";
import { type Access, accessTo } from "./request-options.ts";

const REREAD_MS = 10_000;

/** Where the API server is and how to prove who we are. Tokens and certificates may rotate. */
export class Credentials {
  /** Without a user or password, so that it can be printed. */
  readonly server: string;
  /** The one in use. A pod has none. */
  readonly contextName: string | undefined;
  readonly namespace: string | undefined;
  /** It may hold a password. */
  readonly proxy: URL | undefined;
  #target: Target;
  #fromPlugin: PluginCredential | undefined;
  #current: { access: Access; until: number } | undefined;
  #reading: Promise<Access> | undefined;

  constructor(
    readonly file?: string,
    context?: string,
  ) {
    this.#target = findTarget(file, context);
    const { server, contextName, namespace, cluster } = this.#target;
    this.server = server.origin + server.pathname.replace(/\/+$/, "");
    this.contextName = contextName;
    this.namespace = namespace;
    this.proxy = proxyFor(server, cluster["proxy-url"]);
  }

  /** Requests that ask at the same time share one reading, so that a plugin prompts once. */
  async access(): Promise<Access> {
    if (this.#current && Date.now() < this.#current.until) return this.#current.access;
    this.#reading ??= this.#read().finally(() => {
      this.#reading = undefined;
    });
    return this.#reading;
  }

  /** Has the credentials read again after the API server refused these, unless another request saw to it already. */
  forget(refused: Access): void {
    if (refused !== this.#current?.access) return;
    this.#current = undefined;
    this.#fromPlugin = undefined;
    const target = attempt(() => findTarget(this.file, this.contextName));
    // The files may name another cluster by now, whose credentials this server must not get.
    if (target?.server.href === this.#target.server.href) this.#target = target;
  }

  async #read(): Promise<Access> {
    const { server, cluster, user } = this.#target;
    const access = accessTo(this.#target);
    let until = Date.now() + REREAD_MS;
    if (user.exec && server.protocol === "https:" && !access.headers?.authorization && !access.cert) {
      if (!this.#fromPlugin || this.#fromPlugin.expiresAt <= Date.now())
        this.#fromPlugin = await runPlugin(user.exec, cluster, access.ca);
      const { token, cert, key, expiresAt } = this.#fromPlugin;
      Object.assign(access, { cert, key });
      if (token) access.headers = { ...access.headers, authorization: `Bearer ${token}` };
      until = Math.min(Date.now() + REREAD_MS, expiresAt);
    }
    this.#current = { access, until };
    return access;
  }
}
