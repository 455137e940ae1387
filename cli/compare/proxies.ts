import { parseRequest } from "../../shared/haproxy/explain/request.ts";
import { type Endpoint, type Endpoints, endpointUrl } from "./addresses.ts";
import type { Answer, Ask } from "./ask.ts";
import { type Question, SCHEMES, type Scheme, SIDES, type Side, UNKNOWN_HOST } from "./question.ts";

type Probe = Parameters<Ask>[1];

/** Some proxies drop the requests for unknown hosts, so a few known ones are tried too. */
const MOST_KNOWN_PROBES = 2;

function isAlive({ status }: Answer): boolean {
  return typeof status === "number" || status === "a refused handshake";
}

function complaint(side: Side, endpoint: Endpoint, { status, code }: Answer): string {
  const hint = status === "no connection" ? "" : " Is the scheme right, and does that port expect the PROXY protocol?";
  return `The ${side} proxy gave ${status}${code ? ` (${code})` : ""} at ${endpointUrl(endpoint)}.${hint}`;
}

/** The two proxies. Every request goes through here, and so to one of their addresses, in its turn. */
export class Proxies {
  readonly remarks: string[] = [];
  /** For each endpoint, a request that it has answered. */
  readonly #probes = new Map<Endpoint, Probe>();
  #schemes: Scheme[];

  constructor(
    readonly endpoints: Record<Side, Endpoints>,
    private readonly send: Ask,
    private readonly turn: () => Promise<void>,
  ) {
    this.#schemes = SCHEMES.filter((scheme) => SIDES.every((side) => endpoints[side][scheme]));
    if (this.#schemes.length === 0)
      throw new Error("--old and --new have no scheme in common, so nothing can be compared.");
    for (const scheme of SCHEMES.filter((one) => !this.#schemes.includes(one))) {
      const flags = SIDES.filter((side) => !endpoints[side][scheme]).map(
        (side) => `--${side} ${scheme}://ADDRESS:PORT`,
      );
      this.remarks.push(`${scheme.toUpperCase()} was not compared. Add ${flags.join(" and ")}.`);
    }
  }

  /** Those that can be compared. */
  get schemes(): readonly Scheme[] {
    return this.#schemes;
  }

  #endpoint(side: Side, scheme: Scheme): Endpoint {
    const endpoint = this.endpoints[side][scheme];
    if (!endpoint) throw new Error(`The ${side} proxy has no address for ${scheme}.`);
    return endpoint;
  }

  async ask(side: Side, probe: Probe): Promise<Answer> {
    await this.turn();
    return this.send(this.#endpoint(side, probe.request.scheme), probe);
  }

  async #greet(side: Side, scheme: Scheme, known: readonly Probe[]): Promise<Answer> {
    let probe: Probe = { method: "GET", headers: {}, request: parseRequest(`${scheme}://${UNKNOWN_HOST}/`) };
    let answer = await this.ask(side, probe);
    for (const next of known) {
      if (isAlive(answer) || answer.status === "no connection") break;
      probe = next;
      answer = await this.ask(side, probe);
    }
    this.#probes.set(this.#endpoint(side, scheme), probe);
    return answer;
  }

  /** Throws unless there are two proxies that answer. A usual port that neither has is left out. */
  async greet(questions: readonly Question[]): Promise<void> {
    const complaints: string[] = [];
    for (const scheme of this.#schemes) {
      const usable = questions.filter(({ request, traits }) => request.scheme === scheme && !traits.limited);
      const known = [...new Map(usable.map((one) => [one.request.host, one])).values()].slice(0, MOST_KNOWN_PROBES);
      const [before, after] = await Promise.all([this.#greet("old", scheme, known), this.#greet("new", scheme, known)]);
      if (before.peer && before.peer === after.peer) {
        throw new Error(`--old and --new both lead to ${before.peer}, and a proxy is always like itself.`);
      }
      const answers = { old: before, new: after };
      const silent = SIDES.filter((side) => !isAlive(answers[side]));
      complaints.push(...silent.map((side) => complaint(side, this.#endpoint(side, scheme), answers[side])));
      if (silent.length === 0) continue;
      const isAbsent = SIDES.every((side) => this.#endpoint(side, scheme).isImplied && !answers[side].peer);
      this.#schemes = this.#schemes.filter((one) => one !== scheme);
      if (!isAbsent || this.#schemes.length === 0) throw new Error(complaints.join(" "));
      this.remarks.push(`${scheme.toUpperCase()} was not compared, since neither proxy takes connections on its port.`);
    }
  }

  /** After a request has failed: what is wrong, if that proxy no longer answers what it did. */
  async fault(side: Side, scheme: Scheme): Promise<string | undefined> {
    const endpoint = this.#endpoint(side, scheme);
    const probe = this.#probes.get(endpoint);
    const answer = probe && (await this.ask(side, probe));
    return answer && !isAlive(answer) ? `The ${side} proxy stopped answering at ${endpointUrl(endpoint)}.` : undefined;
  }
}
