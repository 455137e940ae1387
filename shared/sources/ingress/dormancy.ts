// Turns on places that a namespace still names but is not served on, as when its class is missing for a moment.
// Such a turn refuses nobody. It ends when a later one is served there, so a return takes nothing from anyone.

import { DECLARATIONS } from "../../annotations/catalog.ts";
import { wildcardAbove } from "../../base/addresses.ts";
import { isError } from "../../base/findings.ts";
import type { Table } from "../../base/incremental/graph.ts";
import { append } from "../../base/multimap.ts";
import type { Ingress } from "../../base/objects.ts";
import { ANY_HOST, type PathMatch } from "../../routing/model.ts";
import { DEFAULT_SETTINGS } from "../../settings/schema.ts";
import { viewOrClose } from "./admin-policies.ts";
import { type Claim, claimsOf } from "./claims.ts";
import { CATCH_ALL_PLACE, certificatePlace, type Holding, pathPlace } from "./holdings.ts";
import { isServing } from "./names.ts";
import { pathsOn } from "./paths.ts";
import { rivalPrefixesOf } from "./regex-precedence.ts";
import type { Route } from "./routes.ts";
import { isInvited } from "./sharing.ts";
import type { IngressSource } from "./source.ts";
import type { IngressPath, IngressView } from "./view.ts";

/** What is kept of a claim. Other controllers' Ingresses can be many. */
interface Mention {
  namespace: string;
  kind: Claim["kind"];
  paths: Pick<IngressPath, "path" | "type">[];
  hasDefaultBackend: boolean;
}

/** Who is served on a place, and the place on which they have their own turn. */
type Occupant = readonly [place: string, ingress: IngressView];

function mentionOf(name: string, { kind, ingress }: Claim): Mention {
  return {
    namespace: ingress.ref.namespace,
    kind,
    paths: kind === "rule" ? pathsOn(name, ingress).map(({ path, type }) => ({ path, type })) : [],
    hasDefaultBackend: Boolean(ingress.defaultBackend ?? ingress.policy.unmatchedPathsService),
  };
}

const NAMING_FIELDS = new Set(["aliases", "host.wwwRedirect", "unmatchedPathsService"]);
const DEFAULTS = { settings: DEFAULT_SETTINGS, configMap: {} };

/** What the Ingress names, whatever its class and the settings. */
function writtenMentionsOf(ingress: Ingress): [string, Mention][] {
  const naming = Object.entries(ingress.metadata.annotations ?? {}).filter(([annotation]) =>
    DECLARATIONS.get(annotation)?.key.sets?.some((field) => NAMING_FIELDS.has(field)),
  );
  const bare = { ...ingress, metadata: { ...ingress.metadata, annotations: Object.fromEntries(naming) } };
  const view = viewOrClose(bare, DEFAULT_SETTINGS.profiles["ingress-nginx"], DEFAULTS);
  return claimsOf(view).map(([name, claim]) => [name, mentionOf(name, claim)]);
}

export class Dormancy {
  /** By name, of the Ingresses whose claims may lack something: by their class, their namespace or a policy. */
  readonly #written: Table<Mention[]>;

  constructor(readonly source: IngressSource) {
    const { graph } = source.cluster;
    const byIngress = graph.derive(source.stored, (ingress, key) => {
      const view = source.views.get(key);
      return !view || view.findings.some(isError) ? writtenMentionsOf(ingress) : undefined;
    });
    this.#written = graph.group([byIngress], (mentions) => mentions);
  }

  /** Tells of each name whose mentions change. */
  subscribe(listener: (name: string) => void): void {
    this.#written.subscribe(listener);
    this.source.claims.subscribe(listener);
  }

  /** The turns to keep on a name besides those of its `holdings`. */
  turnsOn(name: string, holdings: readonly Holding[]): { mark: string; namespace: string }[] {
    const { seniority, claims } = this.source;
    const mentions = [
      ...(claims.untracked.get(name) ?? []).map((claim) => mentionOf(name, claim)),
      ...(this.#written.untracked.get(name) ?? []),
    ];
    const seen = new Set(holdings.map(({ place, ingress }) => `${ingress.ref.namespace} ${place}`));
    const kept: { mark: string; namespace: string }[] = [];
    for (const [namespace, place, occupants] of this.#placesOf(name, mentions)) {
      if (seen.has(`${namespace} ${place}`)) continue;
      seen.add(`${namespace} ${place}`);
      const mark = seniority.markOf(place, namespace);
      const isLater = ([own, ingress]: Occupant): boolean =>
        ingress.ref.namespace !== namespace && seniority.turnOf(own, ingress) > seniority.turnOfMark(mark);
      if (seniority.has(mark) && !occupants().some(isLater)) kept.push({ mark, namespace });
    }
    return kept;
  }

  /** The wildcard that could take this new holding away, if another namespace came back with an earlier turn on it. */
  threatTo({ name, place, ingress }: Holding): string | undefined {
    const { hosts, settings } = this.source;
    const host = hosts.untracked.get(name);
    if (place !== name || host?.owners[0]?.key !== ingress.key || isInvited(settings, name, ingress)) return undefined;
    const wildcard = wildcardAbove(name);
    const wouldYield = host.role !== "rule" || settings.security.exclusiveWildcards;
    return wouldYield && !isServing(hosts.untracked.get(wildcard ?? "")) ? wildcard : undefined;
  }

  *#placesOf(name: string, mentions: Mention[]): Iterable<[namespace: string, place: string, () => Occupant[]]> {
    const hosts = this.source.hosts.untracked;
    const host = hosts.get(name);
    const serving = [host, hosts.get(wildcardAbove(name) ?? "")].find(isServing);
    const first = (place: string, [ingress]: IngressView[] = []): Occupant[] => (ingress ? [[place, ingress]] : []);
    const certificate = certificatePlace(name);
    const onCertificate = () => (host?.role === "certificate" ? first(certificate, host.owners) : []);
    const onName = () => (serving ? first(serving.name, serving.owners) : []);
    const onCatchAll = () =>
      (host?.routes ?? []).flatMap(({ match, target, ingress }) =>
        match === "unmatched" && target ? first(CATCH_ALL_PLACE, [ingress]) : [],
      );
    const onPath = occupantsByPath(name, host?.routes ?? []);
    // Paths count only where namespaces meet.
    const isContested = mentions.some(({ namespace }) => namespace !== mentions[0]?.namespace);
    for (const { namespace, kind, paths, hasDefaultBackend } of mentions) {
      if (kind === "certificate") yield [namespace, certificate, onCertificate];
      else if (kind !== "challenge") yield [namespace, name, onName];
      if (!isContested) continue;
      if (name === ANY_HOST && hasDefaultBackend) yield [namespace, CATCH_ALL_PLACE, onCatchAll];
      // Whether a path is a pattern depends on the profile and on its neighbours, which may be gone.
      const matches = paths.flatMap(({ path, type }) => [type, "regex" as const].map((match) => ({ path, match })));
      for (const match of matches) yield [namespace, pathPlace(name, match), () => onPath(match)];
    }
  }
}

/** Finds the routes that a path would compete with, however they are spelt. */
function occupantsByPath(name: string, routes: readonly Route[]): (path: PathMatch) => Occupant[] {
  let byPrefix: Map<string, Occupant[]> | undefined;
  return (path) => {
    if (!byPrefix) {
      byPrefix = new Map();
      for (const route of routes.filter(({ match }) => match !== "unmatched")) {
        for (const prefix of rivalPrefixesOf(route)) append(byPrefix, prefix, [pathPlace(name, route), route.ingress]);
      }
    }
    return rivalPrefixesOf(path).flatMap((prefix) => byPrefix?.get(prefix) ?? []);
  };
}
