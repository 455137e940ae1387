import type { Difference } from "./difference.ts";

/** ingress-nginx's default for log-format-upstream. */
export const USUAL_LOG_FORMAT =
  '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent" ' +
  "$request_length $request_time [$proxy_upstream_name] [$proxy_alternative_upstream_name] $upstream_addr " +
  "$upstream_response_length $upstream_response_time $upstream_status $req_id";

const FORMAT_KEYS = ["log-format-upstream", "log-format-stream"];

export const LOG_DIFFERENCES: Difference[] = [
  {
    code: "SaferDefault",
    original: "ingress-nginx",
    topic: "The access log's default line",
    summary: `Unless the ConfigMap sets a format, the access log is JSON, without query strings. To keep ingress-nginx's default line for a parser, set log-format-upstream in the chart's nginxConfig to this: ${USUAL_LOG_FORMAT}`,
    affectsAll: true,
  },
  {
    code: "NewlyInEffect",
    original: "hawser 0.1.0",
    topic: "`log-format-upstream` and `log-format-stream`",
    summary: "They take the place of the JSON line.",
    affectsKey: (name, data, isHawsers) =>
      isHawsers && FORMAT_KEYS.includes(name) && data[name]?.trim()
        ? "takes the place of the JSON line, where 0.1.0 ignored it. Remove it to keep the JSON."
        : undefined,
  },
];
