// Reads the written routes as hawser would, beside their Ingress.
import { isDeepStrictEqual } from "node:util";
import { judge } from "../../../shared/app/judge.ts";
import { describeObject, isError } from "../../../shared/base/findings.ts";
import { keyOf, refOf } from "../../../shared/base/objects.ts";
import { FIELD_NAMES, type FieldName, valueAt } from "../../../shared/routing/fields.ts";
import { describeGuards, guardsBeyond } from "../../../shared/routing/guards.ts";
import type { Policy } from "../../../shared/routing/policy.ts";
import { annotationFor } from "../../../shared/routing/setters.ts";
import type { Placement, RouteView } from "../../../shared/sources/gateway/route.ts";
import { describeHost } from "../../../shared/sources/ingress/paths.ts";
import { nameOf } from "../../../shared/sources/ingress/view.ts";
import { tlsOn } from "./listeners.ts";
import type { HttpRoute, Manifests } from "./manifests.ts";
import { IN_THE_SPEC } from "./metadata.ts";
import type { Part } from "./parts.ts";
import { blocking, differs, othersOn, type Remark, type Subject } from "./subject.ts";

const LONGEST = { path: 1024, header: 4096 };

function beyondTheCrd({ spec }: HttpRoute): Remark[] {
  const isTooLong = (spec?.rules ?? [])
    .flatMap(({ matches = [] }) => matches)
    .some(
      ({ path, headers = [] }) =>
        (path?.value?.length ?? 0) > LONGEST.path || headers.some(({ value }) => value.length > LONGEST.header),
    );
  const cause = `a route takes ${LONGEST.path} characters in a path, and ${LONGEST.header} in a header's value`;
  return isTooLong ? [blocking("TooLong", cause, "Shorten it, or split the pattern.")] : [];
}

/** On an address of its own, a route meets nothing of what its neighbours set for the host. */
function lostGuards({ view, served }: Subject, { hosts }: Part, { reading, parents }: RouteView): Remark[] {
  const wide = parents.every(({ joins }) => joins) ? [] : served.filter(({ host }) => hosts.includes(host.name));
  const asked: Policy[] = [view.policy, ...wide.map(({ host }) => ({ host: host.policy }))];
  const lost = [...new Set(asked.flatMap((policy) => guardsBeyond(policy, reading.policy)))];
  const remedy =
    "Put it on the Ingress itself, or ask the admin for policies that treat the route as they do the Ingress.";
  return lost.length > 0 ? [blocking("GuardLost", `the route would lack ${describeGuards(lost)}`, remedy)] : [];
}

/** Once the Ingress is gone, the main address no longer has what it set for its whole host. */
function guardsLeftBehind({ view, served }: Subject): Remark[] {
  const guards = guardsBeyond({ host: view.policy.host }, {});
  const [neighbour] = served.flatMap(({ host }) => othersOn(host, view));
  const cause = `${nameOf(neighbour)} would stay on the main address without ${describeGuards(guards)}`;
  return neighbour && guards.length > 0 ? [blocking("GuardLost", cause, "Use a Gateway that joins that address.")] : [];
}

function changedFields({ view }: Subject, { reading }: RouteView, replaced: readonly FieldName[]): Remark[] {
  // Some hold a function, which is made anew for each object.
  const textOf = (policy: Policy, field: FieldName) => JSON.stringify(valueAt(policy, field));
  return FIELD_NAMES.filter((field) => !IN_THE_SPEC.includes(field) && !replaced.includes(field))
    .filter((field) => textOf(view.policy, field) !== textOf(reading.policy, field))
    .map((field) => annotationFor(view, field) ?? annotationFor(reading, field) ?? field)
    .map((key) =>
      differs("AnnotationDiffers", `${key} has another effect on the route`, "Compare with hawser explain."),
    );
}

function listenerRemarks(subject: Subject, name: string, placements: readonly Placement[]): Remark[] {
  const { isListed, secrets } = tlsOn(subject, name);
  const [plain, secure] = ["http", "https"].map((mode) =>
    placements.find((one) => one.name === name && one.listener.mode === mode),
  );
  const [host, add] = [describeHost(name), "Add one to the Gateway."];
  if (!secure && (isListed || !plain)) return [blocking("NoListener", `no HTTPS listener takes ${host}`, add)];
  if (!secure || !plain) return [differs("NoListener", `no ${plain ? "HTTPS" : "HTTP"} listener takes ${host}`, add)];
  const { certificateRefs, certificateOption, owner } = secure.listener;
  const theirs = certificateRefs.map((one) => keyOf({ namespace: owner.namespace, ...one }));
  if (isDeepStrictEqual(theirs, secrets.map(keyOf)) && isListed === (certificateOption !== "none")) return [];
  const change = isListed ? "gets the certificate" : "counts as having TLS, and may redirect to it, by";
  return [differs("ListenerTls", `${host} ${change} of listener ${secure.listener.name}`, "See that it fits.")];
}

function routeRemarks(subject: Subject, { route, part }: Manifests["routes"][number], replaced: FieldName[]): Remark[] {
  const { cluster } = subject;
  const view = cluster.gateways.view(route);
  const fault = view?.parents.find((parent) => parent.fault)?.fault;
  if (!view || fault)
    return [blocking("NotAttached", fault?.cause ?? "the Gateway is not hawser's", fault?.remedy ?? "Choose another.")];
  if (view.reading.profile !== subject.view.profile)
    return [
      blocking("OtherProfile", "the Gateway's class has another profile", "Use a Gateway of the Ingress's class."),
    ];
  const moves = differs("OwnAddress", "its clients must move to the Gateway's own address", "Change DNS first.");
  return [
    ...beyondTheCrd(route),
    ...lostGuards(subject, part, view),
    ...changedFields(subject, view, [...replaced, ...part.spared]),
    ...part.hosts.flatMap((name) => listenerRemarks(subject, name, view.placements)),
    ...(view.parents.every(({ joins }) => joins) ? [] : [moves, ...guardsLeftBehind(subject)]),
  ];
}

/** The groundwork must be in the cluster. */
export function verify(subject: Subject, { groundwork, routes }: Manifests, replaced: FieldName[]): Remark[] {
  const refusals = [...groundwork, ...routes.map(({ route }) => route)].flatMap((object) =>
    judge(subject.cluster, object)
      .filter(isError)
      .map(({ code, message }) => blocking(code, `${describeObject(refOf(object))} would be refused: ${message}`, "")),
  );
  return refusals.length > 0 ? refusals : routes.flatMap((one) => routeRemarks(subject, one, replaced));
}
