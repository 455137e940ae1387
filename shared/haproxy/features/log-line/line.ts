import { digest } from "../../../base/digest.ts";
import { type Code, cfg } from "../../../base/printer.ts";
import type { LogLine } from "../../../routing/policy.ts";
import { always, type Condition, type Phase, type ProxyRule } from "../../proxy-rules.ts";
import type { Runtime } from "../../runtime.ts";
import { escaperFor } from "./escaping.ts";

/** When a rule can read a value: as the request came, once it has a route, as the pod answered, or as it is answered. */
const PHASES = {
  arrival: "http-request",
  routed: "http-request",
  answered: "http-response",
  response: "http-after-response",
} as const satisfies Record<string, Phase>;
export type Moment = keyof typeof PHASES;

const LONGEST_VALUE = 8192;
/** An escape takes six bytes at most. If a value's escapes overflow a buffer, the rule fails and leaves it as it came. */
const BUFFER_PER_BYTE = 7;
const SHORTEST_VALUE = 40;

/** In bytes. */
export interface Room {
  /** What the line has for values of any length, so that no client can have its end cut off. */
  line: number;
  buffer: number;
}

/** The variable that holds one of the line's values. */
export function variableFor(value: unknown): string {
  return `txn.line_${digest(value).slice(0, 10)}`;
}

/** Collects what the items of a log format need from rules. Headers and the path are gone when the line is written. */
export class Line {
  /** Those that only a script can work out. */
  readonly scripted: Record<"certificate" | "response", Map<string, { kind: string; name: string }>> = {
    certificate: new Map(),
    response: new Map(),
  };
  readonly #actions: { moment: Moment; action: Code; condition: Condition }[] = [];
  readonly #texts: { moment: Moment; variable: string; share: number }[] = [];

  constructor(
    readonly escaping: LogLine["escaping"],
    readonly runtime: Runtime,
  ) {}

  /** What stands for a value that the request does not have. */
  get missing(): string {
    return this.escaping === "hex" ? "-" : "";
  }

  /** The item for a sample that needs no escaping. An empty one counts as missing. */
  item(sample: string): string {
    return `%{${this.missing ? "+" : "-"}M}[${sample}]`;
  }

  /** The item for a variable, which may be empty without being missing. */
  stored(variable: string): string {
    return `%{-M}[var(${variable}${this.missing && `,${this.missing}`})]`;
  }

  /** Asks for a rule. Values may share one, which then runs once. */
  run(moment: Moment, action: Code, test?: Code): void {
    const condition = test ? always.and`${test}` : always;
    const isKnown = this.#actions.some(
      (one) => one.moment === moment && one.action.code === action.code && one.condition.code === condition.code,
    );
    if (!isKnown) this.#actions.push({ moment, action, condition });
  }

  /** Keeps the sample until the line is written, and gives its variable. */
  keep(moment: Moment, sample: string, test?: Code): string {
    const variable = variableFor([moment, sample, test]);
    this.run(moment, cfg`set-var(${variable}) ${sample}`, test);
    return variable;
  }

  /** The item for a variable that can hold any bytes. Such values divide the line's room by their shares. */
  escaped(moment: Moment, variable: string, share = 1): string {
    this.#texts.push({ moment, variable, share });
    return this.stored(variable);
  }

  text(moment: Moment, sample: string, share?: number): string {
    return this.escaped(moment, this.keep(moment, sample), share);
  }

  rules(moment: Moment, room: Room, phase: Phase = PHASES[moment], guard?: Code): ProxyRule[] {
    const shares = this.#texts.reduce((sum, { share }) => sum + share, 0);
    const texts = new Map(this.#texts.filter((one) => one.moment === moment).map((one) => [one.variable, one.share]));
    const cleaning = [...texts].map(([variable, share]) => {
      const wanted = Math.max(SHORTEST_VALUE, (room.line * share) / shares);
      const longest = Math.floor(Math.min(wanted, LONGEST_VALUE, room.buffer / BUFFER_PER_BYTE));
      const { unsafe, converters } = escaperFor(this.escaping, longest);
      return {
        action: cfg`set-var(${variable}) ${`var(${variable}),bytes(0,${longest}),${converters}`}`,
        condition: always.and`{ var(${variable}) -m reg ${`${unsafe}|(?s)^.{${longest + 1}}`} }`,
      };
    });
    return [...this.#actions.filter((one) => one.moment === moment), ...cleaning].flatMap(({ action, condition }) =>
      (guard ? condition.and`${guard}` : condition).rules(phase, action),
    );
  }
}
