import { type Code, cfg, directivesOf, verbatim } from "../../base/printer.ts";
import { backendValue, type TrafficFeature } from "../feature.ts";
import { always } from "../proxy-rules.ts";

export const SERVICE_MAP = "backend-service.map";

const CONNECTION_FIELDS =
  "%(time)[accept_date(ms),ms_utime(%Y-%m-%dT%H:%M:%S.%3NZ)] %(client_ip)[src] %(frontend)f %(server)s " +
  "%(bytes_in:sint)U %(bytes_out:sint)B %(connect_ms:sint)Tc %(retries:sint)[txn.conn_retries] %(termination)ts";

const DENIED_BY = "%(denied_by)[var(txn.denied_by)]";
/** No rule runs for what HAProxy cannot read. It counts a glitch for a bad request, and none for a timeout. */
const UNREAD_CAUSE =
  "%(denied_by)[fc_glitches,bool,iif(too_large_or_malformed,)] %(error)[fc_err_str,regsub(^Success$,)]";

/** The format for frontends in TCP mode. */
export const TCP_LOG_FORMAT: Code = cfg`log-format ${`%{+json}o ${CONNECTION_FIELDS} %(backend)b %(total_ms:sint)Tt`}`;

/** Response samples cannot be read while the request is handled, nor request samples later. */
function isResponseSample(expression: string): boolean {
  return /^(res\.|shdr|scook|status\b)/.test(expression);
}

export const accessLog: TrafficFeature = {
  maps: { [SERVICE_MAP]: "values" },
  snippets({ settings: { accessLog: log } }) {
    const fields = Object.entries(log.fields);
    const service = backendValue(SERVICE_MAP);
    const targets = log.targets.map(
      ({ address, format, facility }) => cfg`log ${address} len ${log.maxLineBytes} format ${format} ${facility} info`,
    );
    return {
      "global-settings-100-logging": cfg`${targets}`,
      "defaults-settings-100-logging": cfg`log global`,
      "defaults-settings-150-access-log-request-id": cfg`unique-id-format %[uuid(7)]`,
      "log-fields-100-core": cfg`
        ${verbatim(CONNECTION_FIELDS.replace("accept_date", "request_date"))}
        %(request_id)[var(txn.request_id)] %(method)HM %(host)[var(txn.host)] %(path)HPO %(protocol)HV %(status:sint)ST
        %(request_ms:sint)TR %(queue_ms:sint)Tw %(response_ms:sint)Tr %(total_ms:sint)Ta
        %(backend)[var(txn.backend_name)] %(resource)[var(txn.resource_id)]
        %(namespace)[${service},field(1,/)] %(service)[${service},field(2,/)] ${verbatim(DENIED_BY)}`,
      "log-fields-800-settings": cfg`${fields.map(([name]) => cfg`%(${name})[var(txn.log_${name})]`)}`,
    };
  },
  rules: ({ settings: { accessLog: log }, point }) => ({
    logFormat() {
      const format = ["%{+json}o", ...directivesOf(point("log-fields-"))].join(" ");
      return cfg`
        log-format ${format}
        error-log-format ${format.replace(DENIED_BY, UNREAD_CAUSE)}`;
    },
    logFields: [
      Object.entries(log.fields).map(([name, sample]) =>
        always.rules(
          isResponseSample(sample) ? "http-after-response" : "http-request",
          cfg`set-var(txn.log_${name}) ${sample}`,
        ),
      ),
      log.suppress.successful &&
        always.afterResponse`set-log-level silent if { status lt 400 } !{ var(txn.denied_by) -m found }`,
    ],
  }),
};
