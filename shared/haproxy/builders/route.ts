import { digest } from "../../base/digest.ts";
import type { FindingCode } from "../../base/finding-codes.ts";
import { errorText, type FindingDetails } from "../../base/findings.ts";
import { fitsMap } from "../../base/printer.ts";
import { portProtocol } from "../../routing/backends/port-protocol.ts";
import type { Backend, Rule } from "../../routing/model.ts";
import type { Policy } from "../../routing/policy.ts";
import { bindText, routeValues, type Text } from "../../routing/text.ts";
import { groupOf } from "../features/routing/groups.ts";
import { FLAG_MAP, type Flag, MAPPED_FLAGS } from "../flags.ts";
import { type BackendRequest, Builder } from "./builder.ts";
import type { HostBuilder } from "./host.ts";

export const NOT_FOUND_BACKEND = "default_backend";

/** Whether the text can differ between routes that share a backend. */
export function variesByRoute(text: Text): boolean {
  return text.some((part) => typeof part !== "string" && "route" in part && part.route.startsWith("route"));
}

/** The key of the values for the requests that no route takes. */
export const NO_ROUTE = "no-route";

export function bindToNoRoute(text: Text): Text {
  return bindText(text, routeValues({ namespace: "", name: "" }));
}

/** A route is a rule on one host, as HAProxy has it: a record in the path maps, and values under its key. */
export class RouteBuilder extends Builder {
  /** The value of `txn.route`, and the key of the route's values. */
  readonly key: string;
  readonly policy: Policy;
  readonly flags = new Set<Flag>();
  /** The value of `txn.backend_name`. */
  backend = NOT_FOUND_BACKEND;
  /** Further fields of its record, which change in one step with its backend and flags. None may hold `|` or a space. */
  carried: (string | number)[] = [];
  isClosed: boolean;

  constructor(
    readonly host: HostBuilder,
    readonly rule: Rule,
  ) {
    super(host.inputs, rule.owner);
    const { owner, id, path, policy, backends } = rule;
    const { name, scope } = host.host;
    this.key = `${owner.namespace}_${owner.name}_${digest([scope ? groupOf(host.host) : name, id, path]).slice(0, 16)}`;
    this.policy = policy;
    const [first] = backends;
    this.isClosed =
      host.isClosed || policy.closed === true || (!!first && backends.every(({ weight }) => weight === 0));
    if (first) this.backend = this.use(first);
  }

  /** Asks for a backend that may answer the route's requests. */
  use({ name, owner, target, policy: asked, defaults }: Backend): string {
    // What the rule says of its pods comes before what their Service says.
    const protocol = !asked.protocol && portProtocol(this.cluster, target, defaults.readsAppProtocol);
    const policy = protocol ? { ...asked, protocol } : asked;
    return this.requestBackend({ name, owner, target, policy, defaults, routeOwner: this.object });
  }

  /** The backends that `use` has asked for so far: the rule's own first. */
  get servingBackends(): BackendRequest[] {
    return this.fragment.backends.filter(({ routeOwner, mode }) => routeOwner && mode !== "tcp");
  }

  flag(flag: Flag): void {
    this.flags.add(flag);
    if (MAPPED_FLAGS.includes(flag)) this.entry(FLAG_MAP, `${this.key}|${flag}`, 1);
  }

  /** Stores a value that rules read with `routeValue` or `routeNumber`. */
  value(map: string, value: string | number): void {
    this.entry(map, this.key, value);
  }

  /** Stores a value that rules read with `backendValue`. False if it is too long, or the backend is everyone's. */
  backendValue(map: string, value: string | number): boolean {
    const isStored = this.rule.backends.length > 0 && fitsMap(this.backend, String(value));
    if (isStored) this.entry(map, this.backend, value);
    return isStored;
  }

  /** Stores a value that Lua reads with `hawser.data(txn, name)`. */
  data(name: string, value: unknown): void {
    this.flag("route_scripted");
    this.luaValue(`${this.key}|${name}`, value);
  }

  /** The same for one of its backends, which Lua reads with `upstream.data(txn, name)` once the choice is made. */
  backendData(backend: BackendRequest, name: string, value: unknown): void {
    this.data(`${name}|${backend.name}`, value);
  }

  /** The variables that are known for this route. */
  get values(): ReturnType<typeof routeValues> {
    const { owner, backends, path } = this.rule;
    return routeValues(owner, backends[0]?.target, path, this.host.host.canonicalName);
  }

  /** Fills those in. */
  bind(text: Text): Text {
    return bindText(text, this.values);
  }

  /** For a guard that cannot be put in place: the route answers 503. */
  close(code: FindingCode, details: FindingDetails): void {
    this.isClosed = true;
    this.report("error", code, { ...details, cause: `${details.cause}, so the route answers 503` });
  }

  /** Lets each feature add its part. */
  build(): this {
    try {
      if (!this.isClosed) for (const feature of this.inputs.features) feature.route?.(this);
    } catch (error) {
      this.close("RenderFailed", { cause: errorText(error) });
    }
    return this;
  }
}
