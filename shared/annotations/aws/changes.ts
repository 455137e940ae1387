import type { FindingCode } from "../../base/finding-codes.ts";
import { type Finding, finding, quote } from "../../base/findings.ts";
import { refOf, type Service } from "../../base/objects.ts";
import { listOf, singleLine, tryParse } from "../../base/parser.ts";
import type { Key } from "../declare.ts";
import { schemeOf } from "./access.ts";
import { aws, isForAwsController, writtenOn } from "./dialect.ts";

function schemeOn(service: Service): string | undefined {
  const peek = <T>({ name, parser }: Key<T>): T | undefined => tryParse(parser, writtenOn(service, name) ?? "");
  return schemeOf({ peek });
}

function subnetsOn(service: Service): string[] {
  return tryParse(listOf(singleLine), writtenOn(service, "subnets") ?? "") ?? [];
}

/** Warnings for an update that AWS will not follow, or will follow at a cost. They never refuse it. */
export function changeFindings(service: Service, previous: Service): Finding[] {
  const findings: Finding[] = [];
  const warn = (code: FindingCode, name: string, cause: string, remedy: string): void => {
    const details = { annotation: aws.prefix + name, value: writtenOn(service, name), cause, remedy };
    findings.push(finding("warning", code, refOf(service), details));
  };
  const isChanged = (name: string): boolean => writtenOn(service, name) !== writtenOn(previous, name);
  const hadBalancer = previous.spec?.type === "LoadBalancer" || isForAwsController(previous);
  const isChosenByType =
    !service.spec?.loadBalancerClass && (isForAwsController(service) || isForAwsController(previous));
  const anew = "Create a new Service instead.";

  if (hadBalancer && isChosenByType && isChanged("type")) {
    const cause = "should not change after creation: the old load balancer may be left behind, or misconfigured";
    warn("UnsafeChange", "type", cause, anew);
  }
  if (!isForAwsController(service) || !isForAwsController(previous)) return findings;
  if (isChanged("name")) warn("NoEffect", "name", "a change after creation has no effect", anew);

  // Without a scheme, the controller keeps the present one.
  const [scheme, earlier] = [schemeOn(service), schemeOn(previous)];
  if (scheme && scheme !== (earlier ?? "internal")) {
    const change = earlier ? `changes the scheme from ${earlier}, so` : "if this changes the scheme from internal,";
    const cause = `${change} AWS replaces the load balancer and its address`;
    warn("UnsafeChange", writtenOn(service, "scheme") ? "scheme" : "internal", cause, "Expect an outage.");
  }
  const subnets = subnetsOn(service);
  const dropped = subnets.length > 0 ? subnetsOn(previous).filter((subnet) => !subnets.includes(subnet)) : [];
  if (dropped.length > 0) {
    const cause = `drops ${dropped.map(quote).join(", ")}, which AWS may refuse for an existing load balancer`;
    warn("UnsafeChange", "subnets", cause, anew);
  }
  return findings;
}
