import { cfg } from "../../../base/printer.ts";
import type { TrafficFeature } from "../../feature.ts";
import { plainReply } from "../../page-text.ts";
import { ROUTING_MAPS } from "../routing/render.ts";
import { GATEWAY_HOST_MAP, NAME_PORT } from "./scope.ts";
import { STREAM_MAP } from "./streams.ts";

/** The group of a request whose connection was made for another listener. See gateways.lua. */
const MISDIRECTED = "gateway:misdirected";

const statusBackend = (status: number): string => `hawser-status-${status}`;

/** Names a rule that redirects in the log. No request gets as far as this backend. */
const REDIRECTS = "hawser-redirect";

const ANSWERS = cfg`
  backend ${REDIRECTS} from hawser
  http-request deny deny_status 500
  backend ${statusBackend(421)} from hawser
  http-request return ${plainReply(421, "421 Misdirected Request")}
  ${[500, 503].map(
    (status) => cfg`
      backend ${statusBackend(status)} from hawser
      http-request set-var(txn.denied_by) str(no_backend)
      http-request deny deny_status ${status}`,
  )}`;

/** What all Gateways share. ports.ts and streams.ts render each one's own. */
export const gateways: TrafficFeature = {
  maps: { [GATEWAY_HOST_MAP]: "hosts", [STREAM_MAP]: "routes" },
  snippets: ({ settings: { gateways } }) => ({
    "http-bind-extra-011-gateways": gateways.enabled && NAME_PORT,
    "https-bind-extra-011-gateways": gateways.enabled && NAME_PORT,
    "backends-950-gateway-answers": gateways.enabled && ANSWERS,
  }),
  global(builder) {
    const backend = statusBackend(421);
    if (builder.settings.gateways.enabled)
      builder.entry(ROUTING_MAPS.unmatched, MISDIRECTED, `BACKEND:${backend}|0|${backend}`);
  },
  route(route) {
    const { fixedStatus, redirect } = route.policy;
    if (fixedStatus) route.backend = redirect?.changes ? REDIRECTS : statusBackend(fixedStatus);
  },
  explain: {
    routing(trace) {
      const { chance } = trace.rule.conditions ?? {};
      const detail =
        chance &&
        `this holds for ${chance.weight} in ${chance.total} requests, and the rest go to the rule's other backends`;
      if (detail) trace.unevaluated.push({ name: "weights", detail, sources: [] });
    },
    dispatch(trace) {
      const { fixedStatus } = trace.policy;
      if (fixedStatus) trace.answer(fixedStatus, "the rule has no usable backend, or a filter that cannot be applied");
    },
  },
};
