import { nearest } from "../../base/nearest.ts";
import { SECTION_KEYWORD } from "../../base/template/word-roles.ts";
import { BadLine } from "./map-lines.ts";
import type { Point } from "./points.ts";

/** The first words that HAProxy 3.0 to 3.4 take in defaults, frontend and backend sections. */
const PROXY_KEYWORDS = `acl backlog balance be-unpublished bind capture clitcpka-cnt clitcpka-idle clitcpka-intvl
  compression cookie crt declare default default-server default_backend description disabled dispatch email-alert enabled
  error-log-format errorfile errorfiles errorloc errorloc302 errorloc303 external-check filter filter-sequence
  force-be-switch force-persist fullconn guid hash-balance-factor hash-preserve-affinity hash-type http-after-response
  http-check http-error http-request http-response http-reuse http-send-name-header id ignore-persist
  load-server-state-from-file log log-format log-format-sd log-steps log-tag max-keep-alive-queue max-session-srv-conns
  maxconn mode monitor monitor-uri no option persist quic-initial rate-limit redirect retries retry-on server
  server-state-file-name server-template source srvtcpka-cnt srvtcpka-idle srvtcpka-intvl ssl-f-use stats stick
  stick-table tcp-check tcp-request tcp-response timeout transparent unique-id-format unique-id-header use-fcgi-app
  use-server use_backend`.split(/\s+/);

/** Fetches that need the request's or the response's headers, which are gone when the line is logged. */
const UNAVAILABLE_AT_LOG_TIME = /\[((?:re[qs][._](?!ver|timer|cache)|s?hdr|s?cook|path|url|base|query)[\w.]*)/;

function logFieldFault(line: string): string | undefined {
  if (!/^(%\([\w.-]+(:\w+)?\)(\{[^}]*\})?(\[.*?\]|\w+)(\s+|$))+$/.test(line)) {
    return "is not a list of named log items, such as %(name)[var(txn.name)]";
  }
  const fetch = UNAVAILABLE_AT_LOG_TIME.exec(line)?.[1];
  return fetch && `uses ${fetch}, which HAProxy cannot read at log time; store it with set-var(txn.…) and log that`;
}

function faultOf(line: string, position: number, prints: Point["prints"]): string | undefined {
  const [keyword = ""] = line.split(/\s/);
  const startsSection = SECTION_KEYWORD.test(keyword);
  if (prints === "log-fields") return logFieldFault(line);
  if (prints === "nothing") return "would go nowhere: snippets at this point only call helpers";
  if (prints === "spoe") return undefined;
  if (prints === "sections") return position > 0 || startsSection ? undefined : "does not start a section";
  if (startsSection) return "starts a section, which only global-top-, frontends- and backends- snippets may";
  if (prints === "global" || PROXY_KEYWORDS.includes(keyword)) return undefined;
  const meant = nearest(keyword, PROXY_KEYWORDS);
  return `does not begin with a keyword of HAProxy${meant ? ` (did you mean ${meant}?)` : ""}`;
}

/** What can be told about printed lines without asking HAProxy. Throws BadLine. */
export function checkLines(lines: readonly string[], prints: Point["prints"]): void {
  // A dot begins one of the preprocessor's conditions.
  for (const [position, line] of lines.filter((candidate) => !/^[#.]/.test(candidate)).entries()) {
    const fault = faultOf(line, position, prints);
    if (fault) throw new BadLine(line, fault);
  }
}

/** Frontends and backends share hawser's `defaults`, which HAProxy allows only while it holds no rule. */
export function checkDefaultsLines(lines: readonly string[]): void {
  const rule = lines.find((line) => /^(http-(request|response|after-response)|tcp-(request|response))\s/.test(line));
  if (rule) throw new BadLine(rule, "cannot stand in defaults; use a frontend-filters- or backend-directives- snippet");
}
