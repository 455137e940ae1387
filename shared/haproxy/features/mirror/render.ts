import { mirrorUse } from "../../../routing/backends/targets.ts";
import type { RouteBuilder } from "../../builders/route.ts";
import type { TrafficFeature } from "../../feature.ts";
import { when } from "../../proxy-rules.ts";
import { awaitLargeBody, declaresTooMuch } from "../large-bodies/render.ts";
import { urlDestination } from "../relay/destination.ts";
import { subrequestLines } from "../relay/render.ts";
import { resolution } from "../remote/external-name.ts";
import { IS_STREAM } from "../request-body.ts";
import { explainServiceMirrors, MIRROR_TO_SERVICES, storeServiceMirrors } from "./services.ts";

/** A copy leaves from the frontend, so it would also be made of a request that such a guard goes on to refuse. */
function hasGuardInBackend({ inputs, servingBackends }: RouteBuilder): boolean {
  return servingBackends.some((request) => inputs.features.some((one) => one.guardsBackend?.(inputs, request)));
}

export const mirror: TrafficFeature = {
  rules: (context) => ({
    mirror: [
      // A body that is declared too long is not waited for, since it would not be copied anyway.
      // Nor does a client queue for the sake of a copy.
      awaitLargeBody(context, [when("route_mirror_body").and`!${IS_STREAM} !${declaresTooMuch(context)}`], {
        queues: false,
      }),
      when("route_mirror").request`lua.mirror`,
    ],
    serviceMirrors: context.settings.gateways.enabled && MIRROR_TO_SERVICES,
  }),
  // For a mirror that is an ExternalName.
  preloaded: ({ settings }) => (settings.gateways.enabled ? [{ ...resolution(), ...subrequestLines(settings) }] : []),
  explain: { serviceMirrors: explainServiceMirrors },
  route(route) {
    const { mirror: wanted, serviceMirrors, externalAuth, requestBuffering } = route.policy;
    if ((wanted ?? serviceMirrors) && hasGuardInBackend(route)) {
      const cause = "nothing is mirrored, as a copy would leave before the custom guard in the route's backend has run";
      const remedy = "Remove the mirror, or use a built-in guard or a frontend one in place of that.";
      return route.report("warning", "NoEffect", { cause, remedy });
    }
    storeServiceMirrors(route);
    if (!wanted) return;
    const { url, withBody } = wanted;
    const { timeout, maxInFlight } = route.settings.mirror;
    const destination = urlDestination(route, url, { timeout, use: mirrorUse(route.object.namespace) });
    if ("cause" in destination) {
      const cause = `nothing is mirrored, as the target is refused: ${destination.cause}`;
      route.report("error", "ForbiddenTarget", { ...destination, cause });
      return;
    }
    const withPort = wanted.namesPort && url.port && destination.host ? [`${destination.host}:${url.port}`] : undefined;
    route.flag("route_mirror");
    if (withBody && requestBuffering !== false) route.flag("route_mirror_body");
    route.data("mirror", {
      destination,
      path: url.path.length > 0 ? route.bind(url.path) : [{ value: "requestUri" }],
      host: wanted.hostHeader ? route.bind(wanted.hostHeader) : withPort,
      withBody,
      maxInFlight,
      identityHeaders: externalAuth?.identityHeaders ?? [],
    });
  },
};
