import type { Feature } from "../../declare.ts";
import { externalAuth, globalAuth } from "./auth.ts";
import { errorPages } from "./error-pages.ts";
import { mirror } from "./mirror.ts";
import { waf } from "./waf.ts";

export const subrequestFeatures: Feature[] = [externalAuth, globalAuth, mirror, errorPages, waf];
