import { digest } from "../../../base/digest.ts";
import type { RouteRule } from "../../../base/gateway-objects.ts";
import type { Field } from "../faults.ts";
import { durationOf, NOT_A_DURATION } from "./durations.ts";
import { applied, type Filtered, isToken, refused, skipped, together } from "./filtered.ts";

export function sessionsOf({ sessionPersistence: asked, matches = [] }: RouteRule, field: Field): Filtered {
  if (!asked) return applied({});
  // Two rules on one path must not overwrite each other's cookie.
  const { type = "Cookie", sessionName: name = `hawser-session-${digest(matches).slice(0, 8)}` } = asked;
  if (type !== "Cookie") return skipped([...field, "type"], "only a cookie can keep a session, so none is kept");
  if (!isToken(name)) return skipped([...field, "sessionName"], "is no name for a cookie, so no session is kept");
  const [lifetime, isPermanent] = [durationOf(asked.absoluteTimeout), asked.cookieConfig?.lifetimeType === "Permanent"];
  if (Number.isNaN(lifetime)) return refused([...field, "absoluteTimeout"], NOT_A_DURATION);
  if (isPermanent && lifetime === undefined) return refused(field, "a Permanent cookie needs an absoluteTimeout");
  const maxAgeSeconds = isPermanent && lifetime ? Math.ceil(lifetime / 1000) : undefined;
  const cookie = { name, secure: "on-https", maxAgeSeconds } as const;
  const cause = "a session lasts as long as its cookie, so this timeout is left out";
  const remedy = "Use an absoluteTimeout with cookieConfig.lifetimeType: Permanent.";
  return together([
    applied({ affinity: { cookie, isPinned: true, staysOnFailure: false } }),
    ...(lifetime && !isPermanent ? [skipped([...field, "absoluteTimeout"], cause, remedy)] : []),
    ...(asked.idleTimeout ? [skipped([...field, "idleTimeout"], cause, remedy)] : []),
  ]);
}
