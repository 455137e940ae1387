import { digest } from "../../../base/digest.ts";
import { keyOf } from "../../../base/objects.ts";
import { cfg } from "../../../base/printer.ts";
import type { PasswordCheck } from "../../../routing/policy.ts";
import { usersOf } from "../../../routing/secrets/passwords.ts";
import type { RouteBuilder } from "../../builders/route.ts";
import { linesOf } from "../../explain/request.ts";
import type { Trace } from "../../explain/trace.ts";
import { deny, routeValue, script, type TrafficFeature } from "../../feature.ts";
import { plainReply } from "../../page-text.ts";
import { type Condition, type ProxyRule, when } from "../../proxy-rules.ts";
import { COUNTERS } from "../../stick-counters.ts";
import { isExemptFromAuthentication } from "../exemption.ts";
import { programsOf } from "../programs/blocks.ts";
import { blowfishState } from "./blowfish.ts";

/** Answers 401 with the challenge that the script left. */
export function challenge(condition: Condition): ProxyRule[] {
  const reply = cfg`${plainReply(401, "401 Unauthorized")} hdr www-authenticate %[var(req.challenge)]`;
  return deny(401, "basic_auth", condition, cfg`deny ${reply}`);
}

/** The routes whose pods get the password too. */
const PASSED_ON_MAP = "passed-passwords.map";

/** The right passwords, for all threads. lib/basic-auth.lua reads it. */
export const PASSWORD_TABLE = cfg`table passwords type string len 32 size 100k expire 7d store gpt0`;

function addUsers(route: RouteBuilder, check: PasswordCheck): void {
  const where = `Secret ${keyOf(check.secret)}`;
  const parsed = usersOf(route.cluster.objects.Secret.get(keyOf(check.secret)), check);
  if ("fault" in parsed) {
    const remedy =
      check.layout === "map"
        ? "Give it a key for each user, which holds the hash."
        : "Give it an htpasswd file under the key auth, or set auth-secret-type to auth-map.";
    route.close("InvalidAuthSecret", { cause: `${where} ${parsed.fault}`, remedy });
    return;
  }
  const { users, faults } = parsed;
  if (faults.length > 0 || users.length === 0) {
    const more = faults.length > 1 ? `, and ${faults.length - 1} more entries are faulty` : "";
    const outcome = users.length > 0 ? "those users cannot sign in" : "nobody can sign in";
    const cause = `in ${where}, ${faults[0] ?? "there is no user"}${more}, so ${outcome}`;
    const tool = check.scheme === "basic" ? "htpasswd -B" : "htdigest";
    route.report("warning", "UnusablePassword", { cause, remedy: `Write the entries with ${tool}.` });
  }
  if (users.some(({ hash }) => hash.startsWith("$2"))) route.luaValue("blowfish", blowfishState());
  route.luaValue("password-secret", digest(["passwords", route.runtime.fallbackCertificate]));
  route.flag("route_password");
  if (check.isPassedOn) route.value(PASSED_ON_MAP, 1);
  route.data("password", {
    scheme: check.scheme,
    realm: `"${check.realm.replace(/["\\]/g, "\\$&")}"`,
    hashes: Object.fromEntries(users.map(({ name, hash }) => [name, hash])),
    tenant: route.object.namespace,
    // Every replica derives the same key, so a nonce from one holds on all.
    nonceKey: check.scheme === "digest" ? digest(users) : undefined,
  });
}

const asks = when("route_password");

/** A snippet's `allow` is an access check too. */
function hasOtherWayIn(trace: Trace): boolean {
  const { satisfyAny, allowedSources, externalAuth } = trace.policy;
  return !!satisfyAny && (!!allowedSources || !!externalAuth || programsOf(trace).length > 0);
}

export const passwords: TrafficFeature = {
  maps: { [PASSED_ON_MAP]: "values" },
  // A request that waits for a hash computes the others' too, which may take longer than HAProxy's four seconds.
  snippets: () => ({ "global-settings-410-passwords": cfg`tune.lua.session-timeout 100s` }),
  rules: () => ({
    passwords: [
      script("check_password", asks.and`!{ var(txn.satisfied) -m found }`),
      asks.and`{ var(req.right_password) -m found }`.request`
        track-sc${COUNTERS.passwords} var(req.right_password) table localinstance/passwords
        sc-set-gpt0(${COUNTERS.passwords}) 1`,
      asks.and`route_satisfy_any { var(txn.user) -m found }`.request`set-var(txn.satisfied) bool(true)`,
      challenge(asks.and`!route_satisfy_any !{ var(txn.user) -m found }`),
    ],
    dropPassword: asks.and`!{ ${routeValue(PASSED_ON_MAP)} -m found }`.request`del-header authorization`,
  }),
  route(route) {
    if (route.policy.password && !isExemptFromAuthentication(route.rule)) addUsers(route, route.policy.password);
  },
  explain: {
    passwords(trace) {
      const check = !trace.flags.has("route_without_authentication") && trace.policy.password;
      trace.guard("password", check && `${check.scheme}, from Secret ${keyOf(check.secret)}`, "password");
      if (!check || !trace.request.headers) return;
      const [credentials = ""] = linesOf(trace.request, "authorization");
      if (credentials.toLowerCase().startsWith(`${check.scheme} `))
        trace.note(trace.unevaluated, "password", "the credentials are taken to be right", "password");
      else if (!hasOtherWayIn(trace)) trace.answer(401, `the request has no ${check.scheme} credentials`, "password");
    },
  },
};
