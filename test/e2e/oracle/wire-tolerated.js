// What may differ from nginx, each under the topic that declares it. `allow` takes just that out of the two views.
import { valuesOf } from "./wire-lab.js";

const messagesOf = ({ client, pod, guard }) => [client, ...pod, ...guard];
const hasHeader = (request, pattern) => request.headers.some((line) => pattern.test(line));
const bytesOf = ({ target, headers }) => target.length + headers.join("\r\n").length;
const isServed = ({ client, pod }) => client.status === 200 && pod.length === 1;

function without(messages, pattern) {
  for (const message of messages) message.headers = message.headers.filter(([name]) => !pattern.test(name));
}

/** For a request that has another outcome altogether: `holds` says which, and nothing else is compared. */
function outcome(topic, isMeant, holds) {
  const allow = (views, request) => {
    if (isMeant(request) && holds(views.hawser, views.nginx)) views.hawser = views.nginx;
  };
  return { topic, allow };
}

const refusedWith =
  (...statuses) =>
  ({ client, pod }) =>
    statuses.includes(client.status) && pod.length === 0;

export const TOLERATED = [
  {
    topic: "Lower-case header names",
    allow({ nginx }) {
      for (const { headers } of messagesOf(nginx)) for (const header of headers) header[0] = header[0].toLowerCase();
    },
  },
  outcome(
    "X-Accel-Redirect",
    ({ reply = "" }) => reply.includes("X-Accel-Redirect"),
    ({ client }) =>
      valuesOf(client, "x-accel-redirect").length === 0 && (client.body === "pod" || client.status === 502),
  ),
  {
    topic: "Default pages",
    allow(views) {
      for (const view of Object.values(views)) {
        const { status } = view.client;
        if (status === 502 || (status >= 300 && view.pod.length === 0))
          view.client = { status, location: valuesOf(view.client, "location") };
      }
    },
  },
  outcome("Strict URLs", ({ target }) => /[#\x80-\xff]/.test(target), refusedWith(400)),
  outcome(
    "Strict URLs",
    // HAProxy 3.0 takes a query that follows the host at once for a part of it.
    ({ target, host }) => /^http:/i.test(target) && target.split("/")[2] !== host,
    refusedWith(400),
  ),
  outcome("Strict header names", (request) => hasHeader(request, /^[^:]*\[/), refusedWith(400)),
  outcome(
    "Strict header names",
    ({ reply = "" }) => /\n[^:]*\[/.test(reply),
    ({ client }) => client.status === 502,
  ),
  outcome(
    "Strict WebSocket handshakes",
    (request) => hasHeader(request, /^Upgrade: websocket/) && !hasHeader(request, /^Sec-WebSocket-Key/),
    refusedWith(400),
  ),
  outcome(
    "Limits on headers",
    (request) => bytesOf(request) > 33 * 1024 || request.headers.length > 1000,
    refusedWith(431),
  ),
  outcome(
    "Limits on headers",
    ({ target, headers }) => [target, ...headers].some(({ length }) => length > 8192),
    isServed,
  ),
  outcome(
    "Limits on headers",
    ({ reply = "" }) => reply.length > 4096,
    (hawser, nginx) => nginx.client.status === 502 && isServed(hawser),
  ),
  outcome("Unusual messages", (request) => hasHeader(request, /^( |Host: app|If-Match|Authorization)/), isServed),
  outcome("Unusual messages", (request) => hasHeader(request, /^Transfer-Encoding: gzip/), refusedWith(400)),
  {
    topic: "Unusual messages",
    allow({ nginx }, request) {
      const isAnnounced = hasHeader(request, /^Connection:.*upgrade/i) && !hasHeader(request, /^Upgrade: h2c/);
      if (!isAnnounced) without(nginx.pod, /^(upgrade|connection)$/);
    },
  },
  {
    topic: "Unusual messages",
    allow({ nginx }, { version, target }) {
      if (version !== "2" && target.startsWith("/")) return;
      for (const header of nginx.pod.flatMap(({ headers }) => headers))
        if (header[0].endsWith("host")) header[1] = header[1].replace(version === "2" ? /:443$/ : /:80$/, "");
    },
  },
  outcome("HTTP/1.0", ({ version, method, body }) => version === "1.0" && method === "GET" && body, refusedWith(413)),
  {
    topic: "HTTP/1.0",
    allow({ nginx }, request) {
      const [forwarded] = request.version === "1.0" ? nginx.pod : [];
      const isOld = request.reply?.startsWith("HTTP/1.0") && nginx.client;
      for (const message of [forwarded, isOld].filter(Boolean)) message.line = message.line.replace("/1.1", "/1.0");
    },
  },
  {
    topic: "The meter's hop",
    allow({ nginx }, { host }) {
      if (host !== "hop.test") return;
      nginx.client.line = nginx.client.line.replace(/ 200 .*/, " 200 OK");
      for (const message of nginx.pod) {
        const [first, ...more] = message.headers.filter(([name]) => name === "cookie");
        if (first) first[1] = valuesOf(message, "cookie").join("; ");
        message.headers = message.headers.filter((header) => !more.includes(header));
      }
    },
  },
  {
    topic: "Paths and forged headers",
    allow({ nginx }, { target }) {
      if (!target.includes("/../")) return;
      for (const message of nginx.pod)
        message.line = message.line.replace(target, new URL(target, "http://a").pathname);
    },
  },
  {
    topic: "A client's claims",
    allow({ nginx }) {
      without(nginx.pod, /^forwarded$/);
      without(nginx.guard, /^(forwarded|proxy|x-forwarded-(?!for$).*|x-original-(?!url$|method$).*|x-scheme)$/);
    },
  },
  outcome(
    "Decoded text in rewrites",
    ({ target }) => /^[^?]*%3f/i.test(target),
    ({ client }, nginx) => client.status === nginx.client.status && /^[^?]*%3F/.test(client.location?.[0]),
  ),
];
