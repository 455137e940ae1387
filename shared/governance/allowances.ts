// What a policy leaves open, in words. Refusals and `hawser annotations` both say it.
import { isSnippetKey, NOT_SHOWN, withoutUrlCredentials } from "../base/confidential.ts";
import { shortList } from "../base/findings.ts";
import { isExclusion } from "../base/globs.ts";
import type { AdminPolicy } from "../settings/policies.ts";

/** Undefined where the policy has no list of annotations. */
export function allowedAnnotations({ allowAnnotations, denyAnnotations = [] }: AdminPolicy): string | undefined {
  const denied = denyAnnotations.length > 0 ? shortList(denyAnnotations) : undefined;
  if (!allowAnnotations) return denied && `every annotation but ${denied}`;
  if (allowAnnotations.length === 0) return "none of hawser's annotations";
  return `only ${shortList(allowAnnotations)}${denied ? `, less ${denied}` : ""}`;
}

/** Undefined where the policy allows no host, or does not limit them. */
export function allowedHosts({ hosts = [] }: AdminPolicy): string | undefined {
  return hosts.join(hosts.some(isExclusion) ? ", " : " or ") || undefined;
}

export function shownDefault(annotation: string, value: string): string {
  return isSnippetKey(annotation) ? NOT_SHOWN : withoutUrlCredentials(value);
}
