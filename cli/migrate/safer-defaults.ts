import { redirectsForCredentials } from "../../shared/haproxy/features/routing/https-redirect.ts";
import { quote } from "../../shared/model/findings.ts";
import { describeGuards } from "../../shared/model/guards.ts";
import type { Ingress } from "../../shared/model/objects.ts";
import type { Cluster } from "../../shared/resolve/cluster.ts";
import { tlsEntryFor } from "../../shared/resolve/hosts.ts";
import { ANY_HOST, type IngressView } from "../../shared/resolve/ingress.ts";
import { areNeighbours } from "../../shared/resolve/sharing.ts";
import { DEFAULT_SETTINGS, type Settings } from "../../shared/settings/schema.ts";
import type { ClassPlan, Note } from "./report.ts";

/* Where hawser's defaults are safer than what an Ingress gets today, and no finding says so. */

export interface Subject {
  cluster: Cluster;
  ingress: Ingress;
  view: IngressView;
  plan: ClassPlan;
  /** Its IngressClass names hawser, so an earlier release may serve it today. */
  isHawsers: boolean;
}

type Reading = Settings["profiles"]["standard"]["implementationSpecific"];

const READINGS: Record<Reading, string> = {
  prefix: "a Prefix of whole segments",
  "string-prefix": "a string prefix",
  "string-prefix-or-regex": "a string prefix or a regular expression",
};

function pathMatch({ ingress, view, plan, isHawsers }: Subject): Note[] {
  const paths = ingress.spec?.rules?.flatMap(({ http }) => http?.paths ?? []) ?? [];
  const loose = paths.find(({ path, pathType }) => pathType === "ImplementationSpecific" && (path || "/") !== "/");
  const before = DEFAULT_SETTINGS.profiles[(!isHawsers && plan.from) || "standard"].implementationSpecific;
  const after = view.profile.implementationSpecific;
  if (!loose || before === after || view.policy.regexPaths) return [];
  const message = `An ImplementationSpecific path such as ${quote(loose.path ?? "")} changes from ${READINGS[before]} to ${READINGS[after]}. The setting is profiles.${plan.profile}.implementationSpecific.`;
  return [{ verdict: "differs", code: "PathMatchChanges", message }];
}

function credentials({ cluster, view: { policy, hosts } }: Subject): string | undefined {
  const { always, withTls } = policy.httpsRedirect ?? {};
  if (always || withTls || !redirectsForCredentials(policy)) return undefined;
  const host = hosts.find((name) => cluster.hosts.get(name)?.owners.some((owner) => tlsEntryFor(name, owner)));
  return (
    host &&
    `Plain HTTP requests for ${host} are redirected to HTTPS before they are authenticated. Set ssl-redirect to "false" to keep plain HTTP.`
  );
}

/** Neither original sends a known host's unmatched paths to another Ingress's default backend. */
function catchAll({ cluster, view, plan, isHawsers }: Subject): string | undefined {
  if (!view.defaultBackend || !view.hosts.includes(ANY_HOST) || (plan.from && !isHawsers)) return undefined;
  const [name] =
    cluster.hosts.entries().find(([name, { owners, routes }]) => {
      const isCovered = routes.some(({ path, match }) => path === "/" && match !== "exact");
      return name !== ANY_HOST && !isCovered && owners[0] && !areNeighbours(owners[0], view);
    }) ?? [];
  return (
    name &&
    `Its default backend does not get the unmatched paths of other namespaces' hosts, such as ${name}. The setting nginx.defaultBackendService names one for all.`
  );
}

function canaryGuards({ cluster, view }: Subject): string | undefined {
  const routes = view.policy.canary ? view.hosts.flatMap((name) => cluster.hosts.get(name)?.routes ?? []) : [];
  const guards = routes.find(({ canary }) => canary?.ingress.key === view.key && canary.guards)?.canary?.guards;
  return (
    guards && `This canary has ${describeGuards(guards)} of its own, which hawser enforces beside its main Ingress's.`
  );
}

export function saferDefaultNotes(subject: Subject): Note[] {
  const messages = [credentials(subject), catchAll(subject), canaryGuards(subject)].flatMap((message) => message ?? []);
  return [
    ...pathMatch(subject),
    ...messages.map((message): Note => ({ verdict: "differs", code: "SaferDefault", message })),
  ];
}

/** What holds for every route, and shows in no manifest. */
export const FOR_ALL_ROUTES =
  "On every route, pods get dot segments resolved (/a/../b as /b), and no header in which a client states its own address or certificate.";
