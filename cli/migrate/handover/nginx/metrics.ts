// What keeps the dashboards and the rollout checks that query ingress-nginx's metrics working.
import { boolean, tryParse } from "../../../../shared/base/parser.ts";
import type { Note } from "../../report.ts";
import { differs } from "../handover.ts";

function when(wanted: boolean, message: string): (value: string) => Note[] {
  return (value) => (tryParse(boolean, value) === wanted ? [differs(message)] : []);
}

const buckets = (): Note[] => [differs("hawser's histograms have ingress-nginx's default buckets.")];

export const METRICS_FLAGS: Record<string, (value: string) => Note[]> = {
  "enable-metrics": when(
    true,
    "The setting metrics.ingressNginxNames keeps the metrics of requests and certificates, but not those of nginx's processes, reloads and admission. In place of a ServiceMonitor, set monitoring.serviceMonitor.enabled, with the same honorLabels.",
  ),
  "metrics-per-host": when(false, "hawser's series always have the label host, so there are more of them."),
  "metrics-per-undefined-host": when(true, "hawser's label host is the rule's, and never the request's."),
  "report-status-classes": when(true, 'hawser\'s label status is the code. Query status=~"5.." in place of "5xx".'),
  "exclude-socket-metrics": () => [differs("hawser leaves none of its metrics out. Drop them in Prometheus.")],
  "time-buckets": buckets,
  "length-buckets": buckets,
  "bucket-factor": (value) => (Number(value) > 1 ? [differs("hawser has no native histograms.")] : []),
};
