// The differences of snippets. Those that one directive shows are tested as it is translated.

import { nginx } from "../../annotations/nginx/dialect.ts";
import { SNIPPET_DIFFERENCES } from "../../annotations/nginx/snippets/differences.ts";
import { canRefuse } from "../../routing/program.ts";
import { type Difference, each, type Moved } from "./difference.ts";

const SERVER_SNIPPET = `${nginx.prefix}server-snippet`;

function hasNeighbours({ cluster, view }: Moved): boolean {
  return view.hosts.some((name) => (cluster.ingresses.hosts.get(name)?.owners.length ?? 0) > 1);
}

function optionsOfServer(one: Moved): string | undefined {
  const fields = one.view.setBy.flatMap(({ key, field }) => (key === SERVER_SNIPPET ? field : []));
  const own = fields.filter((field) => !/^(host\.|externalAuth$)/.test(field));
  return own.length > 0 && hasNeighbours(one)
    ? `Its server-snippet sets ${own.join(", ")} for its own paths alone. Repeat those directives on the host's other Ingresses.`
    : undefined;
}

function refusalsOfAdmin({ cluster, view: { policy } }: Moved): string | undefined {
  const refuses = Object.values(cluster.global.programs ?? {}).some((block) => block && canRefuse(block));
  return refuses && (policy.program || policy.host?.program)
    ? "What the controller ConfigMap's snippets refuse stays refused, whatever this Ingress's snippets allow or set."
    : undefined;
}

export const OF_SNIPPETS: readonly Difference[] = [
  ...Object.values(SNIPPET_DIFFERENCES).map(
    (one): Difference => ({ ...one, code: "BehaviourDiffers", original: "ingress-nginx", isInVerdict: true }),
  ),
  {
    code: "SharedHost",
    original: "ingress-nginx",
    topic: "Options in a `server-snippet`",
    summary:
      "A directive such as `real_ip_header` or `limit_req_status` holds for its own Ingress, and not for the host's others.",
    affects: each(optionsOfServer),
  },
  {
    code: "SaferDefault",
    original: "ingress-nginx",
    topic: "Refusals in the ConfigMap's snippets",
    summary:
      "No Ingress's snippet lifts them. An Ingress's allowlist still replaces an `allow` and `deny` outside locations.",
    affects: each(refusalsOfAdmin),
  },
];
