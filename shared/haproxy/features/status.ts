import { formatCidr } from "../../base/addresses.ts";
import { cfg, words } from "../../base/printer.ts";
import type { TrafficFeature } from "../feature.ts";
import { binds, GENERATION_MAP, mapFile } from "../runtime.ts";

export const statusFrontend: TrafficFeature = {
  snippets({ runtime, settings: { metrics, classes } }) {
    const allowed = metrics.allowedSources.map(formatCidr);
    return {
      "status-bind-main": cfg`
        ${binds(runtime, runtime.statusPort)}
        option dontlog-normal
        acl loads_generation_map str(generation),map(${mapFile(GENERATION_MAP)}) -m found`,
      "status-extra-100-health": cfg`
        http-request return status 200 content-type text/plain string "ok\n" if { path /healthz /ready /readyz }`,
      "status-extra-200-prometheus": cfg`
        ${allowed.length > 0 && cfg`http-request deny if { path /metrics } !{ src ${words(...allowed)} }`}
        http-request use-service prometheus-exporter if { path /metrics }`,
      // A load balancer that was set up for ingress-nginx probes this path on the traffic ports.
      "frontend-filters-002-health":
        classes.nginx === "ingress-nginx" &&
        cfg`http-request return status 200 if { var(txn.path) -m str /healthz } { var(txn.host_match) -m str * }`,
      "status-extra-zzz-default": cfg`default_backend default_backend`,
    };
  },
};
