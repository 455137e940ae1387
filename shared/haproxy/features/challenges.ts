import { ACME_CHALLENGES } from "../../base/paths.ts";
import type { PathMatch, Rule } from "../../routing/model.ts";
import { linesOf } from "../explain/request.ts";
import { deny, type TrafficFeature } from "../feature.ts";
import { when } from "../proxy-rules.ts";
import { isExemptFromAuthentication } from "./exemption.ts";

/** A key authorization has under 100 bytes. */
const LONGEST_ANSWER = 1024;

/** The pod gets the decoded path, so it must hold nothing that could be decoded again. */
const TOKEN_PATH = `^${ACME_CHALLENGES}/[A-Za-z0-9_-]+\\z`;

/** A solver's route, or any other that is spared a guard because it lies where challenges do. */
export function isChallenge({ rule }: { rule: PathMatch & Pick<Rule, "policy"> }): boolean {
  const { answersChallenge, password, externalAuth } = rule.policy;
  if (answersChallenge) return true;
  const isGuarded = password ?? externalAuth;
  return !!isGuarded && isExemptFromAuthentication(rule) && rule.path.startsWith(ACME_CHALLENGES);
}

const isSpared = when("route_challenge");

/** A challenge passes no guard, so it must be of no use as a way into an application: a bare GET, and a short text. */
export const challenges: TrafficFeature = {
  rules: () => ({
    challenges: [
      deny(403, "acme_challenge", isSpared.and`!{ method GET HEAD }`),
      deny(403, "acme_challenge", isSpared.and`!{ internal.htx.has_eom }`),
      deny(403, "acme_challenge", isSpared.and`{ req.body_len gt 0 }`),
      deny(403, "acme_challenge", isSpared.and`!{ var(txn.path) -m reg ${TOKEN_PATH} }`),
      isSpared.request`
        set-pathq %[var(txn.path)]
        del-header ${"^(?!host$)"} -m reg`,
      isSpared.response`wait-for-body time 5s`,
      isSpared.and`!{ internal.htx.has_eom }`.response`deny`,
      isSpared.and`{ res.body_len gt ${LONGEST_ANSWER} }`.response`deny`,
      isSpared.response`
        del-header set-cookie
        set-header content-type text/plain
        set-header x-content-type-options nosniff`,
    ],
  }),
  route(route) {
    if (isChallenge(route)) route.flag("route_challenge");
  },
  backend(backend) {
    const { cluster, policy, serviceKey } = backend;
    if (policy.answersChallenge || !cluster.services.get(serviceKey)?.isForChallengesOnly) return;
    backend.close("PolicyViolation", {
      cause: `Service ${serviceKey} is exempt from policies as an ACME solver's, so other requests for it get 503`,
      remedy: "Give the Service another name, and take cert-manager's label off it.",
    });
  },
  explain: {
    challenges(trace) {
      if (!isChallenge(trace)) return;
      const { method, path = trace.uri } = trace.request;
      const hasBody = Number(linesOf(trace.request, "content-length")[0]) > 0;
      if (!["GET", "HEAD"].includes(method) || hasBody)
        trace.answer(403, "a challenge is a GET or HEAD without a body");
      trace.uri = path;
    },
  },
};
