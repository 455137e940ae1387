import type { Cluster } from "../../shared/app/cluster.ts";
import { Desired } from "../../shared/app/desired.ts";
import { explain } from "../../shared/app/explain.ts";
import type { Explanation } from "../../shared/app/explanation/verdicts.ts";
import { keyOf, type NamespacedName } from "../../shared/base/objects.ts";
import type { Request } from "../../shared/haproxy/explain/request.ts";
import { findHost, findRule } from "../../shared/haproxy/features/routing/explain.ts";
import type { Runtime } from "../../shared/haproxy/runtime.ts";
import type { Rule, VirtualHost } from "../../shared/routing/model.ts";
import { virtualHostOf } from "../../shared/sources/ingress/compile-host.ts";
import type { Traits } from "./question.ts";
import { traitsOf } from "./traits.ts";

/** Secrets are not read from a cluster, and seldom are among files. Their routes must not count as closed for that. */
function assumeSecrets(cluster: Cluster, authority: string): void {
  const assumed = new Map<string, { metadata: NamespacedName; stringData: Record<string, string> }>();
  const assume = (metadata: NamespacedName | undefined, name: string, line: string): void => {
    if (!metadata || cluster.objects.Secret.get(keyOf(metadata))) return;
    const secret = assumed.get(keyOf(metadata)) ?? { metadata: { ...metadata }, stringData: {} };
    const before = secret.stringData[name] ?? "";
    if (!before.includes(line)) secret.stringData[name] = `${before}${line}\n`;
    assumed.set(keyOf(metadata), secret);
  };
  for (const [, { policy }] of cluster.ingresses.views.entries()) {
    const { password, backendTls, host } = policy;
    const hash = password?.scheme === "digest" ? `${password.realm}:${"0".repeat(32)}` : "{PLAIN}assumed";
    if (password?.layout === "map") assume(password.secret, "user", hash);
    else assume(password?.secret, "auth", `${password?.scheme}:${hash}`);
    for (const secret of [backendTls?.secret, host?.clientCertificate?.authority]) assume(secret, "ca.crt", authority);
  }
  for (const [key, secret] of assumed) cluster.set("Secret", key, { kind: "Secret", ...secret });
}

/** What hawser would do with a request. */
export class Model {
  readonly #desired: Desired;
  readonly #hosts = new Map<string, VirtualHost>();
  readonly #traits = new Map<Rule | string, Traits>();

  constructor(
    readonly cluster: Cluster,
    runtime: Runtime,
  ) {
    assumeSecrets(cluster, runtime.fallbackCertificate);
    this.#desired = new Desired(cluster, runtime);
    this.#desired.settle();
    for (const [name, host] of cluster.ingresses.hosts.entries()) {
      const virtual = virtualHostOf(cluster.ingresses, host);
      if (virtual) this.#hosts.set(name, virtual);
    }
  }

  /** Unlike `explain`, it is cheap enough for every request. `fallback` is the Ingress to go by where no rule applies. */
  locate(request: Request, fallback = ""): { ingress?: string; traits: Traits } {
    const { cluster } = this;
    const named = findHost(this.#desired.items, this.#hosts, request.host);
    const { host, rule } = findRule(this.#hosts, named, request, cluster.configuration.get().settings) ?? {};
    const ingress = rule && keyOf(rule.owner);
    const traits =
      this.#traits.get(rule ?? fallback) ??
      traitsOf(cluster, {
        key: ingress ?? fallback,
        policy: (rule ?? cluster.ingresses.views.get(fallback))?.policy ?? {},
        host: host?.policy,
        canaries: rule?.backends.flatMap(({ canary }) => canary?.guards ?? []),
        isWeighted: (rule?.backends.length ?? 0) > 1,
      });
    this.#traits.set(rule ?? fallback, traits);
    return { ingress, traits };
  }

  explain(request: Request): Explanation {
    return explain(this.#desired, request);
  }
}
