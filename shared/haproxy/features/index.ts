import type { TrafficFeature } from "../feature.ts";
import { backendFeatures } from "./backends/index.ts";
import { patience } from "./backends/patience.ts";
import { lastRetry } from "./backends/retries.ts";
import { baseFeatures } from "./base/index.ts";
import { customAnnotations } from "./custom/annotations.ts";
import { backendDirectives } from "./custom/backend-directives.ts";
import { guardFeatures } from "./guards/index.ts";
import { meter } from "./guards/meter.ts";
import { routingFeatures } from "./routing/index.ts";
import { subrequestFeatures } from "./subrequests/index.ts";

/** Rules run in the order of their snippets' names, not in this one. */
export const FEATURES: readonly TrafficFeature[] = [
  ...baseFeatures,
  ...backendFeatures,
  ...guardFeatures,
  ...routingFeatures,
  ...subrequestFeatures,
  backendDirectives,
  customAnnotations,
  // Last, since these look at what the others have put into a backend.
  patience,
  lastRetry,
  meter,
];
