// Where routes answer otherwise than their Ingress, whichever filters they have.
import { isDeepStrictEqual } from "node:util";
import { keyOf } from "../../../shared/base/objects.ts";
import { servicePortOf } from "../../../shared/routing/backends/endpoints.ts";
import { portProtocol } from "../../../shared/routing/backends/port-protocol.ts";
import { ANY_HOST } from "../../../shared/routing/model.ts";
import { describeHost } from "../../../shared/sources/ingress/paths.ts";
import type { Route } from "../../../shared/sources/ingress/routes.ts";
import { nameOf } from "../../../shared/sources/ingress/view.ts";
import { canaryRemarks } from "./canaries.ts";
import { readsValue, redirectsBarePath } from "./matches.ts";
import type { Part } from "./parts.ts";
import { needsRule, portOf } from "./rules.ts";
import { blocking, differs, othersOn, type Remark, type Served, type Subject, takesAllPaths } from "./subject.ts";

type Test<A extends unknown[]> = (subject: Subject, ...more: A) => Remark | false | undefined | "";

const OF_NAMES: Test<[Served, mayRedirect: boolean]>[] = [
  (_, { host: { name, role } }) =>
    name.startsWith("*.") &&
    role === "rule" &&
    differs("DeepWildcard", `${name} also takes names with more labels`, "List the names if that is too wide."),

  ({ view }, { host, redirectsTo }, mayRedirect) => {
    if (!redirectsTo) return undefined;
    const subject = `the redirect from ${host.name}`;
    if (!mayRedirect) return blocking("WwwRedirect", `${subject} needs a filter`, "Ask the admin to allow redirects.");
    const slash = host.policy.wwwRedirect?.keepTrailingSlash ? "" : ", keeps a final slash";
    const whose = othersOn(host, view).length > 0 ? ", has this Ingress's annotations on every path" : "";
    return differs(
      "WwwRedirect",
      `${subject} is a filter: it names no port${slash}${whose}`,
      "If clients use another port, add it to the filter.",
    );
  },

  ({ view }, { host, routes }) => {
    const heir = othersOn(host, view).find(({ policy }) => !isDeepStrictEqual(policy, view.policy));
    const cause = `the paths of ${describeHost(host.name)} that no rule matches get the annotations of ${nameOf(heir)}, once that is the older`;
    const isLent = routes.some((route) => !needsRule(host, route));
    return heir && isLent && differs("UnmatchedPaths", cause, "Give the host a rule for /.");
  },

  (_, { host, routes, redirectsTo }) => {
    const isKept =
      host.profile.unmatchedPaths === "oldest-ingress" || Object.keys(host.policy).join() !== "wwwRedirect";
    const cause = `the paths of ${host.name} that no rule matches are no longer under its annotations`;
    const isLent = !redirectsTo && routes.some((route) => !needsRule(host, route));
    return isLent && !isKept && differs("UnmatchedPaths", cause, "Give the host a rule for /.");
  },

  ({ view }, { host }) => {
    const heir = othersOn(host, view).find(({ profile }) => profile !== host.profile);
    const cause = `the profile of ${nameOf(heir)} governs ${describeHost(host.name)}, once that is the oldest`;
    return heir && view.profile === host.profile && differs("HostProfile", cause, "Give both the same class.");
  },

  ({ cluster, view }, { host, routes }) => {
    if (host.name !== ANY_HOST || !routes.some(({ match, target }) => match === "unmatched" && target))
      return undefined;
    const relying = cluster.ingresses.hosts.entries().find(([name, { owners, routes }]) => {
      const isWhole = routes.some((route) => route.match === "unmatched" || takesAllPaths(route));
      return name !== ANY_HOST && owners[0]?.ref.namespace === view.ref.namespace && !isWhole;
    });
    const cause = `it no longer gets the unmatched paths of other hosts in its namespace, such as ${relying?.[0]}`;
    return relying && differs("DefaultBackend", cause, "Give each of them a rule for /.");
  },
];

const OF_PATHS: Test<[Route, Served, mayRedirect: boolean]>[] = [
  (_, route, { host }, mayRedirect) => {
    const subject = `the redirect from ${route.path.slice(0, -1)} to ${route.path}`;
    if (!redirectsBarePath(host, route)) return undefined;
    return mayRedirect
      ? differs(
          "SlashRedirect",
          `${subject} names no port, and follows the body limit, CORS and snippets`,
          "If clients use another port, add it to the filter.",
        )
      : differs("SlashRedirect", `${subject} is left out, as a policy refuses the filter`, "Let the pod redirect.");
  },

  ({ view: { policy, profile } }, { path, target }) => {
    const listed = policy.websocketPaths ?? (profile.websockets === "listed" ? [] : undefined);
    const cause = "a route takes WebSockets on every path";
    return target && listed && !listed.includes(path) && differs("WebSockets", cause, "Let the pod refuse them.");
  },

  ({ cluster, view: { policy, profile } }, { target }) => {
    if (!target || policy.protocol) return undefined;
    const [before, after] = [profile.appProtocol, true].map((reads) => portProtocol(cluster, target, reads) ?? "http");
    const cause = `a route follows the appProtocol of Service ${keyOf(target)}, and speaks ${after} to it`;
    return before !== after && differs("AppProtocol", cause, "Set backend-protocol: HTTP to keep it as it is.");
  },

  ({ view: { policy } }, { target }) =>
    target !== undefined &&
    target === policy.unmatchedPathsService &&
    differs(
      "DefaultBackend",
      `Service ${keyOf(target)} gets the unmatched paths with the annotations of the other backends`,
      "If it does not speak as they do, give it a route of its own.",
    ),

  ({ view }, { canary }, { host }) => {
    const sharer = host.routes.find((one) => canary && one.canary?.ingress === canary.ingress && one.ingress !== view);
    const cause = `it shares its canary with ${nameOf(sharer?.ingress)}, which may lose that when this Ingress goes`;
    return sharer && differs("SharedCanary", cause, "Apply the routes of both, and delete both at once.");
  },

  ({ cluster, isLive }, { target }) => {
    const service = target && cluster.objects.Service.get(keyOf(target));
    if (!target || (service ? servicePortOf(service, target.port) : !isLive)) return undefined;
    const cause = `Service ${keyOf(target)} has no port ${target.port}, for which a route answers 500 and not 503`;
    return differs("ServiceNotFound", cause, "Create it, or remove the path.");
  },

  (subject, { target }) =>
    target &&
    target.port !== portOf(subject, target) &&
    (readsValue(subject.view.policy, "servicePort") || readsValue(subject.view.policy, "upstreamName")) &&
    differs("Variable", `a variable has the number of port ${target.port}, and not its name`, "Write the name out."),
];

function variableRemarks({ view: { policy }, served }: Subject, parts: readonly Part[]): Remark[] {
  const causes = [
    parts.length > 1 && readsValue(policy, "ingressName") && "$ingress_name is the name of each route",
    served.some(({ host }) => host.role !== "rule") &&
      readsValue(policy, "routeHost") &&
      "$server_name is the other name, on requests for that",
  ];
  const limits = "each of its routes counts requests on its own";
  return [
    ...causes.flatMap((cause) => (cause ? differs("Variable", cause, "Write the value out.") : [])),
    ...(parts.length > 1 && policy.clientLimits ? [differs("SplitLimit", limits, "Lower the limits.")] : []),
  ];
}

export function differencesOf(subject: Subject, parts: readonly Part[], mayRedirect: boolean): Remark[] {
  const onNames = subject.served.flatMap((served) => [
    ...OF_NAMES.map((test) => test(subject, served, mayRedirect)),
    ...(served.redirectsTo ? [] : served.routes).flatMap((route) => [
      ...OF_PATHS.map((test) => test(subject, route, served, mayRedirect)),
      ...canaryRemarks(route),
    ]),
  ]);
  return [...onNames.flatMap((one) => one || []), ...variableRemarks(subject, parts)];
}
