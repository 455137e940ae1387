import type { TrafficFeature } from "../../feature.ts";
import { lookups } from "../remote/lookups.ts";
import { reach } from "../remote/reach.ts";
import { secondTry } from "../remote/second-try.ts";
import { balancing } from "./balancing.ts";
import { choice } from "./choice.ts";
import { classDefaults } from "./class-defaults.ts";
import { defaultBackend } from "./default-backend.ts";
import { externalName } from "./external-name.ts";
import { fastcgi } from "./fastcgi.ts";
import { healthChecks } from "./health-checks.ts";
import { listenerBackends } from "./listeners.ts";
import { passthrough } from "./passthrough.ts";
import { protocols } from "./protocols.ts";
import { refusedEndpoints } from "./refused-endpoints.ts";
import { responses } from "./responses.ts";
import { retries } from "./retries.ts";
import { serviceLimits } from "./service-limits.ts";
import { timeouts } from "./timeouts.ts";
import { backendTls } from "./tls.ts";

/** `choice` and `protocols` add backends to a route, and the next two set servers, which later features read. */
export const backendFeatures: TrafficFeature[] = [
  classDefaults,
  refusedEndpoints,
  choice,
  protocols,
  externalName,
  listenerBackends,
  balancing,
  timeouts,
  retries,
  backendTls,
  fastcgi,
  responses,
  passthrough,
  defaultBackend,
  serviceLimits,
  healthChecks,
  lookups,
  reach,
  secondTry,
];
