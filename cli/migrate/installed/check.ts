// Where a release is installed already, only what was copied into it counts.

import { isDeepStrictEqual } from "node:util";
import { GUARD_KEYS } from "../../../shared/annotations/config-map-guards.ts";
import type { Cluster } from "../../../shared/app/cluster.ts";
import { admitsEveryone, cidr } from "../../../shared/base/addresses.ts";
import { isSnippetKey } from "../../../shared/base/confidential.ts";
import { describeObject } from "../../../shared/base/findings.ts";
import { type ConfigMap, keyOf, refOf } from "../../../shared/base/objects.ts";
import { boolean, listOf, tryParse } from "../../../shared/base/parser.ts";
import { HEADER_VALUES } from "../../../shared/settings/chart-values.ts";
import type { Settings } from "../../../shared/settings/schema.ts";
import { tcpServicesKey } from "../../../shared/sources/tcp-services/source.ts";
import type { Handover } from "../handover/handover.ts";
import { keyPrefixOf } from "../installations/installation.ts";
import { type Plan, settingsOf } from "../plan.ts";
import { assumedMapOf, type Release } from "../releases.ts";
import { gravest, type Note } from "../report.ts";
import type { Source } from "../source.ts";
import { footingOf } from "./footing.ts";
import { type Opening, openedBy, openingsInValues } from "./openings.ts";

function isCopied(key: string, own: ConfigMap, handover: Handover, cluster: Cluster): boolean {
  const [wanted, present] = [handover.keys[key], own.data?.[key]];
  const entries = HEADER_VALUES.has(key) && cluster.objects.ConfigMap.get(present ?? "")?.data;
  return wanted === present || (!!entries && isDeepStrictEqual(entries, handover.configMap(wanted)?.data));
}

function lacks(verdict: Note["verdict"], message: string): Note {
  return { verdict, code: "NotCopied", message };
}

/** Whether a guard with this value keeps nobody out. */
function isOff(key: string, value = ""): boolean {
  const text = value.trim();
  if (text === "" || tryParse(boolean, text) === false) return true;
  return /^(allow|white)list/.test(key) && admitsEveryone(tryParse(listOf(cidr), text) ?? []);
}

function markKeys(handover: Handover, own: ConfigMap, cluster: Cluster): void {
  const { configMap } = handover.installation;
  for (const entry of configMap ? handover.partOf(refOf(configMap)).annotations : []) {
    const key = keyPrefixOf(handover.installation.original) + entry.key;
    if (!Object.hasOwn(handover.keys, key) || isCopied(key, own, handover, cluster)) continue;
    const mayGuard = GUARD_KEYS.has(key) || isSnippetKey(key);
    const isOpened = isOff(entry.key, own.data?.[key]) && !isOff(entry.key, handover.keys[key]);
    const verdict = mayGuard && isOpened ? "blocking" : "differs";
    entry.notes.push(lacks(verdict, `is not set to this in hawser's ConfigMap ${keyOf(own.metadata)}. Copy it there.`));
    entry.verdict = gravest(entry.notes);
  }
}

function flagNotes({ name, cluster }: Release, handover: Handover, wanted: Settings, present: Settings): Note[] {
  const settings = handover.ways.fromFlags.flatMap(([group, key]) => {
    const [value, own] = [wanted, present].map((one) => (key ? Object(one)[group][key] : Object(one)[group]));
    const path = key ? `${group}.${key}` : group;
    const given = handover.settings[group];
    if ((key ? Object(given)[key] : given) === undefined || isDeepStrictEqual(value, own)) return [];
    if (typeof value !== "object") return `the setting ${path}: ${value}`;
    return Object.keys(value).flatMap((name) => (value[name] === own?.[name] ? [] : `the setting ${path}.${name}`));
  });
  const rules = present.policies.flatMap((policy) => policy.rules.map(({ rule }) => rule));
  const policies = wanted.policies.filter((policy) => policy.rules.some(({ rule }) => !rules.includes(rule)));
  const tcp = cluster.objects.ConfigMap.get(tcpServicesKey(cluster) ?? "")?.data ?? {};
  const ports = Object.entries(Object(handover.values.tcpServices)).filter(([port, target]) => tcp[port] !== target);
  const needs = (what: string): string => `To behave as it does, the release ${name} needs ${what}.`;
  return [
    ...[...settings, ...policies.map((policy) => `the policy ${policy.name}`)].map((what) =>
      lacks("differs", needs(what)),
    ),
    ...ports.map(([port]) => lacks("blocking", needs(`the TCP service on ${port}`))),
  ];
}

function openingNotes(
  { name }: Release,
  handover: Handover,
  present: Opening[] | undefined,
  settings: Settings,
): Note[] {
  // Unseen, it may be the chart's default, a public load balancer.
  const opened = openedBy(present ?? openingsInValues({}), handover, settings.service.addsTcpServices);
  if (opened.length === 0) return [];
  const what = "the type, the ports, the source ranges, the class and the private scheme or address of the old one";
  if (!present) {
    const message = `The pods of the release ${name} were not seen. Check that its Service has ${what}.`;
    return [{ verdict: "differs", code: "NotSeen", message }];
  }
  return [
    lacks(
      "blocking",
      `A Service of the release ${name} lets more clients reach ${opened.join(", ")}. Give it ${what}.`,
    ),
  ];
}

function classNotes(release: Release, own: ConfigMap, { installations }: Plan, { classes: served }: Settings): Note[] {
  const isServed = (name: string): boolean => Object.hasOwn(served, name);
  const absent = release.installation?.classes.filter((name) => release.classes.has(name) && !isServed(name)) ?? [];
  const merged = installations.flatMap((installation): Note[] => {
    const name = installation.classes.find((one) => isServed(one) && !release.classes.has(one));
    if (installation === release.installation || !name) return [];
    const message = `Its release also serves the class ${name} of ${describeObject(installation.ref)}, at its own address and without that installation's guards. Remove ${name} from the classes in ${keyOf(own.metadata)}.`;
    return [{ verdict: "blocking", code: "Merged", message }];
  });
  const add = (name: string): Note =>
    lacks(
      "blocking",
      `The release ${release.name} does not serve the class ${name}. Add it to the classes in ${keyOf(own.metadata)}.`,
    );
  return [...absent.map(add), ...merged];
}

export function checkInstalled(release: Release, plan: Plan, source: Source): void {
  const { own, handover } = release;
  if (!own || !handover) return;
  markKeys(handover, own, release.cluster);
  const wanted = settingsOf(assumedMapOf(handover, own.metadata), source.options);
  const present = settingsOf(own, source.options);
  handover
    .partOf(handover.installation.ref)
    .notes.push(
      ...classNotes(release, own, plan, present),
      ...(handover.installation.controller ? flagNotes(release, handover, wanted, present) : []),
      ...openingNotes(release, handover, footingOf(own, source)?.openings, present),
    );
}
