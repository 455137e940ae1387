import type { Cluster } from "../../shared/app/cluster.ts";
import { quote } from "../../shared/base/findings.ts";
import { keyOf } from "../../shared/base/objects.ts";
import { servicePortOf } from "../../shared/routing/backends/endpoints.ts";
import type { Upstream } from "../../shared/routing/policy/backends.ts";
import type { Host } from "../../shared/sources/ingress/hosts.ts";
import { describeHost } from "../../shared/sources/ingress/paths.ts";
import { byAge, type IngressView, type ServiceTarget } from "../../shared/sources/ingress/view.ts";
import { fingerprint } from "./entries.ts";
import type { Note } from "./report.ts";

type Told = [ingress: string, Note];

/** What ingress-nginx keeps for each Service port, where hawser keeps it for each Ingress. */
const SHARED_BY_PORT = {
  hashing: "upstream-hash-by",
  balance: "load-balance",
  viaClusterIp: "service-upstream",
} satisfies Partial<Record<keyof Upstream, string>>;

function regexNotes({ name, owners, routes }: Host): Told[] {
  const users = owners.filter(({ policy }) => policy.regexPaths);
  const [first] = users;
  if (!first) return [];
  const userIn = new Map(users.toReversed().map((user) => [user.ref.namespace, user]));
  return routes.flatMap(({ ingress, path, match }): Told[] => {
    // As a prefix or as a pattern, the root takes everything.
    if (match === "unmatched" || (path === "/" && match === "prefix")) return [];
    const source = ingress.policy.regexPaths ? ingress : (userIn.get(ingress.ref.namespace) ?? first);
    const subject = `The path ${quote(path)} on ${describeHost(name)}`;
    const cause = `use-regex or rewrite-target in ${source === ingress ? "this Ingress" : `Ingress ${source.key}`}`;
    if (match !== "regex") {
      const message = `${subject} is a case-insensitive regex under ingress-nginx, because of ${cause}. hawser matches it letter by letter, as ${match === "exact" ? "an exact path" : "a prefix of whole segments"}.`;
      return [[ingress.key, { verdict: "differs", code: "RegexSpread", message }]];
    }
    const message = `${subject} is a case-insensitive regex, as it is today, because of ${cause}. Keep both in one class, or it becomes a plain path.`;
    return source === ingress ? [] : [[ingress.key, { verdict: "unchanged", code: "RegexSpread", message }]];
  });
}

function portOf(cluster: Cluster, target: ServiceTarget): string {
  const service = cluster.objects.Service.get(keyOf(target));
  return `${keyOf(target)}:${(service && servicePortOf(service, target.port)?.port) ?? target.port}`;
}

/** `sharers` is oldest first. */
function balancingNotes(port: string, sharers: readonly IngressView[]): Told[] {
  const [oldest] = sharers;
  return Object.entries(SHARED_BY_PORT).flatMap(([field, about]) => {
    const asked = ({ policy }: IngressView): string =>
      fingerprint(policy[field as keyof typeof SHARED_BY_PORT] || null);
    const message = `Under ingress-nginx, the oldest Ingress on Service port ${port}, ${oldest?.key}, decides ${about} for all. Under hawser each has its own. Set it alike to keep today's behaviour.`;
    return sharers
      .filter((sharer) => oldest && asked(sharer) !== asked(oldest))
      .map(({ key }): Told => [key, { verdict: "differs", code: "SharedBackend", message }]);
  });
}

/** ingress-nginx heeds the cookie on every route to the port, and a browser sends it within the host. */
function affinityNotes(port: string, sharers: readonly IngressView[]): Told[] {
  const sticky = sharers.filter(({ policy }) => policy.affinity);
  const stickyOn = new Map(sticky.flatMap(({ key, hosts }) => hosts.map((host) => [host, key])));
  return sharers.flatMap(({ key, hosts, policy }): Told[] => {
    const source = hosts.map((host) => stickyOn.get(host)).find(Boolean);
    const message = `Under ingress-nginx, the affinity cookie of Ingress ${source} also picks the pod here, as both use Service port ${port}. Copy its affinity annotations to keep that.`;
    return source && !policy.affinity ? [[key, { verdict: "differs", code: "SharedBackend", message }]] : [];
  });
}

/** What ingress-nginx lets one Ingress do to others, by the key of the Ingress that it is done to. */
export function neighbourNotes(cluster: Cluster, views: readonly IngressView[]): Map<string, Note[]> {
  const ports = new Map<string, Set<IngressView>>();
  for (const view of views.filter(({ policy }) => !policy.canary).sort(byAge)) {
    for (const target of view.paths.flatMap((path) => path.target ?? [])) {
      const port = portOf(cluster, target);
      ports.set(port, (ports.get(port) ?? new Set()).add(view));
    }
  }
  const hosts = [...new Set(views.flatMap((view) => view.hosts))].flatMap((name) => cluster.hosts.get(name) ?? []);
  const told = [
    ...hosts.filter(({ role }) => role === "rule").flatMap(regexNotes),
    ...[...ports].flatMap(([port, all]) => [...balancingNotes(port, [...all]), ...affinityNotes(port, [...all])]),
  ];
  const notes = new Map(views.map(({ key }): [string, Note[]] => [key, []]));
  for (const [key, note] of told) notes.get(key)?.push(note);
  return notes;
}
