import type { FindingCode } from "../../base/finding-codes.ts";
import type { Difference } from "./difference.ts";

/* They depend on what clients and pods send, so no manifest shows them. test/e2e/oracle compares them. */

function onEveryRoute(topic: string, summary: string, code: FindingCode = "BehaviourDiffers"): Difference {
  return { code, topic, summary, original: "ingress-nginx", affectsAll: true };
}

export const MESSAGE_DIFFERENCES: Difference[] = [
  onEveryRoute(
    "Strict URLs",
    "A URL with a raw non-ASCII byte or a #, or an absolute one that names another host than Host does, gets 400. The setting is http.urls.",
    "SaferDefault",
  ),
  onEveryRoute(
    "Strict header names",
    "A header name with a character that HTTP forbids, such as a bracket, gives 400 in a request and 502 in a response. The setting is http.headerNames.",
    "SaferDefault",
  ),
  onEveryRoute(
    "Strict WebSocket handshakes",
    "A handshake without a well-formed Sec-WebSocket-Key gets 400, and an answer without the matching Sec-WebSocket-Accept 502. The setting is http.webSockets, from HAProxy 3.2.",
    "SaferDefault",
  ),
  onEveryRoute("CORS preflights", "The empty answer that hawser gives to a preflight has no Content-Type."),
  onEveryRoute(
    "Lower-case header names",
    "Pods and clients get header names in lower case. List those that must keep a spelling in the setting http.headerCase.",
  ),
  onEveryRoute(
    "X-Accel-Redirect",
    "A pod's X-Accel-Redirect is removed and not followed: the client gets the pod's own body, or 502 for Content-Length: 0. Its other X-Accel headers do nothing.",
  ),
  onEveryRoute(
    "Default pages",
    "hawser's own errors and redirects have other words and headers than nginx's. The setting errorPages replaces the pages.",
  ),
  onEveryRoute(
    "Limits on headers",
    "One limit holds for a request's URL and up to 1,000 headers together, and gives 414 or 431 where nginx gives 400. Far past it, an HTTP/2 stream is reset and HAProxy 3.0 answers 400. Response headers may pass 4k. Before HAProxy 3.4, any FastCGI backend caps all headers at 48k.",
  ),
  onEveryRoute(
    "Slow headers",
    "A client has 10 s to send a request's headers, and not 60 s. The setting is timeouts.httpRequest.",
    "SaferDefault",
  ),
  onEveryRoute(
    "HTTP/1.0",
    "A client's request or a pod's answer in HTTP/1.0 keeps that version, except on the meter's hop. nginx makes it HTTP/1.1. A GET, HEAD or DELETE with a body in HTTP/1.0 gets 413.",
  ),
  onEveryRoute(
    "The meter's hop",
    "Some requests take an inner hop, such as chunked ones and those on routes with error pages. There, several Cookie lines become one, and the pod's reason phrase gives way to the usual one. A request gets 431 if over 31k of added headers and FastCGI parameters must go beside it.",
  ),
  onEveryRoute(
    "Unusual messages",
    "Folded lines, and a repeated Host, Authorization or conditional header, are accepted. An unknown Transfer-Encoding gets 400. Upgrade is dropped for h2c or without Connection: upgrade, and :80 or :443 from a Host in HTTP/2 or an absolute URL. A body that is not held keeps its Expect.",
  ),
  onEveryRoute(
    "A client's claims",
    "Pods do not get a client's own Forwarded, nor an authentication service its Proxy, X-Forwarded and X-Original headers.",
    "SaferDefault",
  ),
  onEveryRoute(
    "Decoded text in rewrites",
    "What a client escaped cannot start a redirect's query, nor add an argument through $uri or a named group. A rewritten path always begins with a slash.",
    "SaferDefault",
  ),
];
