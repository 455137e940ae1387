import type { TargetUrl } from "./policy.ts";
import { filledWith, type Text } from "./text.ts";

export function followsRequestHost({ host }: TargetUrl): boolean {
  return host.some((part) => typeof part !== "string" && "value" in part);
}

/** Whether the URL names the host that the client asked for, which this proxy serves. */
export function isOwnHost(url: TargetUrl): boolean {
  return url.host.length === 1 && url.port === undefined && followsRequestHost(url);
}

/** A URL's host, whose route variables are bound, for the requests to one served host. */
export function hostOn(host: Text, served: string): string {
  return filledWith(host, served).toLowerCase();
}
