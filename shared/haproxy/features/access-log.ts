import { type Code, cfg, directivesOf, verbatim, words } from "../../base/printer.ts";
import { readExpression } from "../../base/samples/expression.ts";
import { DEFAULT_SETTINGS } from "../../settings/schema.ts";
import { backendValue, type ConfigContext, type TrafficFeature } from "../feature.ts";
import { always, type ProxyRule, type ProxyRules } from "../proxy-rules.ts";

export const SERVICE_MAP = "backend-service.map";

const COUNTED_SIZE = "%(bytes_out:sint)B";
const CONNECTION_FIELDS =
  "%(time)[accept_date(ms),ms_utime(%Y-%m-%dT%H:%M:%S.%3NZ)] %(client_ip)[src] %(frontend)f %(server)s " +
  `%(bytes_in:sint)U ${COUNTED_SIZE} %(connect_ms:sint)Tc %(retries:sint)[txn.conn_retries] %(termination)ts`;

const DENIED_BY = "%(denied_by)[var(txn.denied_by)]";
/** No rule runs for what HAProxy cannot read. It counts a glitch for a bad request, and none for a timeout. */
const UNREAD_CAUSE =
  "%(denied_by)[fc_glitches,bool,iif(too_large_or_malformed,)] %(error)[fc_err_str,regsub(^Success$,)]";

/** The meter sets it for a request that passes there. */
export const POD_ADDRESS = "txn.pod_address";
export const KEEP_POD_ADDRESS = cfg`set-var(${POD_ADDRESS},ifnotset) bc_dst`;

/** From this version on, `bytes_out` counts only what came from a pod, and `res.bytes_out` counts other answers twice. */
const SKIPS_OWN_ANSWERS = 303;
const OWN_SIZE = "txn.own_size";

/** The size of any answer: the measured one if there is one, and otherwise HAProxy's count. */
export const RESPONSE_SIZE = `bytes_out,concat(/,${OWN_SIZE}),word(-1,/)`;

/**
 * An answer that no pod gave is all there, and for a HEAD it loses its body only after the rules. As with a pod's, the
 * headers that features add later are left out, since a rule after theirs would keep all requests from leaving early.
 */
function measureOwnAnswers({ runtime }: ConfigContext): ProxyRules {
  const isOwn = always.and`{ server_status 0 }`;
  return (
    runtime.version >= SKIPS_OWN_ANSWERS && [
      isOwn.afterResponse`set-var(${OWN_SIZE}) internal.htx.data`,
      isOwn.and`{ method HEAD }`.afterResponse`set-var(${OWN_SIZE}) res.body_len,neg,add(${OWN_SIZE})`,
    ]
  );
}

/** Newer fields, with the rule that each needs. One that the admin has given the same name takes its place. */
const YIELDING_FIELDS = {
  user_agent: always.request`set-var(txn.user_agent) req.fhdr(user-agent,1)`,
  referer: always.request`set-var(txn.referer) ${"req.fhdr(referer,1),field(1,?#)"}`,
  pod_address: always.afterResponse`${KEEP_POD_ADDRESS}`,
};

/** A referer's `user:password@`. */
const WITHOUT_USER = String.raw`regsub('^([^/]*//)?[^/]*@','\1')`;
const ESCAPES_ALL_BYTES = 304;

/** Cuts a value that a client chose, so that its escapes, of six bytes at most, cannot push the line's end out. */
function fromClient({ settings, runtime }: ConfigContext, sample: string, longest: number): string {
  const scale = Math.min(1, settings.accessLog.maxLineBytes / DEFAULT_SETTINGS.accessLog.maxLineBytes);
  // An older HAProxy writes control characters and broken UTF-8 as they are.
  const cleaning = runtime.version < ESCAPES_ALL_BYTES ? ",regsub('[^ -~]',?,g)" : "";
  return `${sample},bytes(0,${Math.max(64, Math.floor(longest * scale))})${cleaning}`;
}

/** The items of the JSON line, less those that yield. */
function jsonItems({ point }: ConfigContext): string {
  const lines = directivesOf(point("log-fields-"));
  const yields = (line: string, position: number): boolean =>
    Object.keys(YIELDING_FIELDS).some(
      (name) =>
        line.startsWith(`%(${name})[var(txn.${name})`) &&
        lines.some((other, at) => new RegExp(`%\\(${name}[:)]`).test(other) && (other !== line || at < position)),
    );
  return lines.filter((line, position) => !yields(line, position)).join(" ");
}

/** The format for frontends in TCP mode. */
export const TCP_LOG_FORMAT: Code = cfg`log-format ${`%{+json}o ${CONNECTION_FIELDS} %(backend)b %(total_ms:sint)Tt`}`;

/** No rule runs late enough for a total. What HAProxy might refuse stays out of the format, which all fields share. */
function isReadByFormat(sample: string): boolean {
  const { moment, fault, newer, unchecked } = readExpression(sample);
  return moment === "log" && !(fault ?? newer ?? unchecked);
}

function formatItem([name, sample]: [string, string]): Code {
  return cfg`%(${name})[${isReadByFormat(sample) ? sample : `var(txn.log_${name})`}]`;
}

/** Response samples cannot be read while the request is handled, nor request samples later. */
function keepField({ builder, runtime }: ConfigContext, [name, sample]: [string, string]): ProxyRule[] {
  const { moment, gives, newer } = readExpression(sample);
  if (isReadByFormat(sample) || (newer && runtime.version < 301)) return [];
  // If HAProxy refuses the rule, this field stays empty and the other settings hold.
  const origin = builder.admit(["accessLog.fields", name, sample]);
  if (!origin) return [];
  const kept = `txn.log_${name}`;
  // An older HAProxy writes control characters as they are, which would break the JSON line.
  const needsCleaning = runtime.version < ESCAPES_ALL_BYTES && ["str", "bin", "any"].includes(gives);
  const actions = cfg`
    set-var(${kept}) ${sample}
    ${needsCleaning && cfg`set-var(${kept}) var(${kept}),regsub([[:cntrl:]],?,g) if { var(${kept}) -m reg [[:cntrl:]] }`}`;
  const rules = always.rules(moment === "request" ? "http-request" : "http-after-response", actions);
  return rules.map((rule) => ({ ...rule, origin, isBuiltIn: true }));
}

export const accessLog: TrafficFeature = {
  maps: { [SERVICE_MAP]: "values" },
  snippets(context) {
    const log = context.settings.accessLog;
    const fields = Object.entries(log.fields);
    const service = backendValue(SERVICE_MAP);
    const client = (sample: string, longest: number): Code => verbatim(fromClient(context, sample, longest));
    const targets = log.targets.map(
      ({ address, format, facility, level = "info", minLevel, maxLineBytes = log.maxLineBytes }) =>
        cfg`log ${address} len ${maxLineBytes} format ${format} ${words(facility, level, minLevel)}`,
    );
    return {
      "global-settings-100-logging": cfg`${targets}`,
      "defaults-settings-100-logging": cfg`log global`,
      "defaults-settings-150-access-log-request-id": cfg`unique-id-format %[uuid(7)]`,
      "log-fields-100-core": cfg`
        ${verbatim(CONNECTION_FIELDS.replace("accept_date", "request_date"))}
        %(request_id)[${client("var(txn.request_id)", 256)}] %(method)HM %(host)[${client("var(txn.host)", 256)}]
        %(path)HPO %(protocol)HV %(status:sint)ST
        %(request_ms:sint)TR %(queue_ms:sint)Tw %(response_ms:sint)Tr %(total_ms:sint)Ta
        %(backend)[var(txn.backend_name)] %(resource)[var(txn.resource_id)]
        %(namespace)[${service},field(1,/)] %(service)[${service},field(2,/)] ${verbatim(DENIED_BY)}
        %(user_agent)[${client("var(txn.user_agent)", 512)}]
        %(referer)[${client(`var(txn.referer),${WITHOUT_USER}`, 1024)}]
        %(pod_address)[var(${POD_ADDRESS})]`,
      "log-fields-800-settings": cfg`${fields.map(formatItem)}`,
    };
  },
  rules: (context) => ({
    logFormat() {
      const format = `%{+json}o ${jsonItems(context)}`;
      const measures = context.runtime.version >= SKIPS_OWN_ANSWERS;
      return cfg`
        log-format ${measures ? format.replace(COUNTED_SIZE, `%(bytes_out:sint)[${RESPONSE_SIZE}]`) : format}
        error-log-format ${format.replace(DENIED_BY, UNREAD_CAUSE)}`;
    },
    loggedClient() {
      const items = (context.global.requestLog ?? context.global.nativeLog?.request) ? "" : jsonItems(context);
      return [
        Object.entries(YIELDING_FIELDS).map(([name, rules]) => items.includes(`var(txn.${name})`) && rules),
        (items.includes(COUNTED_SIZE) || context.settings.metrics.ingressNginxNames) && measureOwnAnswers(context),
      ];
    },
    loggedProbe: measureOwnAnswers(context),
    logFields: [
      Object.entries(context.settings.accessLog.fields).map((field) => keepField(context, field)),
      context.settings.accessLog.suppress.successful &&
        always.afterResponse`set-log-level silent if { status lt 400 } !{ var(txn.denied_by) -m found }`,
    ],
  }),
};
