import { cfg } from "../../../base/printer.ts";
import { BUFFER_RESERVE, type Bytes } from "../../../base/quantities.ts";
import type { Builder } from "../../builders/builder.ts";
import type { ConfigContext, TrafficFeature } from "../../feature.ts";
import { adminsHeaderRoom, parsedHeaders, WANTED_BUFFERS } from "../../global-section.ts";
import { acl, always, type ProxyRules } from "../../proxy-rules.ts";
import { groupOf } from "../routing/groups.ts";

/*
 * A message's headers must fit in one buffer, and HAProxy has one size for all its buffers. So that size follows the
 * largest that anyone asks for, and a rule holds each host's requests to what was asked for that host.
 */

const MOST_HEADERS = 1000;
/** Past this the parser answers 400. Each message takes stack for so many. */
const PARSED_HEADERS = 2048;

/** nginx has a first buffer of 1k beside those that are asked for. */
function granted({ settings }: Pick<Builder, "settings">, asked: Bytes): Bytes {
  return Math.min(asked, settings.tune.maxHeaderSize) + 1024;
}

function wantBuffer(room: Bytes) {
  return { name: `${WANTED_BUFFERS}${room}`, line: cfg`tune.bufsize ${room + BUFFER_RESERVE}` };
}

function limitRules(context: ConfigContext): ProxyRules {
  const { point, global, builder } = context;
  const room = Math.max(adminsHeaderRoom(point), granted(context, global.requestHeaderRoom ?? 0));
  const most = Math.min(MOST_HEADERS, parsedHeaders(point));
  builder.luaValue("parsed-headers", parsedHeaders(point));
  const half = Math.floor(room / 2) - 64;
  // This only reads a counter, which takes in the start of the body too, and over 8 bytes for each header.
  const isLong = cfg`{ internal.htx.used gt ${Math.min(room, most * 8)} }`;
  return [
    acl`
      headers_near_limit internal.htx.nbblks gt ${most}
      headers_near_limit req.hdrs,length gt ${half}
      headers_near_limit url,length gt ${half}`,
    always.and`${isLong} headers_near_limit`.request`lua.limit_headers ${room} ${most}`,
  ];
}

export const headerRoom: TrafficFeature = {
  snippets(context) {
    const { name, line } = wantBuffer(granted(context, context.global.requestHeaderRoom ?? 0));
    return { [name]: line, "global-settings-205-headers": cfg`tune.http.maxhdr ${PARSED_HEADERS}` };
  },
  rules: (context) => ({ headerLimits: () => limitRules(context) }),
  host(host) {
    const { rules = [] } = host.host;
    let [request, response] = [0, 0];
    for (const { policy } of rules) {
      request = Math.max(request, policy.requestHeaderRoom ?? 0);
      response = Math.max(response, policy.responseHeaderRoom ?? 0);
    }
    const largest = Math.max(request, response);
    if (granted(host, largest) <= host.settings.tune.bufsize - BUFFER_RESERVE) return;
    if (request > 0) host.luaValue(`${groupOf(host.host)}|header-room`, granted(host, request));
    // A new size takes a reload, so there are few.
    const { name: snippet, line } = wantBuffer(granted(host, 2 ** Math.ceil(Math.log2(largest))));
    host.add({ kind: "snippet", name: snippet, lines: [line] });
  },
};
