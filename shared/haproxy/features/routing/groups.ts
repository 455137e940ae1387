import { digest } from "../../../base/digest.ts";
import type { VirtualHost } from "../../../routing/model.ts";
import { portName } from "../gateways/scope.ts";

/** What `txn.host_match` holds for a request that this host takes. */
export function groupOf({ name, scope }: Pick<VirtualHost, "name" | "scope">): string {
  if (scope) return `${portName(scope)},${scope.listener},${name}`;
  return name.startsWith("~") ? `~${digest(name)}` : name.replace(/^\*\./, ".");
}
