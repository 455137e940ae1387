import { cfg } from "../../base/printer.ts";
import { NOT_FOUND_BACKEND } from "../builders/route.ts";
import type { TrafficFeature } from "../feature.ts";
import { HTML, htmlPage, pageReply, plainReply } from "../page-text.ts";
import { always } from "../proxy-rules.ts";
import { checkRequest } from "./messages/render.ts";

const PAGES = [
  ["400", "Bad Request", "The request could not be understood."],
  ["401", "Unauthorized", "This address needs a sign-in."],
  ["403", "Forbidden", "Access to this address is not allowed."],
  ["408", "Request Timeout", "The request did not arrive in time."],
  ["413", "Payload Too Large", "The request's body is too large."],
  ["429", "Too Many Requests", "Too many requests were sent. Try again later."],
  ["500", "Internal Server Error", "The request could not be handled."],
  ["502", "Bad Gateway", "The service gave no valid answer."],
  ["503", "Service Unavailable", "The service cannot take requests at the moment."],
  ["504", "Gateway Timeout", "The service did not answer in time."],
] as const;

function response(status: string, reason: string, body: string): string {
  const headers = [`content-type: ${HTML}`, "cache-control: no-cache"];
  const length = `content-length: ${Buffer.byteLength(body)}`;
  return [`HTTP/1.1 ${status} ${reason}`, ...headers, length, "", body].join("\r\n");
}

export const ownPages: TrafficFeature = {
  snippets({ settings, builder }) {
    const written: Partial<Record<string, string>> = settings.errorPages;
    // A script puts the status in place of the zeros.
    builder.luaValue("page|other", htmlPage("000 Error"));
    const lines = PAGES.map(([status, reason, text]) => {
      const admins = written[status];
      const page = admins === undefined ? htmlPage(`${status} ${reason}`, text) : [admins];
      builder.luaValue(`page|${status}`, page);
      // A snippet that replaces these lines may name any of the files.
      builder.plainFile(`general/${status}.http`, response(status, reason, page.join("-")));
      return admins === undefined
        ? cfg`http-error ${pageReply(Number(status), HTML, page)} hdr cache-control no-cache`
        : cfg`errorfile ${status} general/${status}.http`;
    });
    return {
      "defaults-settings-400-errorfiles": lines,
      // Without a gRPC content type, clients drop the whole connection; `return` cannot set one without a body.
      "backends-999-not-found": cfg`
        backend ${NOT_FOUND_BACKEND} from hawser
        ${checkRequest(always)}
        http-request set-var(txn.is_grpc) bool(true) if { req.hdr(content-type) -i -m beg application/grpc }
        http-request return status 200 hdr grpc-status 12 hdr grpc-message "no route" if { var(txn.is_grpc) -m found }
        http-request return ${plainReply(404, "404 Not Found")}
        http-after-response set-header content-type application/grpc if { var(txn.is_grpc) -m found }`,
    };
  },
};
