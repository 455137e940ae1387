import { digest } from "../base/digest.ts";
import type { Endpoint } from "../routing/backends/endpoints.ts";
import type { ServiceLimits } from "../routing/policy.ts";
import type { Server, ServerTemplate } from "./items.ts";

/** Stand for a server's cookie, and for its share of the Service's connections. No real word holds a space. */
export const POD_TOKEN = "<pod token>";
export const POD_SHARE = "<pod share>";

export const UNLIMITED = 2 ** 31 - 1;

/** Field by field: after a spread, V8 gives each object a layout of its own, which slows all that read it. */
export function serverAt({ name, address, port, ready }: Endpoint, options: string[] = []): Server {
  return { name, address, port, ready, options };
}

export function tokenOf({ name }: Endpoint): string {
  return digest(name).slice(0, 16);
}

/** HAProxy queues requests only for a server's own limit, so the Service's is shared out. */
export function sharesOf(
  { connections, perPod = UNLIMITED }: NonNullable<ServiceLimits["pool"]>,
  pods: number,
): number[] {
  return Array.from({ length: pods }, (_, pod) =>
    connections ? Math.min(perPod, Math.max(1, Math.ceil((connections - pod) / pods))) : perPod,
  );
}

/** An endpoint's own options come after the template's. */
export function serversOf(
  { options, pool }: ServerTemplate,
  endpoints: readonly (Endpoint & Partial<Server>)[],
): Server[] {
  const shares = (pool ? sharesOf(pool, endpoints.filter(({ ready }) => ready).length) : []).values();
  const hasPlaceholders = pool !== undefined || options.includes(POD_TOKEN);
  return endpoints.map((endpoint) => {
    const fill = (word: string): string => {
      if (word === POD_SHARE) return String(endpoint.ready ? shares.next().value : 1);
      return word === POD_TOKEN ? tokenOf(endpoint) : word;
    };
    const words = hasPlaceholders ? options.map(fill) : options;
    return serverAt(endpoint, endpoint.options?.length ? words.concat(endpoint.options) : words);
  });
}
