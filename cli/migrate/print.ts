// A release's configuration as YAML, under comments that name what it lacks.

import { describeObject } from "../../shared/base/findings.ts";
import { splitKey } from "../../shared/base/objects.ts";
import { printYaml } from "../../shared/base/yaml/scalars.ts";
import { HEADER_VALUES } from "../../shared/settings/chart-values.ts";
import { DEFAULT_SETTINGS } from "../../shared/settings/schema.ts";
import { visible } from "../visible.ts";
import { type Handover, mergeInto, type Values } from "./handover/handover.ts";
import { keyPrefixOf } from "./installations/installation.ts";
import { MAIN_RELEASE } from "./plan.ts";
import { classesOf, controllerMapOf, type Release } from "./releases.ts";

/** Each note on the installation that asks for attention. */
export function caveatsOf({ handover, unserved }: Release): string[] {
  return [...(handover?.parts ?? []), ...unserved].flatMap((part) =>
    [...part.annotations, { key: describeObject(part), notes: part.notes }].flatMap(({ key, notes }) =>
      notes
        .filter(({ verdict }) => verdict !== "unchanged")
        .map(({ verdict, message }) => `${verdict}: ${key}: ${message}`),
    ),
  );
}

function settingsOf(release: Release, handover: Handover): Values {
  const { usualClass, profile } = handover.installation.original;
  const classes = release.classes.size > 0 ? classesOf(release) : { [usualClass]: profile };
  return mergeInto({ classes, statusPatches: { enabled: false } }, handover.settings);
}

function printed(
  converted: object,
  release: Release,
  handover: Handover,
  first: string[],
  last: string[] = [],
): string {
  const { installation, settings } = handover;
  const { title, unseenFlags } = installation.original;
  const comments = [
    `In place of ${title}'s ${describeObject(installation.ref)}.`,
    ...first,
    "statusPatches is off, so that no DNS record moves. Remove that line when you cut over.",
    ...(installation.controller
      ? []
      : `Its flags were not seen, and count as not given: ${unseenFlags}`.split(/(?<=[,:.]) (?=--|and|What)/)),
    ...(settings.security
      ? ["The grants under security keep what namespaces share today. Check that each is wanted."]
      : []),
    ...caveatsOf(release),
  ];
  const commented = (lines: string[]): string => lines.map((line) => `# ${visible(line)}\n`).join("");
  return `${commented(comments)}\n${printYaml(converted)}${last.length > 0 ? `\n${commented(last)}` : ""}`;
}

/** `key` is where the ConfigMap goes, if not into the release's namespace. */
export function settingsText(release: Release, handover: Handover, key?: string): string {
  const settings = settingsOf(release, handover);
  if (release.name === MAIN_RELEASE) settings.classes = { ...DEFAULT_SETTINGS.classes, ...Object(settings.classes) };
  const { name, namespace } = key ? splitKey(key) : release;
  const more = handover.installation.controller
    ? ["Its pods, Services and namespaces are only in --print-values."]
    : [];
  return printed(controllerMapOf(handover, settings, { name, namespace }), release, handover, more);
}

export function valuesText(release: Release, handover: Handover): string {
  const { values, keys, withheld, interimRanges, ways } = handover;
  const { original } = handover.installation;
  const [keyPrefix, { title }] = [keyPrefixOf(original), original];
  const settings = settingsOf(release, handover);
  // The chart makes ConfigMaps of its own for these, which outlive the installation's.
  if (values.tcpServices) delete Object(settings.nginx).tcpServicesConfigMap;
  const isCopied = (key: string): boolean => Object.hasOwn(values, HEADER_VALUES.get(key) ?? "");
  const config = Object.entries(keys).flatMap(([key, value]) =>
    isCopied(key) ? [] : [[key.slice(keyPrefix.length), value]],
  );
  const converted = mergeInto(
    {
      ...(release.name !== MAIN_RELEASE && { ingressClasses: [] }),
      [ways.keysValue]: Object.fromEntries(config),
      settings,
    },
    values,
  );
  mergeInto(converted, interimRanges);
  const command = `helm install ${release.name} deploy/chart -n ${release.namespace} --create-namespace -f values.yaml`;
  const later =
    Object.keys(withheld).length > 0
      ? [
          `Add these at the cutover, once ${title} has let go of them:`,
          ...printYaml(withheld).trimEnd().split("\n"),
          ...(interimRanges.haproxy
            ? ["# With them, remove the loadBalancerSourceRanges that stand in for them."]
            : []),
        ]
      : [];
  const isClosed = Object(Object(values.haproxy).service).type === "ClusterIP";
  const reach = isClosed ? [`No load balancer of ${title} was seen, so haproxy.service stays within the cluster.`] : [];
  return printed(converted, release, handover, [command, ...reach], later);
}
