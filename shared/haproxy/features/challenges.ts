import { keyOf } from "../../base/objects.ts";
import { ACME_CHALLENGES } from "../../base/paths.ts";
import { cfg } from "../../base/printer.ts";
import type { RouteBuilder } from "../builders/route.ts";
import { deny, type TrafficFeature } from "../feature.ts";
import { isExemptFromAuthentication } from "./exemption.ts";

/** A key authorization has under 100 bytes. */
const LONGEST_ANSWER = 1024;

/** The pod gets the decoded path, so it must hold nothing that could be decoded again. */
const TOKEN_PATH = `^${ACME_CHALLENGES}/[A-Za-z0-9_-]+\\z`;

/** A solver's route, or any other that is spared a guard because it lies where challenges do. */
export function isChallenge(route: Pick<RouteBuilder, "route" | "policy">): boolean {
  const { answersChallenge, password, externalAuth } = route.policy;
  if (answersChallenge) return true;
  const isGuarded = password ?? externalAuth;
  return !!isGuarded && isExemptFromAuthentication(route) && route.route.path.startsWith(ACME_CHALLENGES);
}

/** A challenge passes no guard, so it must be of no use as a way into an application: a bare GET, and a short text. */
export const challenges: TrafficFeature = {
  flags: ["route_challenge"],
  snippets: () => ({
    "frontend-filters-023-challenges": cfg`
      ${deny(403, "acme_challenge", cfg`route_challenge !{ method GET HEAD }`)}
      ${deny(403, "acme_challenge", cfg`route_challenge !{ internal.htx.has_eom }`)}
      ${deny(403, "acme_challenge", cfg`route_challenge { req.body_len gt 0 }`)}
      ${deny(403, "acme_challenge", cfg`route_challenge !{ var(txn.path) -m reg ${TOKEN_PATH} }`)}
      http-request set-pathq %[var(txn.path)] if route_challenge
      http-request del-header ${"^(?!host$)"} -m reg if route_challenge
      http-response wait-for-body time 5s if route_challenge
      http-response deny if route_challenge !{ internal.htx.has_eom }
      http-response deny if route_challenge { res.body_len gt ${LONGEST_ANSWER} }
      http-response del-header set-cookie if route_challenge
      http-response set-header content-type text/plain if route_challenge
      http-response set-header x-content-type-options nosniff if route_challenge`,
  }),
  route(route) {
    if (isChallenge(route)) route.flag("route_challenge");
  },
  backend(backend) {
    const key = keyOf(backend.request.target);
    if (backend.policy.answersChallenge || !backend.cluster.enforcedServices.get(key)?.isForChallengesOnly) return;
    backend.isClosed = true;
    backend.report("error", "PolicyViolation", {
      cause: `Service ${key} is exempt from policies as an ACME solver's, so other requests for it get 503`,
      remedy: "Give the Service another name, and take cert-manager's label off it.",
    });
  },
};
