import type { Graph, Table } from "../../base/incremental/graph.ts";
import type { AnyObject } from "../../base/objects.ts";
import { verbatim } from "../../base/printer.ts";
import type { TemplateError } from "../../base/template/values.ts";
import type { ClusterReader } from "../../routing/cluster-reader.ts";
import { SETTINGS_KEY } from "../../settings/read.ts";
import type { Settings } from "../../settings/schema.ts";
import type { BackendBuilder } from "../builders/backend.ts";
import { Builder, type Fragment, type RenderInputs } from "../builders/builder.ts";
import { controllerRef } from "../render-config.ts";
import { objectFinding } from "./check.ts";
import { combine, itemsOf } from "./combine.ts";
import { History, type Rendered } from "./history.ts";
import { BACKEND_DIRECTIVES, pointOf } from "./points.ts";
import type { AdminSources, ClusterSources, Definition, Lookup } from "./sources.ts";

/** A group of settings as a table, so that a change to one value reaches only those who read it. */
function tracked<V>(graph: Graph, values: () => Readonly<Record<string, V>>): Lookup<V> & { table: Table<V[]> } {
  const all = graph.single(values);
  const table = graph.group([all], (record) => Object.entries(record));
  const names = graph.derive(all, (record) => Object.keys(record).sort());
  return { table, names: () => names.get("") ?? [], get: (name) => table.get(name)?.[0] };
}

/** Of the Ingresses, snippets see only those of hawser's classes. */
function clusterSourcesOf(cluster: ClusterReader): ClusterSources {
  const isVisible = (object: AnyObject | undefined): object is AnyObject =>
    object !== undefined && (object.kind !== "Ingress" || cluster.isOwnClass(object));
  return {
    list: (kind) =>
      cluster.objects[kind]
        .entries()
        .map(([, object]) => object)
        .filter(isVisible),
    get: (kind, key) => [cluster.objects[kind].get(key)].find(isVisible),
    endpoints: (target) => cluster.endpoints(target),
    addresses: () => cluster.addresses.get(),
  };
}

function reportFailure(builder: Builder, name: string, fault: TemplateError | string, rendered?: Rendered): void {
  const place = typeof fault === "string" ? [] : [fault.line && `line ${fault.line}`, fault.subject].filter(Boolean);
  const reason = typeof fault === "string" ? `HAProxy refused it: ${fault}` : fault.message;
  const cause = `${[SETTINGS_KEY, `templateSnippets.${name}`, ...place].join(", ")}: ${reason}`;
  const remedy = rendered ? "Its last good output keeps serving." : "It is left out until it renders.";
  builder.report("error", "SnippetFailed", { cause, remedy }, controllerRef(builder.inputs));
}

/** The admin's `templateSnippets`, each rendered again only when something that it read changes. */
export class LiveSnippets {
  readonly fragments: Table<Fragment>[];
  readonly #admin: AdminSources;
  readonly #cluster: ClusterSources;
  readonly #forBackends: Table<[string, Definition][]>;
  readonly #backendHistories = new Map<string, Map<string, History>>();
  readonly #failing = new Set<string>();

  constructor(inputs: RenderInputs) {
    const { graph, configuration } = inputs.cluster;
    const settings = (): Settings => configuration.get().settings;
    const definitions = tracked(graph, () => settings().templateSnippets);
    this.#admin = {
      definitions,
      settings: tracked<unknown>(graph, settings),
      extraContext: tracked(graph, () => settings().extraContext),
    };
    this.#cluster = clusterSourcesOf(inputs.cluster);
    this.#forBackends = graph.single(() =>
      definitions.table
        .entries()
        .flatMap(([name, [definition]]): [string, Definition][] =>
          definition && name.startsWith(BACKEND_DIRECTIVES) ? [[name, definition]] : [],
        ),
    );

    const histories = new Map<string, History>();
    definitions.table.subscribe((name, definition) => {
      if (definition) return;
      for (const some of [histories, this.#failing, ...this.#backendHistories.values()]) some.delete(name);
    });
    const results = graph.derive(definitions.table, ([definition], name) => {
      if (!definition || name.startsWith(BACKEND_DIRECTIVES) || pointOf(name)?.prints === "for-others") return;
      const builder = new Builder(inputs, controllerRef(inputs));
      const history = histories.get(name) ?? new History();
      histories.set(name, history);
      const { rendered, fault } = history.render(builder, {
        name,
        definition,
        admin: this.#admin,
        cluster: this.#cluster,
      });
      this.#failing[fault ? "add" : "delete"](name);
      if (fault) reportFailure(builder, name, fault, rendered);
      return {
        name,
        rendered,
        items: [...builder.fragment.items, ...(rendered ? itemsOf(name, rendered) : [])],
        backends: [],
      };
    });
    this.fragments = [
      graph.derive(results, ({ items, backends }): Fragment => ({ items, backends })),
      combine(inputs, results),
    ];
  }

  /** Whether any snippet's output is not the one that its template asks for. As of the last `settle`. */
  get isFailing(): boolean {
    return this.#failing.size > 0;
  }

  /** Adds the `backend-directives-*` snippets to an Ingress's backend. */
  extend(backend: BackendBuilder): void {
    const { request, service, cluster } = backend;
    const context = {
      backend: () => request.name,
      ingress: () => cluster.ingressFor(request.owner),
      service: () => service,
    };
    for (const [name, definition] of this.#forBackends.get("") ?? []) {
      const histories = this.#backendHistories.get(request.name) ?? new Map<string, History>();
      const history = histories.get(name) ?? new History();
      this.#backendHistories.set(request.name, histories.set(name, history));
      const attempt = { name, definition, context, admin: this.#admin, cluster: this.#cluster };
      const { rendered, fault } = history.render(backend, attempt);
      if (typeof fault === "string") reportFailure(backend, name, fault, rendered);
      else if (fault) backend.add({ kind: "finding", finding: objectFinding(name, fault, request.owner) });
      backend.isClosed ||= definition.guard && fault !== undefined;
      if (!rendered) continue;
      const { output, origin } = rendered;
      // HAProxy skips HTTP rules in a TCP backend with no more than a warning.
      if (definition.guard && request.mode === "tcp" && output.lines.some((line) => line.startsWith("http-"))) {
        backend.isClosed = true;
        const cause = `the admin's guard ${name} needs HTTP, so the passthrough backend ${request.name} is closed`;
        backend.report("error", "RefusedBySnippet", { cause, remedy: "Let HAProxy end TLS." });
      }
      for (const line of output.lines.length > 0 ? [`# ${name}`, ...output.lines] : []) {
        backend.body.push(verbatim(line, origin));
      }
      for (const item of itemsOf(name, rendered)) backend.add(item);
    }
  }

  forgetBackend(name: string): void {
    this.#backendHistories.delete(name);
  }
}
