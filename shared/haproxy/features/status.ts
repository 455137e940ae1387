import { formatCidr } from "../../base/addresses.ts";
import { cfg, words } from "../../base/printer.ts";
import type { TrafficFeature } from "../feature.ts";
import { always } from "../proxy-rules.ts";
import { binds, GENERATION_MAP, mapFile } from "../runtime.ts";

export const statusFrontend: TrafficFeature = {
  snippets: ({ runtime }) => ({
    "status-bind-main": cfg`
      ${binds(runtime, runtime.statusPort)}
      option dontlog-normal
      acl loads_generation_map str(generation),map(${mapFile(GENERATION_MAP)}) -m found`,
  }),
  rules({ settings, global }) {
    const allowed = settings.metrics.allowedSources.map(formatCidr);
    return {
      probes: always.request`return status 200 content-type text/plain string "ok\n" if { path /healthz /ready /readyz }`,
      prometheus: always.request`
        ${allowed.length > 0 && cfg`deny if { path /metrics } !{ src ${words(...allowed)} }`}
        use-service prometheus-exporter if { path /metrics }`,
      statusDefault: cfg`default_backend default_backend`,
      healthCheck:
        global.answersHealthChecks &&
        always.request`return status 200 if { var(txn.path) -m str /healthz } { var(txn.host_match) -m str * }`,
    };
  },
};
