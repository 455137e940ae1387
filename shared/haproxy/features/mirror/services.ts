import { keyOf } from "../../../base/objects.ts";
import type { RouteBuilder } from "../../builders/route.ts";
import type { Trace } from "../../explain/trace.ts";
import { when } from "../../proxy-rules.ts";
import { upstreamDestination } from "../relay/destination.ts";

export const MIRROR_TO_SERVICES = when("route_service_mirrors").request`lua.mirror_to_services`;

export function storeServiceMirrors(route: RouteBuilder): void {
  const { serviceMirrors = [], requestBuffering } = route.policy;
  if (serviceMirrors.length === 0) return;
  const { timeout, maxInFlight } = route.settings.mirror;
  route.flag("route_service_mirrors");
  if (requestBuffering !== false) route.flag("route_mirror_body");
  const mirrors = serviceMirrors.map(({ target, upstream, chance }) => {
    return { destination: upstreamDestination(route, target, upstream, timeout), chance, maxInFlight, withBody: true };
  });
  route.data("service-mirrors", mirrors);
}

export function explainServiceMirrors(trace: Trace): void {
  if (!trace.flags.has("route_service_mirrors")) return;
  for (const { target, chance } of trace.policy.serviceMirrors ?? []) {
    const share = chance ? `, for ${chance.weight} in ${chance.total} requests` : "";
    const detail = `a copy goes to Service ${keyOf(target)} port ${target.port}${share}`;
    trace.note(trace.rewrites, "mirror", detail, "serviceMirrors");
  }
}
