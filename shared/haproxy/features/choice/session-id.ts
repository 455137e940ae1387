import { digest } from "../../../base/digest.ts";
import type { Backend } from "../../../routing/model.ts";

/** What a session cookie ends in. Ingresses that share a Service port share their sessions. */
export function sessionIdOf({ namespace, name, port }: Backend["target"]): string {
  return digest([namespace, name, port]).slice(0, 12);
}
