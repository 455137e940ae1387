import type { FeatureDefinition } from "../declare.ts";
import { access } from "./access.ts";
import { healthChecks } from "./health-checks.ts";
import { legacy } from "./legacy.ts";
import { newer } from "./newer.ts";
import { resources } from "./resources.ts";
import { targetGroups } from "./target-groups.ts";
import { targets } from "./targets.ts";
import { tls } from "./tls.ts";

export const awsFeatures: FeatureDefinition[] = [
  targets,
  access,
  targetGroups,
  healthChecks,
  tls,
  resources,
  newer,
  legacy,
];
