import type { BackendRequest } from "./builder.ts";
import type { RouteBuilder } from "./route.ts";

/** The backends that may answer the route's requests: its own, then any canary's. */
export function servingBackends(route: RouteBuilder): BackendRequest[] {
  return route.fragment.backends.filter(({ ingress, mode }) => ingress && mode !== "tcp");
}

/** Stores a value for one of them, which Lua reads with `upstream.data(txn, name)` once the choice is made. */
export function backendData(route: RouteBuilder, backend: BackendRequest, name: string, value: unknown): void {
  route.data(`${name}|${backend.name}`, value);
}
