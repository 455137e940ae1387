// A tenant's objects, with annotations drawn from the catalogue of declarations.
import { DECLARATIONS, FEATURES, LISTED } from "../../../shared/annotations/catalog.ts";
import { annotationsOf } from "../../../shared/annotations/declare.ts";
import { Cluster } from "../../../shared/app/cluster.ts";
import { readConfiguration } from "../../../shared/app/controller-map.ts";
import { judge } from "../../../shared/app/judge.ts";
import { isError } from "../../../shared/base/findings.ts";
import { refOf } from "../../../shared/base/objects.ts";
import { store } from "../../unit/model.js";
import { loadBalancer } from "../load-balancers.js";
import { backend, configMap, controllerMap, ingress, secret, service, tlsSecret } from "../objects.js";
import { selfSigned } from "../self-signed.js";
import { ARNS, mutated, PATTERNS, valueFor } from "./values.js";

export const TENANT = "tenant";

const CLASSES = { hawser: "standard", "hawser-nginx": "ingress-nginx", contour: "contour", haproxy: "haproxytech" };
const NAMES = ["a", "svc", "if", "default.backend", "0", "a".repeat(240)];
const pair = selfSigned("tenant", { names: ["*.tenant.test"] });

export const SETTINGS = controllerMap({
  classes: CLASSES,
  nginx: { allowedResponseHeaders: ["X-A", "X-B"] },
  loadBalancers: {
    grants: [{ namespaces: [`${TENANT}*`], ports: ["20000-29999"] }],
    certificates: Object.fromEntries(ARNS.map((arn) => [arn, { secret: `${TENANT}/tls`, namespaces: ["*"] }])),
  },
});

/** A cluster with these objects, and SETTINGS with more under `nginx`. */
export function clusterOf(objects = [], nginx = {}) {
  const cluster = new Cluster();
  const { settings, configMap: keys } = readConfiguration(SETTINGS.data, refOf(SETTINGS)).configuration;
  cluster.configuration.set({ settings: { ...settings, nginx: { ...settings.nginx, ...nginx } }, configMap: keys });
  store(cluster, objects);
  cluster.graph.settle();
  return cluster;
}

/** What the generated references can name. */
export function referenced(random, pod, namespace = TENANT) {
  const odd = (text) => mutated(random, mutated(random, text));
  const hashes = ["{PLAIN}a", "abJnggxhB/yWI", `$5$a$${"a".repeat(43)}`];
  const users = Array.from({ length: 40 }, () => `${odd("user")}:${random.pick([...hashes, ...hashes.map(odd)])}`);
  const pods = [0, 1, 2].map((n) => {
    const [, slice] = service("web", { ...pod, name: `p${n}` }, { namespace });
    slice.endpoints[0].targetRef.name = odd("pod").slice(0, 253);
    return slice;
  });
  const material = { "tls.crt": `${odd("a")}\n${pair.cert}`, "tls.key": `${pair.key}${odd("a")}`, "ca.crt": pair.cert };
  return [
    ...service("web", [], { namespace }),
    ...pods,
    ...service("far", [], { namespace, spec: { type: "ExternalName", externalName: odd("a.test") } }),
    { ...tlsSecret("tls", pair, { namespace }), data: secret("tls", material).data },
    secret("users", { auth: users.join("\n"), "ca.crt": pair.cert }, { namespace }),
    configMap("headers", { "X-A": odd("a"), "X-B": odd("$host"), [odd("X_C")]: "c" }, { namespace }),
    configMap("web", { X_A: "a b", "X-A": 'a"#%[src]' }, { namespace }),
  ];
}

function annotationsFor(random, kind, wanted) {
  const features = FEATURES.filter(({ on }) => on.includes(kind));
  const rarity = random.pick([2, 4, 12]);
  return Object.fromEntries(
    features
      .filter((feature) => feature === wanted?.feature || random.oneIn(rarity))
      .flatMap((feature) =>
        Object.values(feature.keys)
          .filter((key) => !key.configMapOnly && !random.oneIn(4))
          .map((key) => [random.pick(annotationsOf(feature, key)), valueFor(random, key)]),
      ),
  );
}

function anyIngress(random, n, annotations) {
  const { pick, oneIn, some } = random;
  const paths = some(["/", "/", "/a", "/a/", "/a/(.*)", `/${pick(PATTERNS)}`], 3).map((path) => ({
    path: oneIn(3) ? mutated(random, path) : path,
    type: pick(["Prefix", "Exact", "ImplementationSpecific"]),
    service: pick(["web", "web", "web", "far", `balancer-${n % 7}`]),
    port: pick([80, "http"]),
  }));
  // Some share a host, so that canaries find their mains.
  const host = pick([`h${n}.tenant.test`, `h${n}.tenant.test`, `h${n - 1}.tenant.test`, `*.h${n}.tenant.test`]);
  const spec = oneIn(12) ? { rules: [{ host }] } : {};
  return ingress(`${pick(NAMES)}-${n}`, {
    namespace: TENANT,
    className: pick(Object.keys(CLASSES)),
    host: oneIn(20) ? pick(["neighbour.test", "*.test", mutated(random, host)]) : host,
    paths,
    tls: oneIn(2) && "tls",
    annotations,
    created: "2025-01-01T00:00:00Z",
    spec: oneIn(8) ? { defaultBackend: backend("web"), ...spec } : spec,
  });
}

function anyService(random, n, annotations) {
  const ports = ["http", "web", "tls"].map((name, place) => ({ name, port: 20_000 + ((3 * n + place) % 10_000) }));
  // AWS's own resources mean something only on a Service that is left to its controller.
  const spec = random.oneIn(3) ? { ports, loadBalancerClass: "service.k8s.aws/nlb" } : { ports };
  return loadBalancer(`balancer-${n}`, 0, [], { namespace: TENANT, annotations, spec })[0];
}

/** Takes away what the verdict refuses, as a user would, until the object is admitted. Undefined if it never is. */
function repaired(cluster, object) {
  const findings = judge(cluster, object);
  const errors = findings.filter(isError);
  if (errors.length === 0) return { object, findings };
  const annotations = Object.entries(object.metadata.annotations);
  const kept = annotations.filter(([name]) => !errors.some(({ annotation }) => annotation === name));
  if (kept.length === annotations.length) return undefined;
  return repaired(cluster, { ...object, metadata: { ...object.metadata, annotations: Object.fromEntries(kept) } });
}

/** Generates objects, and keeps count of the values that each annotation was admitted with. */
export class Tenant {
  #cluster = clusterOf();
  #made = 0;
  #admitted = new Map(LISTED.map(({ annotation }) => [annotation, new Set()]));

  constructor(random) {
    this.random = random;
  }

  /** An object that no webhook has seen. It uses the feature of the declaration `wanted`, if one is given. */
  any(wanted) {
    const n = ++this.#made;
    const [on] = wanted?.feature.on ?? [n % 4 === 1 ? "Service" : "Ingress"];
    return (on === "Service" ? anyService : anyIngress)(this.random, n, annotationsFor(this.random, on, wanted));
  }

  /** Objects that the webhook admits. */
  some(count) {
    const objects = [];
    for (let tries = 0; objects.length < count; tries += 1) {
      if (tries > 10 * count) throw new Error("nearly every generated object is refused");
      const outcome = repaired(this.#cluster, this.any());
      if (!outcome) continue;
      this.#count(outcome);
      objects.push(outcome.object);
    }
    return objects;
  }

  /** More of them, until every annotation is covered or the tries run out. */
  rest() {
    const objects = [];
    for (let tries = 0; tries < 3000 && this.uncovered().length > 0; tries += 1) {
      const wanted = DECLARATIONS.get(this.random.pick(this.uncovered()));
      const outcome = repaired(this.#cluster, this.any(wanted));
      if (outcome && this.#count(outcome)) objects.push(outcome.object);
    }
    return objects;
  }

  /** The annotations that were not yet admitted, and heeded, with several values. */
  uncovered() {
    return [...this.#admitted.keys()].filter((annotation) => !this.#isCovered(annotation));
  }

  #isCovered(annotation) {
    const hasOneValue = DECLARATIONS.get(annotation).key.parser.accepts.endsWith("the only value");
    return this.#admitted.get(annotation).size >= (hasOneValue ? 1 : 2);
  }

  /** Whether the object covers anything new. */
  #count({ object, findings }) {
    const idle = findings.filter(({ code }) => code === "NoEffect").map(({ annotation }) => annotation);
    const news = Object.entries(object.metadata.annotations).filter(
      ([annotation, value]) =>
        value.trim() !== "" &&
        (DECLARATIONS.get(annotation).key.noEffect || !idle.includes(annotation)) &&
        !this.#isCovered(annotation) &&
        !this.#admitted.get(annotation).has(value.trim()),
    );
    for (const [annotation, value] of news) this.#admitted.get(annotation).add(value.trim());
    return news.length > 0;
  }
}
