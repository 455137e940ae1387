// What keeps an Ingress from being written as routes.
import { isDeepStrictEqual } from "node:util";
import { judge } from "../../../shared/app/judge.ts";
import { isError } from "../../../shared/base/findings.ts";
import { keyOf } from "../../../shared/base/objects.ts";
import { FIELD_NAMES, FIELDS, type FieldName, valueAt } from "../../../shared/routing/fields.ts";
import { annotationFor } from "../../../shared/routing/setters.ts";
import type { Host } from "../../../shared/sources/ingress/hosts.ts";
import { lendersTo } from "../../../shared/sources/ingress/lent-tls.ts";
import { describeHost, identityOf, pathsOn } from "../../../shared/sources/ingress/paths.ts";
import { type IngressView, nameOf } from "../../../shared/sources/ingress/view.ts";
import { needsRule, portOf } from "./rules.ts";
import { blocking, differs, othersOn, type Remark, type Served, type Subject } from "./subject.ts";

export function errorsOf({ cluster, ingress }: Pick<Subject, "cluster" | "ingress">): Remark[] {
  const errors = judge(cluster, ingress).filter(isError);
  return errors.map(({ code, message }) => blocking(code, message, "Fix the Ingress first."));
}

function nameObstacle({ view }: Subject, { host, routes, redirectsTo }: Served): Remark | undefined {
  const { name, role } = host;
  const [neighbour] = othersOn(host, view);
  if (name.startsWith("~"))
    return blocking("RegexAlias", `a route cannot name hosts by the pattern ${name}`, "List the names, or a wildcard.");
  if (role === "certificate")
    return blocking("CertificateOnly", `${name} has a certificate and no rule of its own`, "Give it a rule.");
  if (neighbour && (redirectsTo ? role === "rule" : role !== "rule")) {
    const cause = `${name} would lose the paths of ${nameOf(neighbour)}, which it gets through an annotation of this Ingress`;
    return blocking("SharedName", cause, "Give each Ingress a rule for both names first, and remove the annotation.");
  }
  if (view.policy.host?.passthrough) {
    const remedy = "Keep the Ingress, or write a TLSRoute for a Gateway with an address of its own.";
    return blocking("Passthrough", "no route passes TLS through on the main address", remedy);
  }
  if (redirectsTo || routes.some((route) => needsRule(host, route))) return undefined;
  return blocking("NoPath", `it serves no path on ${describeHost(name)}`, "Give that rule a path, or remove it.");
}

function backendObstacles(subject: Subject, { host, routes }: Served): Remark[] {
  const { cluster, view } = subject;
  const [lender] = cluster.global.keepsBackendTlsApart ? [] : lendersTo(view, host.owners);
  const borrowed = `it uses the proxy-ssl annotations of ${nameOf(lender)}, which a route does not`;
  const ports = routes
    .flatMap(({ target, canary }) => [target ?? [], canary?.target ?? []].flat())
    .filter((target) => portOf(subject, target) === undefined)
    .map((target) => {
      const cause = `a route needs the number of ${target.port ? `port ${target.port}` : "the first port"} of Service ${keyOf(target)}`;
      const isKnown = cluster.objects.Service.get(keyOf(target));
      return blocking(
        "UnknownPort",
        cause,
        isKnown ? "Add that port to the Service." : "Add the Service to the inputs.",
      );
    });
  const lacksService = routes.some(({ target, match }) => !target && match !== "unmatched");
  return [
    ...ports,
    ...(lender ? [blocking("BorrowedTls", borrowed, "Copy them to this Ingress.")] : []),
    ...(lacksService ? [blocking("UnsupportedBackend", "a backend is not a Service", "Name a Service.")] : []),
  ];
}

/** A route is younger than every Ingress, so it loses what its Ingress held by age. */
function rivalsForPaths({ view }: Subject, { host, routes }: Served): Remark[] {
  const held = pathsOn(host.ruleHost, view).filter(({ path }) => routes.some((route) => route.path === path));
  return othersOn(host, view).flatMap((other) => {
    const wanted = new Set(pathsOn(host.ruleHost, other).map(identityOf));
    const lost = held.find((entry) => wanted.has(identityOf(entry)));
    const cause = `${nameOf(other)} also has ${lost?.path} on ${describeHost(host.ruleHost)}, and the older one gets it`;
    return lost ? blocking("ContestedPath", cause, "Remove it from one of them.") : [];
  });
}

function rivalsForHost(view: IngressView, host: Host): Remark[] {
  const held = (field: FieldName, { policy }: IngressView): boolean =>
    isDeepStrictEqual(valueAt(policy, field), valueAt({ host: host.policy }, field));
  return FIELD_NAMES.filter((field) => field.startsWith("host.") && valueAt(view.policy, field)).flatMap((field) => {
    const rival = othersOn(host, view).find(
      (other) => other.ref.namespace === view.ref.namespace && valueAt(other.policy, field) && !held(field, other),
    );
    if (!rival || !held(field, view)) return [];
    const cause = `${nameOf(rival)} would be the older, so its ${annotationFor(rival, field) ?? field} would hold on ${describeHost(host.ruleHost)}`;
    const isHarmless = FIELDS[field].role === "plain" && field !== "host.tlsVersions" && field !== "host.ciphers";
    return (isHarmless ? differs : blocking)("ContestedHost", cause, "Give both the same value.");
  });
}

export function obstaclesOf(subject: Subject): Remark[] {
  const { view, served } = subject;
  if (served.length === 0) return [blocking("NoPath", "it serves no path", "Remove it.")];
  const [annotated] = Object.keys(view.byService ?? {});
  if (annotated) {
    const cause = `a route does not read the annotations of Service ${annotated}`;
    return [
      blocking(
        "ServiceAnnotations",
        cause,
        "Move them to the Ingress first, or write a route-acl as matches or weights.",
      ),
    ];
  }
  return served.flatMap((one) => [
    ...[nameObstacle(subject, one) ?? []].flat(),
    ...backendObstacles(subject, one),
    ...rivalsForPaths(subject, one),
    ...rivalsForHost(view, one.host),
  ]);
}
