import type { ObjectRef } from "../../base/objects.ts";
import type { FieldPath } from "../../routing/fields.ts";
import type { Backend, Rule } from "../../routing/model.ts";
import { byKey, type Setter, settersOf } from "../../routing/setters.ts";
import type { Text } from "../../routing/text.ts";
import type { HostBuilder } from "../builders/host.ts";
import { RouteBuilder } from "../builders/route.ts";
import { patternOf } from "../features/routing/path-patterns.ts";
import { STAGES, type Stage } from "../stages.ts";
import { matchPcre } from "./pcre.ts";
import { type Captures, escapeBytes, expand, type Request, unescapeBytes } from "./request.ts";

/** Where a value came from. */
export interface Provenance {
  type: "annotation" | "policy-default" | "config-map" | "spec" | "profile" | "setting";
  /** The object, policy or profile, in words. */
  from: string;
  key?: string;
  value?: string;
}

/** Something that is done to a request on its way. */
export interface TraceStep {
  name: string;
  detail: string;
  sources: Provenance[];
}

/** What happens to a request that passes the guards. */
export type Outcome =
  | { action: "forward"; uri: string }
  | { action: "pass-through" }
  | { action: "refuse"; reason: string }
  | { action: "redirect"; status: number; location: string; sources: Provenance[] }
  | { action: "answer"; status: number; reason: string; sources?: Provenance[] };

export interface SnippetAnswer {
  status: number;
  location?: Text;
}

/** Words for the keys that set something on an object. Given none, it names the object's profile. */
export type Describe = (owner: ObjectRef, setters: readonly Omit<Setter, "field">[]) => Provenance[];

/** One request's way through a route. The route is built as the agent builds it, so both cannot disagree. */
export class Trace extends RouteBuilder {
  /** What the route's scripts would read, by name. */
  readonly scripted = new Map<string, unknown>();
  readonly guards: TraceStep[] = [];
  readonly rewrites: TraceStep[] = [];
  /** Snippets and custom annotations. They are not run here, and may change the outcome. */
  readonly unevaluated: TraceStep[] = [];
  /** The backends that may get the request in place of the route's own. */
  readonly alternatives: { backend: Backend; when: string; sources: Provenance[] }[] = [];
  /** The backend that the request asks for, where that is not the route's first. */
  chosen: Backend | undefined;
  /** The client's, which a proxy in front may have told. */
  scheme: Request["scheme"];
  /** What the route's snippets come to, where that can be told. */
  snippetAnswer: SnippetAnswer | undefined;
  /** What the backend would receive. */
  uri: string;
  outcome: Outcome | undefined;

  constructor(
    host: HostBuilder,
    rule: Rule,
    readonly request: Request,
    readonly describe: Describe,
  ) {
    super(host, rule);
    this.uri = request.uri;
    this.scheme = request.scheme;
  }

  override data(name: string, value: unknown): void {
    this.scripted.set(name, value);
    super.data(name, value);
  }

  /** Takes the request through the stages. On a closed route it goes on, to list the guards that would apply. */
  run(): this {
    for (const stage of Object.keys(STAGES) as Stage[]) {
      if (this.outcome && !this.isClosed) break;
      for (const { explain } of this.inputs.features) explain?.[stage]?.(this);
    }
    return this;
  }

  /** A host's field may have been set by another object than the rule's. */
  sources(...fields: FieldPath[]): Provenance[] {
    const ofHost = settersOf(this.host.host.setBy, ...fields);
    const setters = ofHost.length > 0 ? ofHost : settersOf(this.rule.setBy, ...fields);
    return this.describe(ofHost[0]?.owner ?? this.object, byKey(setters));
  }

  /** Nothing is noted without a detail. */
  note(list: TraceStep[], name: string, detail: string | false | undefined, ...fields: FieldPath[]): void {
    if (detail) list.push({ name, detail, sources: this.sources(...fields) });
  }

  guard(name: string, detail: string | false | undefined, field: FieldPath): void {
    this.note(this.guards, name, detail, field);
  }

  answer(status: number, reason: string, field?: FieldPath): void {
    this.outcome ??= { action: "answer", status, reason, sources: field && this.sources(field) };
  }

  redirect(status: number, location: string, sources: Provenance[]): void {
    this.outcome ??= { action: "redirect", status, location, sources };
  }

  /** The request as the rewrites so far have left it. */
  get current(): Request {
    const [sentPath = "", query = ""] = this.uri.split(/\?(.*)/s);
    return { ...this.request, uri: this.uri, sentPath, query };
  }

  get captures(): Captures {
    const { rule, request } = this;
    return (rule.match === "regex" && matchPcre(`^${patternOf(rule)}`, unescapeBytes(request.path ?? ""))) || [];
  }

  /** The text with its variables filled in. `escaped` are the further characters to escape in decoded values. */
  expand(text: Text, escaped?: string): string {
    return expand(this.bind(text), { ...this.request, scheme: this.scheme }, this.captures, escaped);
  }

  /** As `location` in features/lib/urls.lua. */
  location(text: Text, isRewritten = false): string {
    const location = isRewritten ? expand(text, this.current, []) : this.expand(text, "%?#");
    return escapeBytes(String(text[0]).startsWith("//") ? location : location.replace(/^\/[/\\]+/, "/"));
  }
}
