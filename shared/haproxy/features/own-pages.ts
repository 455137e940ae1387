import { cfg } from "../../base/printer.ts";
import { NOT_FOUND_BACKEND } from "../builders/route.ts";
import type { TrafficFeature } from "../feature.ts";
import { always } from "../proxy-rules.ts";
import { checkRequest } from "./messages/render.ts";

const PAGES = [
  ["400", "Bad Request", "The request could not be understood."],
  ["403", "Forbidden", "Access to this address is not allowed."],
  ["408", "Request Timeout", "The request did not arrive in time."],
  ["500", "Internal Server Error", "The request could not be handled."],
  ["502", "Bad Gateway", "The service gave no valid answer."],
  ["503", "Service Unavailable", "The service cannot take requests at the moment."],
  ["504", "Gateway Timeout", "The service did not answer in time."],
] as const;

function response(status: string, reason: string, body: string): string {
  const headers = ["content-type: text/html; charset=utf-8", "cache-control: no-cache"];
  const length = `content-length: ${Buffer.byteLength(body)}`;
  return [`HTTP/1.1 ${status} ${reason}`, ...headers, length, "", body].join("\r\n");
}

export const ownPages: TrafficFeature = {
  snippets({ settings, builder }) {
    for (const [status, reason, text] of PAGES) {
      const body =
        settings.errorPages[status] ??
        `<!doctype html>\n<title>${status} ${reason}</title>\n<h1>${status} ${reason}</h1>\n<p>${text}</p>\n`;
      if (["400", "502", "504"].includes(status)) builder.luaValue(`page|${status}`, body);
      builder.plainFile(`general/${status}.http`, response(status, reason, body));
    }
    return {
      "defaults-settings-400-errorfiles": cfg`${PAGES.map(([status]) => cfg`errorfile ${status} general/${status}.http`)}`,
      // Without a gRPC content type, clients drop the whole connection; `return` cannot set one without a body.
      "backends-999-not-found": cfg`
        backend ${NOT_FOUND_BACKEND} from hawser
        ${checkRequest(always)}
        http-request set-var(txn.is_grpc) bool(true) if { req.hdr(content-type) -i -m beg application/grpc }
        http-request return status 200 hdr grpc-status 12 hdr grpc-message "no route" if { var(txn.is_grpc) -m found }
        http-request return status 404 content-type text/plain string "404 Not Found\n"
        http-after-response set-header content-type application/grpc if { var(txn.is_grpc) -m found }`,
    };
  },
};
