import { type Code, cfg } from "../../../base/printer.ts";

/*
 * Up to three of a subrequest's headers end in the client's URL, and the relay takes no more than a client may send.
 * So auth.lua sends a long URL once, and names these headers among the relay's options.
 */

const HEADERS = ["x-original-url", "x-original-uri", "x-auth-request-redirect"];

/** For the relay's frontend. `has` tests for one of its options. */
export function repeatUri(has: (option: string) => Code): Code {
  return cfg`
    http-request set-var(req.uri) req.fhdr(x-hawser-uri) if ${has("x-")}
    http-request del-header x-hawser-uri
    ${HEADERS.map((name) => cfg`http-request set-header ${name} %[req.fhdr(${name})]%[var(req.uri)] if ${has(name)}`)}`;
}
