import type { Feature } from "../../declare.ts";
import { affinity } from "./affinity.ts";
import { balancing } from "./balancing.ts";
import { buffering } from "./buffering.ts";
import { canary } from "./canary.ts";
import { defaultBackend } from "./default-backend.ts";
import { passthrough } from "./passthrough.ts";
import { protocols } from "./protocols.ts";
import { responseRewrites } from "./response-rewrites.ts";
import { retries } from "./retries.ts";
import { timeouts } from "./timeouts.ts";
import { backendTls } from "./tls.ts";

export const backendFeatures: Feature[] = [
  timeouts,
  retries,
  balancing,
  affinity,
  canary,
  protocols,
  backendTls,
  buffering,
  responseRewrites,
  defaultBackend,
  passthrough,
];
