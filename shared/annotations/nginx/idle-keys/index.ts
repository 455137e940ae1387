import { defineFeature } from "../../declare.ts";
import { ADMISSION_KEYS } from "./admission.ts";
import { idleKeys } from "./declare.ts";
import { PROCESS_KEYS } from "./process.ts";
import { TELEMETRY_KEYS } from "./telemetry.ts";
import { TRAFFIC_KEYS } from "./traffic.ts";

export const idleConfigMapKeys = defineFeature({
  title: "ConfigMap keys without effect",
  on: [],
  keys: idleKeys([...ADMISSION_KEYS, ...PROCESS_KEYS, ...TELEMETRY_KEYS, ...TRAFFIC_KEYS]),
});
