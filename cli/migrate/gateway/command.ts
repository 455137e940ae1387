// `migrate --to gateway`.
import { isGatewayKind, KINDS } from "../../../shared/api/kinds.ts";
import { byText } from "../../../shared/base/digest.ts";
import { describeObject, isError, sentence } from "../../../shared/base/findings.ts";
import { matchesAny } from "../../../shared/base/globs.ts";
import { type Ingress, keyOf, refOf, splitKey } from "../../../shared/base/objects.ts";
import { printYaml } from "../../../shared/base/yaml/scalars.ts";
import { counted, visible } from "../../visible.ts";
import { type Plan, planMove, settingsOf } from "../plan.ts";
import { buildRelease, type Release } from "../releases.ts";
import { type MoveOptions, readSource, type Source } from "../source.ts";
import { originOf } from "./metadata.ts";
import { isBlocked, moveAll, type Outcome, type Wishes } from "./move.ts";
import { blocking } from "./subject.ts";

export interface GatewayOptions extends MoveOptions {
  gateway?: string;
  exact?: boolean;
  failOnDifference?: boolean;
}

export interface GatewayMove {
  /** By the key of each Ingress. */
  outcomes: Outcome[];
  notices: string[];
  /** What could not be read, and may have been an Ingress. */
  faults: string[];
}

/** Where the settings are not known, each namespace counts as granted, as it does for `check`. */
function turnGatewaysOn({ cluster, own, name }: Release, options: GatewayOptions): string[] {
  const configuration = cluster.configuration.get();
  const { gateways } = configuration.settings;
  const isKnown = own !== undefined || options.settings !== undefined;
  const assumed = { ...gateways, enabled: true, ...(!isKnown && { namespaces: ["*"], joiningNamespaces: ["*"] }) };
  // The plan has only the classes that Ingresses name, and a Gateway may have another.
  const classes = { ...settingsOf(own, options).classes, ...configuration.settings.classes };
  cluster.configuration.set({ ...configuration, settings: { ...configuration.settings, classes, gateways: assumed } });
  cluster.graph.settle();
  if (isKnown) return gateways.enabled ? [] : [`The release ${name} needs the setting gateways.enabled first.`];
  return ["The admin's policies and gateways.joiningNamespaces are not known. Give --settings to follow them."];
}

/** An object is known by its kind and key, and belongs to the Ingress that it was written for. */
function namesIn({ objects }: Source): Map<string, string | undefined> {
  const reserved = objects.flatMap(({ kind, metadata }): [string, string][] =>
    kind === "Ingress" ? ["Gateway", "HTTPRoute"].map((one) => [`${one} ${keyOf(metadata)}`, keyOf(metadata)]) : [],
  );
  return new Map([...reserved, ...objects.map((one) => [describeObject(refOf(one)), originOf(one)] as const)]);
}

/** One that could be read only in part may have lost a guard. */
function wantedIn({ objects, faults, options: { namespace, exclude = [] } }: Source, { classes }: Plan): Ingress[] {
  const unread = new Set(faults.filter(isError).map(({ object }) => describeObject(object)));
  return objects
    .filter((one) => one.kind === "Ingress")
    .filter((one) => (!namespace || one.metadata.namespace === namespace) && !unread.has(describeObject(refOf(one))))
    .filter((one) => !matchesAny(exclude, keyOf(one.metadata), classes.nameOf(one)))
    .sort((a, b) => byText(keyOf(a.metadata), keyOf(b.metadata)));
}

function missingClasses(outcomes: readonly Outcome[], names: ReadonlyMap<string, unknown>): string[] {
  return outcomes
    .flatMap(({ manifests }) => manifests)
    .flatMap((one) => (one.kind === "Gateway" && one.spec?.gatewayClassName) || [])
    .filter((name) => !names.has(`GatewayClass ${name}`))
    .map((name) => `GatewayClass ${name} does not exist yet. The chart creates it once Gateways are enabled.`);
}

export function moveToGateways(source: Source, options: GatewayOptions): GatewayMove {
  const { gateway, exact } = options;
  const [plan, names] = [planMove(source), namesIn(source)];
  if (gateway && !names.has(`Gateway ${gateway}`))
    throw new Error(`Gateway ${gateway} was not found. Its listeners and its class decide, so add it to the inputs.`);
  const wishes: Wishes = {
    exact,
    isLive: source.origin.cluster !== undefined,
    gateway: gateway ? splitKey(gateway) : undefined,
    isTaken: (kind, key, ingress) => names.has(`${kind} ${key}`) && names.get(`${kind} ${key}`) !== ingress,
  };
  const releases = plan.releases.map((one) => [one, buildRelease(source, plan, one)] as const);
  const wanted = wantedIn(source, plan);
  const releaseOf = new Map(
    wanted.map((one) => [one, releases.find(([, { cluster }]) => cluster.isOwnClass(one))?.[1]]),
  );

  const [outcomes, notices] = [[] as Outcome[], [...source.remarks]];
  for (const [, release] of releases.filter(([one]) => plan.selected.includes(one))) {
    const own = wanted.filter((one) => releaseOf.get(one) === release);
    if (own.length > 0) notices.push(...turnGatewaysOn(release, options));
    for (const outcome of moveAll(release.cluster, own, wishes)) {
      for (const one of outcome.manifests) names.set(describeObject(refOf(one)), outcome.key);
      outcomes.push(outcome);
    }
  }
  for (const one of wanted.filter((ingress) => !releaseOf.get(ingress))) {
    const name = plan.classes.nameOf(one);
    const remedy = `Use --exclude ${name}, or --class ${name}=PROFILE.`;
    const remarks = [blocking("NotServed", `hawser does not serve its class, ${name}, in its namespace`, remedy)];
    outcomes.push({ key: keyOf(one.metadata), manifests: [], remarks });
  }
  if (wishes.isLive) notices.push(...missingClasses(outcomes, names));
  return {
    outcomes: outcomes.sort((a, b) => byText(a.key, b.key)),
    notices: [...new Set(notices)],
    faults: source.faults.filter(isError).map(({ file, line, message }) => `${file}:${line}: blocking: ${message}`),
  };
}

function linesOf({ key, remarks }: Outcome): string[] {
  const told = isBlocked({ remarks }) ? remarks.filter(({ verdict }) => verdict === "blocking") : remarks;
  const lines = told.map(({ verdict, code, cause, remedy }) =>
    [`Ingress ${key}: ${verdict}:`, sentence(cause), remedy, `[${code}]`].filter(Boolean).join(" "),
  );
  return [...new Set(lines)];
}

export async function migrateToGateways(inputs: string[], options: GatewayOptions): Promise<void> {
  const source = await readSource(inputs, options, KINDS.filter(isGatewayKind));
  const { outcomes, notices, faults } = moveToGateways(source, options);
  const written = outcomes.filter(({ manifests }) => manifests.length > 0);
  const differing = written.filter(({ remarks }) => remarks.some(({ verdict }) => verdict === "differs")).length;
  const blocked = outcomes.filter(isBlocked).length;
  const summary = `${counted(written.length, "Ingress")} written, ${differing} with a difference; ${blocked} not written.`;
  const lines = [...faults, ...outcomes.flatMap(linesOf), ...[...notices, summary].map((one) => `hawser: ${one}`)];
  for (const line of lines) console.error(visible(line));
  const manifests = written.flatMap((outcome) => outcome.manifests);
  // The round trip leaves out what is undefined.
  process.stdout.write(manifests.map((one) => `---\n${printYaml(JSON.parse(JSON.stringify(one)))}`).join(""));
  process.exitCode = blocked + faults.length + (options.failOnDifference ? differing : 0) > 0 ? 1 : 0;
}
