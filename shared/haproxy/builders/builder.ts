import { digest } from "../../base/digest.ts";
import type { FindingCode } from "../../base/finding-codes.ts";
import { type FindingDetails, finding, type Severity } from "../../base/findings.ts";
import type { Cell, Table } from "../../base/incremental/graph.ts";
import type { ObjectRef } from "../../base/objects.ts";
import { type Code, linesOf, luaData, type Origin } from "../../base/printer.ts";
import type { ClusterReader } from "../../routing/cluster-reader.ts";
import type { Backend, PortRefusal } from "../../routing/model.ts";
import type { Settings } from "../../settings/schema.ts";
import type { TrafficFeature } from "../feature.ts";
import type { AliasPattern } from "../features/routing/alias-patterns.ts";
import type { Item, Items } from "../items.ts";
import type { Runtime } from "../runtime.ts";
import type { LiveSnippets } from "../snippets/live.ts";
import { DATA_INDEX_MAP, entryOf, type SharedValue, sharedText } from "./shared-values.ts";

export interface RenderInputs {
  cluster: ClusterReader;
  runtime: Cell<Runtime>;
  /** The parts that HAProxy refused, with its reason. */
  setAside: Table<string>;
  adminSnippets: LiveSnippets;
  features: readonly TrafficFeature[];
}

/** A backend that some route or snippet needs. */
export interface BackendRequest extends Backend {
  /** The object whose routes lead to it. Left out for another backend, such as a port's or an authentication service's. */
  routeOwner?: ObjectRef;
  mode?: "http" | "tcp";
}

/** What one computation adds to the desired state. */
export interface Fragment {
  items: Item[];
  backends: BackendRequest[];
  shared?: SharedValue[];
  aliasPatterns?: AliasPattern[];
  refusals?: PortRefusal[];
}

/** Collects items on behalf of one object. What is read through `cluster` is recorded as a dependency. */
export class Builder {
  constructor(
    readonly inputs: RenderInputs,
    readonly object: ObjectRef,
    readonly fragment: Fragment = { items: [], backends: [] },
  ) {}

  get cluster(): ClusterReader {
    return this.inputs.cluster;
  }

  get settings(): Settings {
    return this.cluster.configuration.get().settings;
  }

  get runtime(): Runtime {
    return this.inputs.runtime.get();
  }

  add(item: Item): void {
    this.fragment.items.push(item);
  }

  report(severity: Severity, code: FindingCode, details: FindingDetails, object = this.object): void {
    this.add({ kind: "finding", finding: finding(severity, code, object, details) });
  }

  log(level: Items["logLine"]["level"], message: string): void {
    this.add({ kind: "logLine", name: digest(message), level, message });
  }

  entry(map: string, key: string, value: string | number): void {
    this.add(entryOf(map, key, value));
  }

  /** Asks for a value's entries, and gives its id. */
  share(value: SharedValue): string {
    this.fragment.shared ??= [];
    this.fragment.shared.push(value);
    return value.id;
  }

  /** Stores a value that rules find with `sharedId`. */
  sharedValue(key: string, value: SharedValue): void {
    this.entry(DATA_INDEX_MAP, key, this.share(value));
  }

  /** A value of any size that Lua reads with `hawser.lookup(key)`. Values share the storage of their long parts too. */
  luaValue(key: string, value: unknown): void {
    this.sharedValue(key, sharedText(luaData(value, (part) => this.share(sharedText(part)))));
  }

  /** The origin for a piece that HAProxy might refuse, or undefined, with a finding, if it already has. */
  admit(content: unknown, annotation?: string, object = this.object): Origin | undefined {
    const part = digest([object, content]);
    const reason = this.inputs.setAside.get(part);
    if (reason === undefined) return { object, part, ...(annotation && { annotation }) };
    const details = {
      annotation,
      cause: `HAProxy refused this: ${reason}`,
      remedy: "It is set aside until it changes.",
    };
    this.report("error", "RefusedByHAProxy", details, object);
    return undefined;
  }

  /** A file of hawser's own, which HAProxy reads at a reload. */
  plainFile(path: string, content: string): void {
    this.add({ kind: "file", type: "plain", path, content });
  }

  /** False if HAProxy has refused this content. `source` is the Secret or other object that it came from. */
  file(file: Items["file"], source = this.object): boolean {
    const origin = this.admit(file, undefined, source);
    if (origin) this.add({ kind: "file", ...file, origin });
    return origin !== undefined;
  }

  /** Lines at an extension point. A new one reloads HAProxy. False if HAProxy has refused them. */
  snippet(name: string, code: Code, source = this.object): boolean {
    const origin = this.admit([name, code], undefined, source);
    if (origin) this.add({ kind: "snippet", name, lines: linesOf([code], origin) });
    return origin !== undefined;
  }

  requestBackend({ name, owner, target, policy, defaults, routeOwner, mode }: BackendRequest): string {
    this.fragment.backends.push({ name, owner, target, policy, defaults, routeOwner, mode });
    return name;
  }
}
