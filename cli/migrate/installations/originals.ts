import { HAPROXYTECH } from "./haproxytech.ts";
import { INGRESS_NGINX } from "./nginx.ts";
import type { Original } from "./original.ts";

/** The controllers whose installations `migrate` finds. */
export const ORIGINALS: readonly Original[] = [INGRESS_NGINX, HAPROXYTECH];

export function originalFor(profile: string | undefined): Original | undefined {
  return ORIGINALS.find((one) => one.profile === profile);
}
