import { inertKey } from "../../declare.ts";

interface Options {
  /** The value with which ingress-nginx did what hawser does anyway. */
  alreadySo?: string;
  /** What clients or pods will notice. Left out, nothing. */
  differs?: string;
}

export type IdleKey = [name: string, reason: string, remedy: string, options?: Options];

/** Keys of ingress-nginx's ConfigMap that hawser knows and does not follow. */
export function idleKeys(rows: IdleKey[]) {
  return Object.fromEntries(
    rows.map(([name, reason, remedy, options]) => [
      name,
      inertKey(name, reason, remedy, { ...options, configMapOnly: true, configMapDefault: name }),
    ]),
  );
}
