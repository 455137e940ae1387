import { HAPROXYTECH } from "./haproxytech.ts";
import { INGRESS_NGINX } from "./nginx.ts";
import type { Original } from "./original.ts";

/** The controllers whose installations `migrate` finds. */
export const ORIGINALS: readonly Original[] = [INGRESS_NGINX, HAPROXYTECH];

/** By its profile, or by its name in a dialect or a difference. */
export function originalFor(name: string | undefined): Original | undefined {
  return ORIGINALS.find((one) => one.profile === name || one.dialect.original === name);
}
