// The faults of filters, timeouts and retries. Objects from files have not passed the CRD's validation.
import { expect, test } from "vitest";
import { judge } from "../../shared/app/judge.ts";
import { NGINX, service } from "../lab/objects.js";
import { gateway, listener, route, rule, to, withGateways } from "../lab/routes.js";
import { desiredUnder } from "./model.js";

const BASE = [gateway("edge", [listener("HTTP", 80)]), ...service("web")];
const filter = (type, asked) => ({ type, [type.replace(/^(URL|CORS|R)/, (start) => start.toLowerCase())]: asked });
const having = (...filters) => ({ filters });
const redirect = (asked) => ({ backendRefs: [], ...having(filter("RequestRedirect", asked)) });
const rewrite = (path) => having(filter("URLRewrite", { path }));
const headers = (asked) => having(filter("RequestHeaderModifier", asked));
const mirror = (asked) => having(filter("RequestMirror", { backendRef: to("web"), ...asked }));
const PREFIX = { type: "ReplacePrefixMatch", replacePrefixMatch: "/" };

function verdict(fields, { settings, kind } = {}) {
  const { cluster } = desiredUnder(withGateways(settings), BASE);
  const rules = [{ ...rule(), ...(kind && { matches: undefined }), ...fields }];
  const findings = judge(cluster, route("shop", { kind, rules }));
  return findings.map(({ code, message }) => `${code} ${message}`);
}

test.each([
  [having({ type: "URLRewrite" }), "needs urlRewrite"],
  [having({ ...filter("CORS", {}), urlRewrite: {} }), "does not go with"],
  [having(filter("CORS", {}), filter("CORS", {})), "only once.*IncompatibleFilters"],
  [{ backendRefs: [], ...having(filter("RequestRedirect", {}), filter("URLRewrite", {})) }, "exclude each other"],
  [having(filter("RequestRedirect", {})), "no backendRefs"],
  [redirect({ statusCode: 200 }), "one of 301"],
  [redirect({ scheme: "ftp" }), "http or https"],
  [redirect({ port: 0 }), "not a port"],
  [redirect({ hostname: "a|b" }), "not a host name"],
  [rewrite({ type: "ReplaceFullPath" }), "needs replaceFullPath"],
  [rewrite({ type: "Regex" }), "the type must be"],
  [{ matches: [{ path: { type: "Exact", value: "/a" } }], ...rewrite(PREFIX) }, "needs a PathPrefix match"],
  [headers({ remove: ["a b"] }), "not a header name"],
  [headers({ set: [{ name: "a", value: 1 }] }), "needs a value"],
  [having(filter("CORS", { allowOrigins: ["a.test"] })), "not an origin"],
  [having(filter("CORS", { allowMethods: ["*", "GET"] })), "must stand alone"],
  [mirror({ percent: 1, fraction: { numerator: 1 } }), "not both"],
  [mirror({ fraction: { numerator: 3, denominator: 2 } }), "the share"],
  [{ timeouts: { request: "1.5s" } }, "not a duration"],
  [{ timeouts: { request: "1s", backendRequest: "1s1ms" } }, "longer than"],
  [{ retry: { codes: [302] } }, "400 to 599"],
  [{ sessionPersistence: { cookieConfig: { lifetimeType: "Permanent" } } }, "needs an absoluteTimeout"],
])("%j is not accepted: %s", (fields, words) => {
  expect(verdict(fields)).toEqual([expect.stringMatching(new RegExp(`^NotAccepted .*${words}`))]);
});

test("a GRPCRoute has no filters for URLs", () => {
  expect(verdict(rewrite(PREFIX), { kind: "GRPCRoute" })).toEqual([expect.stringMatching(/^NotAccepted .*no filter/)]);
});

test.each([
  [headers({ remove: ["Transfer-Encoding"] }), "only the proxy"],
  [headers({ add: [{ name: "Host", value: "a" }] }), "one Host"],
  [headers({ set: [{ name: "a", value: "b\r\nc: d" }] }), "control character"],
  [{ retry: { attempts: 101 } }, "100 times at most"],
  [{ sessionPersistence: { type: "Header" } }, "only a cookie"],
  [{ sessionPersistence: { absoluteTimeout: "1h" } }, "as long as its cookie"],
])("%j is served in part: %s", (fields, words) => {
  expect(verdict(fields)).toEqual([expect.stringMatching(new RegExp(`^PartiallyInvalid .*${words}`))]);
});

test.each([
  ["mirror-target", mirror()],
  ["rewrite-target", rewrite(PREFIX)],
  ["permanent-redirect", redirect({})],
  ["enable-cors", having(filter("CORS", {}))],
  ["upstream-vhost", having(filter("URLRewrite", { hostname: "a.test" }))],
  ["proxy-read-timeout", { timeouts: { request: "0s" } }],
  ["proxy-next-upstream-tries", { retry: {} }],
  ["affinity", { sessionPersistence: {} }],
])("where %s is denied, so is its work", (name, fields) => {
  const settings = { policies: [{ name: "p", denyAnnotations: [NGINX + name] }] };
  expect(verdict(fields)).toEqual([]);
  expect(verdict(fields, { settings })).toEqual([expect.stringMatching(/^PolicyViolation/)]);
});
