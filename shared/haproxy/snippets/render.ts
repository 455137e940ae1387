import { KINDS } from "../../api/kinds.ts";
import { parseAddress } from "../../base/addresses.ts";
import { describeObject } from "../../base/findings.ts";
import { type AnyObject, type Kind, refOf } from "../../base/objects.ts";
import { escapeRegex } from "../../base/paths.ts";
import { printDirectives } from "../../base/template/directives.ts";
import { execute, type Run } from "../../base/template/execute.ts";
import { type Functions, STANDARD_FUNCTIONS } from "../../base/template/functions.ts";
import { parseTemplate, type Template } from "../../base/template/parse.ts";
import { type Piece, Spliced, TemplateError, textOf } from "../../base/template/values.ts";
import { effectHelpers } from "./helpers/effects.ts";
import { matching, portOrName } from "./helpers/record.ts";
import { TEXT_HELPERS } from "./helpers/text.ts";
import { checkDefaultsLines, checkLines } from "./lines.ts";
import { addEntries, readEntries } from "./map-lines.ts";
import { emptyOutput, type Output } from "./output.ts";
import { BACKEND_DIRECTIVES, pointOf } from "./points.ts";
import { type AdminSources, type ClusterSources, type Definition, lazyMap } from "./sources.ts";

/** A second or two of work. */
export const SNIPPET_STEPS = 5_000_000;
const DEEPEST_GLOB = 20;

/** What `backend-directives-*` snippets see besides the settings. Each is read only when it is used. */
export interface BackendContext {
  backend(): string;
  ingress(): AnyObject | undefined;
  service(): AnyObject | undefined;
}

const READERS = ["inherit_context", "render_glob", "resources", "resource", "backendServers", "addresses"] as const;
const FUNCTION_NAMES = [
  ...Object.keys({ ...STANDARD_FUNCTIONS, ...TEXT_HELPERS, ...effectHelpers(emptyOutput()) }),
  ...READERS,
];

const parsed = new WeakMap<Definition, Template>();

/** Throws TemplateError. */
export function templateOf(definition: Definition): Template {
  const { template: source } = definition;
  const statement = source.search(/\{%-?\s/);
  if (statement >= 0) {
    const line = source.slice(0, statement).split("\n").length;
    throw new TemplateError("{% … %} is Scriggo's syntax; write Go template actions such as {{ range … }}", line);
  }
  const withGoComments = source.replace(/\{#-?(\s[\s\S]*?)(#\}|$)/g, (whole, text, end) =>
    end ? `{{/*${text.replaceAll("*/", "")}*/}}` : whole,
  );
  const template = parsed.get(definition) ?? parseTemplate(withGoComments, FUNCTION_NAMES);
  parsed.set(definition, template);
  return template;
}

function kindOf(name: unknown): Kind {
  // Nodes are watched only while a load balancer sends to them.
  const kinds = KINDS.filter((kind) => kind !== "Node");
  return matching(name, new RegExp(`^(${kinds.join("|")})$`), `one of ${kinds.join(", ")}`) as Kind;
}

/** One pass over a snippet and those that it includes. */
export class Rendering {
  /** The objects that it was given, by `describeObject`, which is also how errors name their subject. */
  readonly objects = new Map<string, AnyObject>();
  readonly #output = emptyOutput();
  readonly #subjects = new WeakMap<object, string>();
  readonly #run: Run;
  readonly #root: object;
  readonly #functions: Functions;
  #depth = 0;

  constructor(
    readonly admin: AdminSources,
    readonly cluster: ClusterSources,
    steps: number,
    context?: BackendContext,
  ) {
    this.#run = { steps, subjectOf: (value) => this.#subjects.get(Object(value)) };
    this.#root = { settings: lazyMap(admin.settings), extraContext: lazyMap(admin.extraContext) };
    for (const name of context ? (["backend", "ingress", "service"] as const) : []) {
      const get = () => (name === "backend" ? context?.backend() : this.#present(context?.[name]()));
      Object.defineProperty(this.#root, name, { get, enumerable: true });
    }
    this.#functions = { ...STANDARD_FUNCTIONS, ...TEXT_HELPERS, ...effectHelpers(this.#output), ...this.#readers() };
  }

  get stepsLeft(): number {
    return this.#run.steps;
  }

  /** Throws TemplateError. */
  render(name: string, definition: Definition): Output {
    const pieces = execute(templateOf(definition), this.#root, this.#functions, this.#run);
    const [output, point] = [this.#output, pointOf(name)];
    if (point?.prints === "entries") {
      const { map, flag, isOrdered } = point;
      const entries = readEntries(pieces, point);
      addEntries(output, map, entries, isOrdered);
      if (flag) output.flags = entries.map(([backend]) => [backend, flag]);
    } else if (point && point.prints !== "for-others") {
      output.lines = printDirectives(pieces);
      checkLines(output.lines, point.prints);
      if (point.prefix === "defaults-settings-") checkDefaultsLines(output.lines);
    }
    if (point?.prefix === BACKEND_DIRECTIVES && output.ordered.length > 0) {
      throw new TemplateError("an ordered map cannot be registered once for each backend; use a features-* snippet");
    }
    return output;
  }

  /** Labels and annotations are always there, so that a template need not ask. */
  #present(object: AnyObject | undefined): object | null {
    if (!object) return null;
    const subject = describeObject(refOf(object));
    const copy = { ...object, metadata: { labels: {}, annotations: {}, ...object.metadata } };
    this.objects.set(subject, object);
    this.#subjects.set(copy, subject);
    return copy;
  }

  #include(name: string, dot: unknown): Piece[] {
    const definition = this.admin.definitions.get(name);
    if (this.#depth >= DEEPEST_GLOB) throw new TemplateError("snippets include each other too deeply");
    this.#depth += 1;
    try {
      return definition ? execute(templateOf(definition), dot, this.#functions, this.#run) : [];
    } catch (error) {
      if (error instanceof TemplateError && !error.message.startsWith("in snippet ")) {
        error.message = `in snippet ${name}, line ${error.line}: ${error.message}`;
      }
      throw error;
    } finally {
      this.#depth -= 1;
    }
  }

  #readers(): Record<(typeof READERS)[number], Functions[string]> {
    const { admin, cluster } = this;
    return {
      inherit_context: () => this.#root,
      render_glob: (glob, dot = this.#root) => {
        const pattern = new RegExp(`^${textOf(glob).split("*").map(escapeRegex).join(".*")}$`);
        const names = admin.definitions.names().filter((name) => pattern.test(name));
        const gap = (position: number): Piece[] => (position > 0 ? [{ text: "\n", isData: false }] : []);
        return new Spliced(names.flatMap((name, position) => [...gap(position), ...this.#include(name, dot)]));
      },
      resources: (kind, ...namespaces) => {
        const wanted = namespaces.map(textOf);
        return cluster
          .list(kindOf(kind))
          .filter(({ metadata }) => wanted.length === 0 || wanted.includes(metadata.namespace ?? ""))
          .map((object) => this.#present(object));
      },
      resource: (kind, first, ...rest) =>
        this.#present(cluster.get(kindOf(kind), [first, ...rest].map(textOf).join("/"))),
      addresses: () => cluster.addresses().map((name) => (parseAddress(name) ? { ip: name } : { hostname: name })),
      backendServers: (namespace, name, port, ...extra) =>
        cluster
          .endpoints({ namespace: textOf(namespace), name: textOf(name), port: portOrName(port) })
          .map(({ ready, ...server }) => ({ ...server, disabled: !ready, extra })),
    };
  }
}
