import { expect } from "vitest";
import { nginxIngress } from "../../lab/suite.js";

export const WEB = "http://web.default.svc.cluster.local";
export const API = "http://api.default.svc.cluster.local";
export const SSO = "http://sso.default.svc.cluster.local";
export const BOTH_BACKENDS = ["/", { path: "/api", service: "api" }];

/** Beside `server` and `location`, the options are those of `ingress`. */
export function withSnippets(name, { server, location, nginx, ...options }) {
  const own = { ...(server && { "server-snippet": server }), ...(location && { "configuration-snippet": location }) };
  return nginxIngress(name, { ...options, nginx: { ...own, ...nginx } });
}

/** They say how a message travels, or when, and the tests of the wire compare them. */
const OF_THE_HOP = ["connection", "keep-alive", "date", "content-length", "transfer-encoding", "x-request-id"];

function without(headers, names) {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !names.includes(name)));
}

/** What the client and the pod saw. A default page's wording is left out, with the headers that describe it. */
export function seenIn({ status, headers, text, echo }, declared = []) {
  const isDefaultPage = !echo && (text === "" || /<title>\d{3} |<h1>\d{3} |^\d{3} Not Found/.test(text));
  const own = without(headers, [...OF_THE_HOP, ...(isDefaultPage ? ["content-type", "cache-control"] : [])]);
  // It lies a fixed time ahead, of a clock that may tick between two requests.
  if (own.expires) own.expires = Math.round((Date.parse(own.expires) - Date.now()) / 60_000) + 0;
  const pod = echo && { ...echo, headers: without(echo.headers, [...OF_THE_HOP, ...declared]) };
  return { status, headers: own, pod, text: isDefaultPage || echo ? undefined : text };
}

/** Returns what both gave. `declared` are the pod's headers for which the manual declares a difference. */
export async function expectAlike(lab, url, { declared, ...options } = {}) {
  const [original, own] = await Promise.all([lab.nginx, lab.proxy].map((one) => one.request(url, options)));
  const seen = seenIn(own, declared);
  expect(seen, `${url} ${JSON.stringify(options).slice(0, 300)}`).toEqual(seenIn(original, declared));
  return seen;
}
