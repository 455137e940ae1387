import { GATEWAY_GROUP, type ParentRef } from "../../../shared/base/gateway-objects.ts";
import type { Condition, ObjectStatus } from "../../../shared/routing/publishing.ts";

export type Status = ObjectStatus["status"];
type Dated = Condition & { lastTransitionTime?: string };
type Entry = { parentRef?: object; ancestorRef?: object; controllerName: string; conditions: Dated[] };

/** The CRDs' limits. */
const MOST = { conditions: 8, parents: 32, ancestors: 16, listeners: 64, addresses: 16, supportedFeatures: 64 };
const LONGEST_MESSAGE = 32_768;

/** The specification leaves these to an object's controller. Anyone may add other types. */
const CONTROLLERS_TYPES = new Set([
  "Accepted",
  "Conflicted",
  "InsecureFrontendValidationMode",
  "OverlappingTLSConfig",
  "PartiallyInvalid",
  "Programmed",
  "Ready",
  "ResolvedRefs",
  "SupportedVersion",
]);

interface ListRules<T> {
  most: number;
  idOf(one: T): string;
  isOurs(one: T): boolean;
  update(wanted: T, stored: T | undefined): T;
}

/** Stored members keep their order, so that two controllers never take turns at sorting. Only new ones can lack room. */
function mergeList<T>(stored: readonly T[], wanted: readonly T[], { most, idOf, isOurs, update }: ListRules<T>): T[] {
  const left = new Map(wanted.map((one) => [idOf(one), one]));
  const kept = stored.flatMap((one) => {
    const next = left.get(idOf(one));
    left.delete(idOf(one));
    if (next) return [update(next, one)];
    return isOurs(one) ? [] : [one];
  });
  return [...kept, ...[...left.values()].map((one) => update(one, undefined))].slice(0, most);
}

function mergeConditions(stored: readonly Dated[] = [], wanted: readonly Dated[] = [], now = ""): Dated[] {
  return mergeList(stored, wanted, {
    most: MOST.conditions,
    idOf: ({ type }) => type,
    isOurs: ({ type }) => CONTROLLERS_TYPES.has(type) || type.startsWith("hawser.dev/"),
    update: (one, before) => ({
      ...one,
      message: one.message.slice(0, LONGEST_MESSAGE),
      // The CRDs' placeholders have no generation, and date from 1970.
      lastTransitionTime: before?.status === one.status && before.observedGeneration ? before.lastTransitionTime : now,
    }),
  });
}

/** With the defaults that the API server fills in. */
function idOfEntry({ controllerName, parentRef, ancestorRef }: Entry): string {
  const ref: Partial<ParentRef> = { ...parentRef, ...ancestorRef };
  const { group = GATEWAY_GROUP, kind = "Gateway", namespace, name, sectionName, port } = ref;
  return JSON.stringify([controllerName, group, kind, namespace, name, sectionName, port]);
}

/** The stored status with hawser's part replaced by the wanted one. A field that is to go is undefined. */
export function mergeStatus(stored: Status, wanted: Status, controllerName: string, now: string): Status {
  const entries = <T extends Entry>(before: T[] | undefined, after: T[] | undefined, most: number): T[] | undefined =>
    ((before || after?.length) &&
      mergeList<T>(before ?? [], after ?? [], {
        most,
        idOf: idOfEntry,
        isOurs: (one) => one.controllerName === controllerName,
        update: (one, old) => ({ ...(old ?? one), conditions: mergeConditions(old?.conditions, one.conditions, now) }),
      })) ||
    undefined;
  const conditions = mergeConditions(stored.conditions, wanted.conditions, now);
  return {
    conditions: conditions.length > 0 ? conditions : undefined,
    parents: entries(stored.parents, wanted.parents, MOST.parents),
    ancestors: entries(stored.ancestors, wanted.ancestors, MOST.ancestors),
    listeners: wanted.listeners?.slice(0, MOST.listeners).map((one) => {
      const before = stored.listeners?.find(({ name }) => name === one.name);
      return { ...one, conditions: mergeConditions(before?.conditions, one.conditions, now) };
    }),
    addresses: wanted.addresses?.slice(0, MOST.addresses),
    attachedListenerSets: wanted.attachedListenerSets,
    supportedFeatures: wanted.supportedFeatures?.slice(0, MOST.supportedFeatures),
  };
}

/** The generation of the object from which a wanted status was computed. */
export function generationOf({ conditions, parents, ancestors }: Status): number | undefined {
  return (conditions ?? (parents ?? ancestors)?.[0]?.conditions)?.[0]?.observedGeneration;
}
