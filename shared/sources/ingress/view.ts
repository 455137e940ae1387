import { translate } from "../../annotations/translate.ts";
import { isHostPattern } from "../../base/addresses.ts";
import { byText } from "../../base/digest.ts";
import { describeObject, type Finding, type FindingDetails, finding } from "../../base/findings.ts";
import {
  type Ingress,
  type IngressBackend,
  keyOf,
  NOT_CREATED_YET,
  type ObjectRef,
  refOf,
} from "../../base/objects.ts";
import { InvalidValue } from "../../base/parser.ts";
import { withBytes } from "../../base/paths.ts";
import { checkPcre } from "../../base/pcre.ts";
import type { GuestPath } from "../../routing/guests.ts";
import { ANY_HOST, type PathMatch, type Rule, type ServiceTarget } from "../../routing/model.ts";
import type { Policy } from "../../routing/policy.ts";
import type { TracedPolicy } from "../../routing/setters.ts";
import type { Profile } from "../../settings/profiles.ts";
import type { Configuration } from "../../settings/schema.ts";

const LONGEST_PATH = 2000;

export interface IngressPath {
  host: string;
  path: string;
  type: "exact" | "prefix";
  /** How the profile reads an ImplementationSpecific path, where that is not as a Prefix. */
  reading?: PathMatch["reading"];
  /** Left out for a backend that is not a Service. */
  target?: ServiceTarget;
  field: readonly (string | number)[];
  /** Another source has compiled it. */
  guest?: GuestPath;
}

/** An Ingress as hawser serves it: checked, with its annotations turned into policy. Or a guest: see guests.ts. */
export interface IngressView extends TracedPolicy {
  key: string;
  ref: ObjectRef;
  created: string;
  annotations: Readonly<Record<string, string>>;
  profile: Profile;
  /** The hosts of its rules, in their order; ANY_HOST alone for an Ingress without rules. */
  hosts: string[];
  paths: IngressPath[];
  /** The paths of an ACME solver, which are not among `paths`. */
  challenges?: IngressPath[];
  /** The admin's rules on hosts that a solver breaks. They count only where its namespace does not serve the host. */
  challengeDoubts?: Finding[];
  defaultBackend?: ServiceTarget;
  /** For the routes to the Services that have annotations for them, by the Service's key. */
  byService?: Record<string, TracedPolicy>;
  /** A guest's, by host. */
  otherwise?: ReadonlyMap<string, Rule | undefined>;
  /** A Secret is in the Ingress's namespace, unless one is given. */
  tls: { hosts: string[]; secretName?: string; secretNamespace?: string }[];
  findings: Finding[];
}

/** The Ingress as it is for its routes to one Service. */
export function viewFor(view: IngressView, target: ServiceTarget | undefined): IngressView {
  const own = target && view.byService?.[keyOf(target)];
  return own ? { ...view, ...own } : view;
}

export function isGuest({ ref }: IngressView): boolean {
  return ref.kind !== "Ingress";
}

/** A route may have the name of the Ingress that it replaces. */
export function viewKeyOf(ref: ObjectRef): string {
  return ref.kind === "Ingress" ? keyOf(ref) : describeObject(ref);
}

export function nameOf(view: IngressView | undefined): string {
  return view ? describeObject(view.ref) : "no Ingress";
}

/** Oldest first. Equal ages go to the greater name under ingress-nginx's conventions, as they do there. */
export function byAge(a: IngressView, b: IngressView): number {
  const rank = ({ profile }: IngressView): number => (profile.conventions === "ingress-nginx" ? 1 : 0);
  return byText(a.created, b.created) || rank(a) - rank(b) || byText(a.key, b.key) * (rank(a) ? -1 : 1);
}

function pathFault(path: string, isRegex: boolean): Pick<FindingDetails, "cause" | "remedy"> | undefined {
  if (/\p{Cc}/u.test(path)) return { cause: "holds a control character", remedy: "Remove it." };
  if (Buffer.byteLength(path) > LONGEST_PATH) return { cause: `is longer than ${LONGEST_PATH} bytes` };
  if (!path.startsWith("/")) return { cause: "does not start with /", remedy: "Add the slash." };
  try {
    if (isRegex) checkPcre(path);
    return undefined;
  } catch (error) {
    if (!(error instanceof InvalidValue)) throw error;
    return { cause: `is not a valid regular expression: ${error.message}`, remedy: error.remedy };
  }
}

function readingOf(path: string, { implementationSpecific: meaning }: Profile, policy: Policy): PathMatch["reading"] {
  if (meaning === "prefix" || path === "/") return undefined;
  // These are the characters by which Contour tells a pattern.
  const isPattern = meaning === "string-prefix-or-regex" && /[\^+*[\]%]/.test(path) && !policy.regexPaths;
  return isPattern ? "whole-regex" : "string-prefix";
}

export function viewIngress(ingress: Ingress, profile: Profile, configuration: Configuration): IngressView {
  const ref = refOf(ingress);
  const { policy, setBy, findings } = translate(ingress, configuration, profile);
  const { rules = [], tls = [], defaultBackend } = ingress.spec ?? {};

  const skipsOtherBackends = profile.conventions === "ingress-nginx";
  const targetOf = (backend: IngressBackend | undefined, field: IngressPath["field"]): ServiceTarget | undefined => {
    const { name, port } = backend?.service ?? {};
    if (name) return { namespace: ref.namespace, name, port: port?.name || port?.number };
    const outcome = skipsOtherBackends ? "it is passed over" : "its requests get 503";
    const details = { field, cause: `is not a Service, so ${outcome}`, remedy: "Name a Service." };
    findings.push(finding("warning", "UnsupportedBackend", ref, details));
    return undefined;
  };
  const isValidHost = (host: string, field: IngressPath["field"]): boolean => {
    if (isHostPattern(host)) return true;
    const details = { field, value: host, cause: "is not a host name", remedy: "Use a lower-case DNS name." };
    findings.push(finding("error", "InvalidHost", ref, details));
    return false;
  };

  const hosts = new Set(rules.length === 0 && defaultBackend ? [ANY_HOST] : []);
  const paths: IngressPath[] = [];
  rules.forEach((rule, ruleIndex) => {
    if (rule.host && !isValidHost(rule.host, ["spec", "rules", ruleIndex, "host"])) return;
    const host = rule.host || ANY_HOST;
    hosts.add(host);
    rule.http?.paths?.forEach((entry, pathIndex) => {
      const place = ["spec", "rules", ruleIndex, "http", "paths", pathIndex];
      const isTyped = entry.pathType === "Exact" || entry.pathType === "Prefix";
      const written = profile.followsHaproxytech && !isTyped ? entry.path?.replace(/\/$/, "") : entry.path;
      const [path, field] = [written || "/", place.concat("path")];
      const reading = isTyped ? undefined : readingOf(path, profile, policy);
      const isWhole = reading === "whole-regex";
      const fault =
        pathFault(path, policy.regexPaths === true || isWhole) ??
        (isWhole ? pathFault(withBytes(path), true) : undefined);
      const type = entry.pathType === "Exact" ? "exact" : "prefix";
      if (fault) findings.push(finding("error", "InvalidPath", ref, { field, value: path, ...fault }));
      const target = fault ? undefined : targetOf(entry.backend, [...place, "backend"]);
      if (!fault && (target || !skipsOtherBackends)) paths.push({ host, path, type, reading, field, target });
    });
  });

  return {
    key: keyOf(ref),
    ref,
    created: ingress.metadata.creationTimestamp ?? NOT_CREATED_YET,
    annotations: ingress.metadata.annotations ?? {},
    profile,
    policy,
    setBy,
    hosts: [...hosts],
    paths: paths.slice(),
    defaultBackend: defaultBackend && targetOf(defaultBackend, ["spec", "defaultBackend"]),
    tls: tls.map(({ hosts: names = [], secretName }, index) => ({
      hosts: names.filter((host, position) => isValidHost(host, ["spec", "tls", index, "hosts", position])),
      secretName: secretName || undefined,
    })),
    findings,
  };
}
