import type { Service } from "../../../shared/base/objects.ts";

/** Each port of the Service, with the pod's port to which it leads. */
export function podPortsOf(service: Service | undefined): Map<number, number> {
  return new Map(
    (service?.spec?.ports ?? []).flatMap(({ port, targetPort }) =>
      typeof targetPort === "number" ? [[port, targetPort]] : [],
    ),
  );
}

export interface PortSupply {
  range: { from: number; to: number };
  /** The ports that have ever been given, from the one that was in use longest ago. */
  history: readonly number[];
  /** The targets of the Services that exist. */
  inUse: ReadonlySet<number>;
  isReserved(port: number): boolean;
}

/**
 * Ports that were never given come first, then those that have rested longest, since a load balancer or a lagging
 * replica may still send one Gateway's traffic to a port that was just freed. Undefined if too few are left.
 */
export function choosePorts(count: number, supply: PortSupply): { ports: number[]; history: number[] } | undefined {
  const { range, inUse, isReserved } = supply;
  const all = Array.from({ length: range.to - range.from + 1 }, (_, index) => range.from + index);
  const isInRange = (port: number): boolean => port >= range.from && port <= range.to;
  const known = new Set(supply.history.filter(isInRange));
  const candidates = [...all.filter((port) => !known.has(port)), ...known];
  const ports = candidates.filter((port) => !inUse.has(port) && !isReserved(port)).slice(0, count);
  if (ports.length < count) return undefined;
  const busy = new Set([...inUse, ...ports].filter(isInRange));
  return { ports, history: [...[...known].filter((port) => !busy.has(port)), ...busy] };
}
