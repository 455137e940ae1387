// Follows a request through translated snippets as programs.lua does, for as long as the way is certain.
import { type Block, blocksOf, type Condition, type Step } from "../../../routing/program.ts";
import type { Text, Variable } from "../../../routing/text.ts";
import { matchPcre } from "../../explain/pcre.ts";
import { bytesOf, type Captures, cookieOf, linesOf, readVariable, unescapeBytes } from "../../explain/request.ts";
import type { SnippetAnswer, Trace } from "../../explain/trace.ts";
import { type Blocks, blocksFor, programsOf } from "./blocks.ts";

/** The way depends on what is not known, or on a step that is not followed here, such as a rewrite. */
class Uncertain extends Error {}

/** The proxy removes or rewrites these before a snippet runs, or may. */
const CHANGED_HEADERS = /^(x-forwarded-|x-real-ip|forwarded|ssl-client-|proxy$)|_/;

type Ending = SnippetAnswer | "stay" | undefined;

class Run {
  readonly #locals = new Map<string, string | undefined>();
  #captures: Captures | undefined;

  constructor(readonly trace: Trace) {}

  /** A location is followed only as far as an answer of its own. */
  through({ outer, host, route }: Blocks): SnippetAnswer | undefined {
    for (const block of [outer, host]) {
      const ending = block && this.#steps(block);
      if (typeof ending === "object") return ending;
    }
    const place = this.#placeIn(host) ?? this.#placeIn(outer);
    const ending = place ? this.#enter(place) : route && this.#enter(route);
    if (typeof ending === "object") return ending;
    if (place || route?.lastStep) throw new Uncertain();
    return undefined;
  }

  #enter(block: Block): Ending {
    if (block.isInternal) return { status: 404 };
    const place = this.#placeIn(block);
    if (!place) return this.#steps(block);
    const ending = this.#enter(place);
    if (typeof ending !== "object") throw new Uncertain();
    return ending;
  }

  /** Which of several matching locations wins is left to the proxy. */
  #placeIn(block?: Block): Block | undefined {
    const path = unescapeBytes(this.trace.request.path ?? "");
    const [place, rival] = (block?.places ?? []).filter((one) => {
      if (one.match === "regex") return matchPcre(one.pattern, path);
      return (
        one.match !== "named" &&
        (one.match === "exact" ? path === bytesOf(one.path) : path.startsWith(bytesOf(one.path)))
      );
    });
    if (rival) throw new Uncertain();
    if (place?.match === "regex") this.#captures = matchPcre(place.pattern, path);
    return place?.block;
  }

  #steps({ steps }: Block): Ending {
    for (const step of steps) {
      const ending = this.#take(step);
      if (ending) return ending;
    }
    return undefined;
  }

  #take(step: Step): Ending {
    if (step.action === "stop") return "stay";
    if (step.action === "branch") return this.#holds(step.condition) ? this.#steps(step.block) : undefined;
    if (step.action === "assign") return void this.#locals.set(step.name, this.#text(step.value));
    if (step.action === "respond" && !step.isForFile)
      return { status: step.status, location: step.location?.map((part) => this.#shown(part)) };
    const isPassedBy =
      step.action === "rewrite" &&
      step.pattern &&
      !matchPcre(step.pattern, unescapeBytes(this.trace.request.path ?? ""));
    if (isPassedBy) return undefined;
    throw new Uncertain();
  }

  /** A group that a snippet captured may hold a part of a header, so it stays a placeholder. */
  #shown(part: Text[number]): Text[number] {
    return this.#captures && typeof part !== "string" && "name" in part && part.value === "capture"
      ? { value: "group", name: part.name }
      : part;
  }

  #holds(condition: Condition): boolean {
    const subject = this.#text(condition.subject);
    const other = condition.test === "equals" ? this.#text(condition.other) : "";
    if (subject === undefined || other === undefined) throw new Uncertain();
    if (condition.test === "set") return subject !== "" && subject !== "0";
    if (condition.test === "equals") return (subject === other) !== condition.negated;
    const captures = matchPcre(condition.pattern, subject);
    if (captures && captures.length > 1) this.#captures = captures;
    return (captures !== undefined) !== condition.negated;
  }

  #text(text: Text): string | undefined {
    const pieces = this.trace.bind(text).map((part) => (typeof part === "string" ? bytesOf(part) : this.#read(part)));
    return pieces.includes(undefined) ? undefined : pieces.join("");
  }

  #read(variable: Variable): string | undefined {
    const { request, scheme, cluster, captures } = this.trace;
    if (!("name" in variable) || variable.value === "capture" || variable.value === "argument")
      return readVariable(variable, { ...request, scheme }, this.#captures ?? captures);
    const { value, name } = variable;
    if (value === "local") {
      if (this.#locals.has(name)) return this.#locals.get(name);
      return Object.hasOwn(cluster.global.variables ?? {}, name) ? undefined : "";
    }
    if (!request.headers) return undefined;
    if (value === "cookie") return cookieOf(request, name);
    if (value !== "header" || CHANGED_HEADERS.test(name)) return undefined;
    return linesOf(request, name).join(name === "cookie" ? "; " : ", ");
  }
}

/** The answer that the route's snippets are certain to give, if there is one. */
export function snippetAnswer(trace: Trace): SnippetAnswer | undefined {
  const { refusals, ...own } = blocksFor(trace);
  const blocks = programsOf(trace).flatMap(blocksOf);
  try {
    const refusal = refusals.map((one) => new Run(trace).through(one)).find((one) => one && one.status >= 400);
    const answer = refusal ?? new Run(trace).through(own);
    const hasPage = blocks.some(({ errorPages }) =>
      errorPages?.some(({ statuses }) => statuses.includes(answer?.status ?? 0)),
    );
    return hasPage ? undefined : answer;
  } catch (error) {
    if (error instanceof Uncertain) return undefined;
    throw error;
  }
}
