import type { Feature } from "../../declare.ts";
import { bandwidth } from "./bandwidth.ts";
import { blocklists } from "./blocklists.ts";
import { bodySize } from "./body-size.ts";
import { clientAddress } from "./client-address.ts";
import { clientCertificates } from "./client-certificates.ts";
import { clientLimits } from "./client-limits.ts";
import { passwords } from "./passwords.ts";
import { satisfy } from "./satisfy.ts";
import { sourceRanges } from "./source-ranges.ts";
import { tls } from "./tls.ts";

export const guardFeatures: Feature[] = [
  sourceRanges,
  blocklists,
  clientLimits,
  bandwidth,
  bodySize,
  passwords,
  satisfy,
  clientCertificates,
  tls,
  clientAddress,
];
