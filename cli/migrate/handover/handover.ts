import { describeObject } from "../../../shared/base/findings.ts";
import { type AnyObject, type ConfigMap, keyOf, type ObjectRef } from "../../../shared/base/objects.ts";
import { isGroup } from "../../../shared/settings/read.ts";
import type { JudgingOptions } from "../../options.ts";
import type { Installation } from "../installations/installation.ts";
import type { Entry, Note } from "../report.ts";
import type { Ways } from "./ways.ts";

export type Values = Record<string, unknown>;

/** One object of the installation, with what becomes of it. */
export interface Part extends ObjectRef {
  file?: string;
  line?: number;
  annotations: Entry[];
  notes: Note[];
}

function isBlank(value: unknown): boolean {
  return value === undefined || (typeof value === "object" && Object.keys(value ?? {}).length === 0);
}

/** Groups are merged key by key, and lists are joined. What is blank is left out, but a text may be empty. */
export function mergeInto(target: Values, more: Values): Values {
  for (const [key, value] of Object.entries(more)) {
    const present = Object.hasOwn(target, key) ? target[key] : undefined;
    const whole = Array.isArray(present) && Array.isArray(value) ? [...present, ...value] : value;
    const merged = isGroup(value) ? mergeInto(isGroup(present) ? present : {}, value) : whole;
    if (!isBlank(merged)) target[key] = merged;
  }
  return target;
}

/** What an installation gives its release, and the account of each part of it. */
export class Handover {
  readonly settings: Values = {};
  /** The keys of its ConfigMap that hawser reads, as hawser's ConfigMap names them. */
  readonly keys: Record<string, string> = {};
  /** Those that may be guards, and so are printed, though hawser takes no settings beside them. */
  readonly refusedKeys = new Set<string>();
  /** The chart's other values. */
  readonly values: Values = {};
  /** Values that would move DNS or claim an address, and so wait for the cutover. */
  readonly withheld: Values = {};
  /** Source ranges that the old Service lacks. They keep a load balancer private while its address is withheld. */
  readonly interimRanges: Values = {};
  /** The annotations of its ConfigMap that hawser's gets, and the flags under which they are read. */
  custom: { annotations?: Record<string, string>; options?: JudgingOptions } = {};
  /** Whether its Services, or its ports on the nodes, were seen. */
  isReachKnown = false;
  readonly #parts = new Map<string, Part>();

  constructor(
    readonly installation: Installation,
    readonly ways: Ways,
    readonly objects: readonly AnyObject[],
  ) {}

  get parts(): Part[] {
    return [...this.#parts.values()];
  }

  get tcpPorts(): number[] {
    return Object.keys(Object(this.values.tcpServices)).map(Number);
  }

  partOf(ref: ObjectRef): Part {
    const part = this.#parts.get(describeObject(ref)) ?? { ...ref, annotations: [], notes: [] };
    this.#parts.set(describeObject(ref), part);
    return part;
  }

  configMap(key: string | undefined): ConfigMap | undefined {
    return this.objects.filter((one) => one.kind === "ConfigMap").find(({ metadata }) => keyOf(metadata) === key);
  }
}

export function becomes(what: string): Note {
  return { verdict: "unchanged", code: "BecomesSetting", message: `becomes ${what}.` };
}

export function cannotMove(message: string): Note {
  return { verdict: "blocking", code: "CannotMove", message };
}

export function differs(message: string): Note {
  return { verdict: "differs", code: "BehaviourDiffers", message };
}

export function dropped(message: string): Note {
  return { verdict: "dropped", code: "NoEffect", message };
}

export function withheld(message: string): Note {
  return { verdict: "differs", code: "WaitsForCutover", message };
}
