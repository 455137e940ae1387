import { digest } from "../../../base/digest.ts";
import { type Block, mapBlocks } from "../../../routing/program.ts";
import type { RouteBuilder } from "../../builders/route.ts";
import { script, type TrafficFeature } from "../../feature.ts";
import { when } from "../../proxy-rules.ts";
import { meterIf } from "../meter/render.ts";

/*
 * Only a Lua filter can change a body. It stands behind the meter, where it costs no other request anything, and sees
 * the body before that is compressed or paced.
 */

/** The filter has none of the request's data, so each list is stored under an id, which the request hands over. */
export function withStoredSubstitutions(route: RouteBuilder, whole: Block): Block {
  return mapBlocks(whole, (block) => {
    if (!block.substitutions) return block;
    const id = digest(block.substitutions);
    route.luaValue(`substitutions|${id}`, block.substitutions);
    route.flag("route_substitutes");
    return { ...block, substitutions: undefined, substitutionsId: id };
  });
}

const substitutes = when("route_substitutes");

export const substitutions: TrafficFeature = {
  rules: () => ({
    substitutions: [
      script("choose_substitutions", substitutes.and`!{ req.hdr(upgrade) -m found }`),
      meterIf(substitutes.and`{ var(txn.substitutions) -m found }`),
    ],
  }),
};
