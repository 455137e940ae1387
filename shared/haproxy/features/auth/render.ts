import { digest } from "../../../base/digest.ts";
import type { FindingCode } from "../../../base/finding-codes.ts";
import { quote } from "../../../base/findings.ts";
import { keyOf } from "../../../base/objects.ts";
import { headerName, InvalidValue, NO_NOTES } from "../../../base/parser.ts";
import { type Code, cfg } from "../../../base/printer.ts";
import { authUse } from "../../../routing/backends/targets.ts";
import type { ExternalAuth } from "../../../routing/policy.ts";
import type { Text, TextMap } from "../../../routing/text.ts";
import type { RouteBuilder } from "../../builders/route.ts";
import { escapeBytes } from "../../explain/request.ts";
import { deny, type TrafficFeature } from "../../feature.ts";
import { plainReply } from "../../page-text.ts";
import { when } from "../../proxy-rules.ts";
import { isExemptFromAuthentication } from "../exemption.ts";
import { HEADERS_FROM_DATA, IS_SUCCESS } from "../headers/fixed-headers.ts";
import { urlDestination } from "../relay/destination.ts";
import { followsFromCredentials, RECALL_IDS_MAP, RECALL_MAP, recallRules } from "./recall.ts";

/** As many as auth.lua passes on. */
const COOKIES = Array.from({ length: 32 }, (_, position) => `txn.auth_cookie_${position + 1}`);

const TOO_LONG = cfg`return ${plainReply(414, "414 URI Too Long")}`;

const verdictIs = (verdict: string): Code => cfg`{ var(txn.auth_verdict) -m str ${verdict} }`;

const asks = when("route_auth");
const HAS_VERDICT = cfg`{ var(txn.auth_verdict) -m found }`;

/** Only the verdict `pass` lets a request through, so a script that fails refuses it. */
const rules = [
  asks.and`!${HAS_VERDICT}`.request`lua.authenticate`,
  asks.and`${verdictIs("sign-in")}`.request`
    set-var(txn.denied_by) str(external_auth)
    redirect code 302 location %[var(txn.auth_location)]`,
  deny(401, "external_auth", asks.and`${verdictIs("unauthorized")}`),
  deny(403, "external_auth", asks.and`${verdictIs("forbidden")}`),
  deny(414, "url_size", asks.and`${verdictIs("too-long")}`, TOO_LONG),
  deny(500, "external_auth_failed", asks.and`!${verdictIs("pass")}`),
];

const responseRules = [
  asks.and`{ var(txn.auth_challenge) -m found }`.afterResponse`set-header www-authenticate %[var(txn.auth_challenge)]`,
  asks.and`{ var(txn.auth_cookie_1) -m found }`.and`${IS_SUCCESS}`
    .afterResponse`set-var(txn.auth_sends_cookies) bool(true)`,
  COOKIES.map(
    (cookie) =>
      asks.and`{ var(${cookie}) -m found }`.and`{ var(txn.auth_sends_cookies) -m found }`
        .afterResponse`add-header set-cookie %[var(${cookie})]`,
  ),
];

function headersFrom(route: RouteBuilder, source: TextMap): ExternalAuth["requestHeaders"] {
  const configMap = route.cluster.objects.ConfigMap.get(keyOf(source));
  const close = (code: FindingCode, fault: string): [] => {
    route.close(code, { cause: `ConfigMap ${keyOf(source)}, for the authentication request's headers, ${fault}` });
    return [];
  };
  if (!configMap) return close("ConfigMapNotFound", "does not exist");
  return Object.entries(configMap.data ?? {}).flatMap(([name, value]) => {
    try {
      return [
        { name: headerName.parse(name, NO_NOTES).toLowerCase(), value: source.parse(value, name, source.variables) },
      ];
    } catch (error) {
      if (!(error instanceof InvalidValue)) throw error;
      return close("InvalidConfigMap", `has a bad entry ${quote(name)} (${error.message})`);
    }
  });
}

/** The service must judge by the host that was routed on, never by a forwarded one that the client may have chosen. */
function forService(route: RouteBuilder, text: Text): Text {
  const isHost = (part: Text[number]): boolean =>
    typeof part !== "string" && "value" in part && part.value === "hostHeader";
  return route.bind(text).map((part) => (isHost(part) ? { value: "header", name: "host" } : part));
}

function checkOf(route: RouteBuilder, auth: ExternalAuth) {
  const { timeout, appendPath, cacheEntries } = route.settings.externalAuth;
  const destination = urlDestination(route, auth.url, { timeout, use: authUse(route.object.namespace, auth) });
  if ("cause" in destination) {
    const cause = `the authentication URL is refused: ${destination.cause}`;
    route.close("ForbiddenTarget", { ...destination, cause });
    return undefined;
  }
  const headers = [...(auth.requestHeaderMap ? headersFrom(route, auth.requestHeaderMap) : []), ...auth.requestHeaders];
  const check = {
    destination,
    path: forService(route, auth.url.path),
    appendPath,
    method: auth.method,
    headers: headers.map(({ name, value }) => ({ name, value: forService(route, value) })),
    hasForwardedFor: route.policy.replacesForwardedHeaders === true,
    shortcuts: auth.shortcuts.map(({ when, status }) => ({
      status,
      when: when && { ...when, subject: forService(route, when.subject) },
    })),
    signIn: auth.signIn && route.bind(auth.signIn),
    passesRefusals: auth.passesRefusals,
    cookiesOnErrors: auth.cookiesOnErrors,
    requestsPerConnection: auth.requestsPerConnection,
    cache: auth.cache && {
      variables: route.bind(auth.cache.key).filter((part) => typeof part !== "string"),
      lifetimes: auth.cache.lifetimes,
      slots: cacheEntries,
    },
  };
  return { ...check, id: digest([route.key, check, auth]) };
}

export const externalAuth: TrafficFeature = {
  shortcuts: [
    {
      flag: "route_auth",
      rules: (isDue, context) => [recallRules(isDue, context), isDue.and`!${HAS_VERDICT}`.request`lua.authenticate`],
      isSettled: cfg`${verdictIs("pass")} !{ var(txn.auth_cookie_1) -m found }`,
    },
  ],
  maps: { "auth-cache.map": "scratch", [RECALL_MAP]: "scratch", [RECALL_IDS_MAP]: "values" },
  rules: () => ({ externalAuth: rules, authAnswer: responseRules }),
  route(route) {
    const { externalAuth: auth, authVariables, satisfyAny } = route.policy;
    if (!auth) return;
    // An exempt route asks nobody, but its backend still must not believe the client's identity headers.
    const check = isExemptFromAuthentication(route.rule) ? undefined : checkOf(route, auth);
    route.flag("route_auth");
    const variables = authVariables?.map(({ name, value }) => ({ name, value: route.bind(value) }));
    route.data("auth", { check, identityHeaders: auth.identityHeaders, variables, satisfyAny });

    if (!check?.cache || route.runtime.version < HEADERS_FROM_DATA) return;
    const needsScript = check.appendPath || check.shortcuts.length > 0 || variables?.length || satisfyAny;
    if (needsScript || !followsFromCredentials(check.cache.variables)) return;
    route.flag("route_auth_recall");
    route.value(RECALL_IDS_MAP, check.id);
  },
  explain: {
    externalAuth(trace) {
      const url = !trace.flags.has("route_without_authentication") && trace.policy.externalAuth?.url;
      if (!url) return;
      const { scheme = { value: "scheme" } as const, host, port, path } = url;
      const address = trace.expand([scheme, "://", ...host, port ? `:${port}` : "", ...path]);
      trace.guard("external-auth", `asks ${escapeBytes(address)}`, "externalAuth");
    },
  },
};
