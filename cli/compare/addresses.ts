import { hostAndPort, withoutBrackets } from "../../shared/base/addresses.ts";
import { quote } from "../../shared/base/findings.ts";
import { SCHEMES, type Scheme, type Side } from "./question.ts";

const USUAL_PORTS = { http: 80, https: 443 };

export interface Endpoint {
  scheme: Scheme;
  host: string;
  port: number;
  /** The user did not name the port. */
  isImplied: boolean;
}

export type Endpoints = Partial<Record<Scheme, Endpoint>>;

export function endpointUrl({ scheme, host, port }: Endpoint): string {
  return `${scheme}://${hostAndPort(host, port)}`;
}

function parse(text: string, flag: string): { scheme?: Scheme; host: string; port?: number } {
  const bracketed = /^[\da-f]*:[\da-f]*:[\da-f:.]*$/i.test(text) ? `[${text}]` : text;
  const [, written, name, port] = /^(?:(https?):\/\/)?([\w.-]+|\[[\da-f:.]+\])(?::(\d+))?\/?$/i.exec(bracketed) ?? [];
  if (!name || (port && (Number(port) < 1 || Number(port) > 65_535))) {
    const forms = "203.0.113.1, lb.example.com or https://127.0.0.1:8443";
    throw new Error(`${flag} ${quote(text)} is not the address of a proxy. Write it like ${forms}, without a path.`);
  }
  const scheme = SCHEMES.find((one) => one === written?.toLowerCase());
  if (port && !scheme) throw new Error(`${flag} ${text} names a port, so put http:// or https:// before it.`);
  return { scheme, host: withoutBrackets(name).toLowerCase(), port: port ? Number(port) : undefined };
}

/** A URL with a port stands for its scheme alone. One without also stands for the scheme that no other URL has. */
export function endpointsOf(side: Side, texts: readonly string[]): Endpoints {
  const given = texts.map((text) => parse(text, `--${side}`));
  const endpoints: Endpoints = {};
  for (const scheme of SCHEMES) {
    const own = given.filter((one) => one.scheme === scheme);
    const [chosen, rival] = own.length > 0 ? own : given.filter(({ port }) => port === undefined);
    if (rival) throw new Error(`--${side} names two addresses for ${scheme}. Give one.`);
    if (!chosen) continue;
    const { host, port } = chosen;
    endpoints[scheme] = { scheme, host, port: port ?? USUAL_PORTS[scheme], isImplied: port === undefined };
  }
  return endpoints;
}
