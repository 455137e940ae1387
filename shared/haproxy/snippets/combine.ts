import type { Table } from "../../base/incremental/graph.ts";
import { verbatim } from "../../base/printer.ts";
import { Builder, type Fragment, type RenderInputs } from "../builders/builder.ts";
import { BACKEND_ROUTES_MAP, INGRESS_BACKEND_MARK } from "../features/routing/redirected-backends.ts";
import { ROUTING_MAPS } from "../features/routing/render.ts";
import { type Flag, maskOf } from "../flags.ts";
import type { Item } from "../items.ts";
import { controllerRef } from "../render-config.ts";
import { type Rendered, settingsOrigin } from "./history.ts";
import type { Entry, Output } from "./output.ts";
import { BACKEND_DIRECTIVES, POINTS, pointOf, SPOE_FILE } from "./points.ts";

/** The admin's own backends have no guards, even with a name like an Ingress's. If one is an Ingress's, that wins. */
function openBackends({ lines, items }: Output): Item[] {
  const written = lines.flatMap((line) => /^(?:backend|listen)\s+([\w.:-]+)/.exec(line)?.[1] ?? []);
  return [...written, ...items.flatMap((item) => (item.kind === "backend" ? item.name : []))]
    .filter((name) => name.includes(INGRESS_BACKEND_MARK))
    .map((name) => ({ kind: "entry", map: BACKEND_ROUTES_MAP, key: name, value: `BACKEND:${name}|0|${name}` }));
}

/** What a snippet gives by itself. Where it names the same thing as a built-in or an object does, it wins. */
export function itemsOf(name: string, { output, origin }: Rendered): Item[] {
  const hasPlace = /^(global|proxy|sections|log-fields)$/.test(pointOf(name)?.prints ?? "");
  const lines = output.lines.map((line) => verbatim(line, origin));
  const text: Item[] = hasPlace && !name.startsWith(BACKEND_DIRECTIVES) ? [{ kind: "snippet", name, lines }] : [];
  // The origin changes with every output, which would make each entry and each patch a change.
  const isBlamed = ({ kind }: Item): boolean => kind === "backend" || kind === "profile";
  const own = [...text, ...output.items].map(
    (item): Item => ({ ...item, isAdmins: true, ...(isBlamed(item) && { origin }) }),
  );
  return [...own, ...openBackends(output)];
}

type Share =
  | { for: "ordered"; map: string; entries: Entry[] }
  | { for: "flags"; backend: string; flag: Flag }
  | { for: "spoe"; lines: string[] };

function sharesOf(name: string, { output }: Rendered): [string, Share][] {
  const isAgents = pointOf(name)?.prints === "spoe";
  return [
    ...output.ordered.map((part): [string, Share] => [`map ${part.map}`, { for: "ordered", ...part }]),
    ...output.flags.map(([backend, flag]): [string, Share] => [`flags ${backend}`, { for: "flags", backend, flag }]),
    ...(isAgents ? [[SPOE_FILE, { for: "spoe", lines: output.lines }] satisfies [string, Share]] : []),
  ];
}

function itemOf(shares: Share[]): Item | undefined {
  const [first] = shares;
  if (first?.for === "flags") {
    const value = maskOf(shares.flatMap((share) => ("flag" in share ? [share.flag] : [])));
    return { kind: "entry", map: ROUTING_MAPS.backendFlags, key: first.backend, value };
  }
  if (first?.for === "ordered") {
    const point = POINTS.find((candidate) => "map" in candidate && candidate.map === first.map);
    const role = point && "format" in point ? (point.format === "hosts" ? "hosts" : "routes") : "data";
    const ordered = shares.flatMap((share) => ("entries" in share ? share.entries : []));
    return { kind: "map", name: first.map, role, ordered };
  }
  const lines = shares.flatMap((share) => ("lines" in share ? share.lines : []));
  return { kind: "file", type: "plain", path: SPOE_FILE, content: `${lines.join("\n")}\n` };
}

/** The items that several snippets fill together, in the order of their names. */
export function combine<R extends { name: string; rendered?: Rendered }>(
  inputs: RenderInputs,
  results: Table<R>,
): Table<Fragment> {
  const { graph } = inputs.cluster;
  const groups = graph.group([results], ({ name, rendered }) => (rendered ? sharesOf(name, rendered) : []));
  return graph.derive(groups, (shares, key) => {
    const builder = new Builder(inputs, controllerRef(inputs));
    const origin = settingsOrigin(builder, key, shares);
    const [item, refusal] = [itemOf(shares), inputs.setAside.get(origin.part)];
    if (refusal !== undefined)
      builder.report("error", "SnippetFailed", { cause: `HAProxy refused ${key}: ${refusal}` });
    else if (item) builder.add({ ...item, origin, isAdmins: true });
    return builder.fragment;
  });
}
