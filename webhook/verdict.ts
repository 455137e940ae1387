import { SERVICE_UPDATE_CHECKS } from "../shared/annotations/catalog.ts";
import { isGatewayKind } from "../shared/api/kinds.ts";
import type { Cluster } from "../shared/app/cluster.ts";
import { judge as judgeIn } from "../shared/app/judge.ts";
import { among, checkFailure, describeObject, type Finding, finding, isError } from "../shared/base/findings.ts";
import { isRoute } from "../shared/base/gateway-objects.ts";
import { type AnyObject, NOT_CREATED_YET } from "../shared/base/objects.ts";
import { harmDoneBy, hostsTakenBy } from "../shared/sources/ingress/dry-run.ts";
import { viewOfGuest } from "../shared/sources/ingress/guests.ts";
import { describeHost } from "../shared/sources/ingress/paths.ts";
import { nameOf } from "../shared/sources/ingress/view.ts";

type Judge = (object: AnyObject) => Finding[];

/** The warnings that say that another Ingress was there first. */
const LOST_CLAIMS = new Set(["AliasIgnored", "CanaryIgnored", "DefaultBackendIgnored"]);

function asYoungest(object: AnyObject): AnyObject {
  return { ...object, metadata: { ...object.metadata, creationTimestamp: NOT_CREATED_YET } };
}

/** The findings on an object as it stands. `base` is the text of `--settings`. */
export function findingsOf(cluster: Cluster, base: string, object: AnyObject): Finding[] {
  try {
    return judgeIn(cluster, object, { base });
  } catch (error) {
    return [checkFailure(object, error)];
  }
}

/** What an update adds is judged as if the object were new, so that it cannot take a younger Ingress's routes. */
function findingsOn(judge: Judge, object: AnyObject, previous: AnyObject | undefined): Finding[] {
  const asNew = judge(asYoungest(object));
  if (!previous || !asNew.some((one) => isError(one) || LOST_CLAIMS.has(one.code))) return asNew;

  const goesByAge = object.kind === "Ingress" || object.kind === "Service" || isGatewayKind(object.kind);
  const asStored = goesByAge ? judge(object) : asNew;
  const [isStanding, wasThere] = [among(asStored), among(judge(asYoungest(previous)))];
  const added = asNew.filter((one) => !wasThere(one));
  const displacing = added
    .filter((one) => LOST_CLAIMS.has(one.code) && !isStanding(one))
    .map((one): Finding => ({ ...one, severity: "error", message: `${one.message} An update may not displace it.` }));
  const refusals = [...added.filter(isError), ...displacing];
  const isRefusal = among(refusals);
  const asOldFault = (one: Finding): Finding =>
    isError(one) ? { ...one, severity: "warning", message: `${one.message} (Not refused: it was already so.)` } : one;
  return [...refusals, ...asStored.filter((one) => !isRefusal(one)).map(asOldFault)];
}

/** Errors for an update that harms other Ingresses. The first on a host decides its certificate and settings. */
function displacements(cluster: Cluster, object: AnyObject): Finding[] {
  const guest = isRoute(object) ? cluster.gateways.guestOf(object) : undefined;
  const view = object.kind === "Ingress" ? cluster.ingresses.view(object) : guest && viewOfGuest(guest);
  if (!view) return [];
  const displaced = harmDoneBy(cluster.ingresses, view).map(({ code, object: rival, message }) =>
    finding("error", code, view.ref, {
      cause: `this would displace ${describeObject(rival)}, which would be told: ${message}`,
      remedy: `Change that ${rival.kind} first.`,
    }),
  );
  const taken = hostsTakenBy(cluster.ingresses, view).map(({ name, owners: [holder] }) =>
    finding("error", "HostConflict", view.ref, {
      cause: `being older than ${nameOf(holder)}, this would take over the certificate and host-wide settings of ${describeHost(name)}`,
      remedy: `Put that host into a new ${object.kind}, which can share it.`,
    }),
  );
  return displaced.length > 0 ? displaced : taken;
}

/** The findings on a submitted object. Those that are errors refuse it. `base` is the text of `--settings`. */
export function verdictOn(cluster: Cluster, base: string, object: AnyObject, previous?: AnyObject): Finding[] {
  const findings = findingsOn((one) => findingsOf(cluster, base, one), object, previous);
  if (!previous || findings.some(isError)) return findings;
  const changes =
    object.kind === "Service" && previous.kind === "Service"
      ? SERVICE_UPDATE_CHECKS.flatMap((check) => check(object, previous))
      : [];
  return [...displacements(cluster, object), ...changes, ...findings];
}

/** What warn-only mode makes of a verdict. Would-be refusals come first, since warnings may not all fit. */
export function asWarnings(findings: Finding[]): Finding[] {
  const downgraded = findings
    .filter(isError)
    .map(
      (one): Finding => ({ ...one, severity: "warning", message: `would be refused: [${one.code}] ${one.message}` }),
    );
  return [...downgraded, ...findings.filter((one) => !isError(one))];
}
