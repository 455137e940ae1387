import { parseAddress } from "../../base/addresses.ts";
import { quote } from "../../base/findings.ts";
import { InvalidValue, type Parser } from "../../base/parser.ts";

export function address(kind: "ipv4" | "ipv6"): Parser<string> {
  const accepts = `an ${kind.replace("ip", "IP")} address`;
  return {
    accepts,
    parse(text) {
      const parsed = parseAddress(text);
      if (parsed?.kind() !== kind) throw new InvalidValue(`not ${accepts}`);
      return parsed.toString();
    },
  };
}

/** Pairs split at their first `=`. A backslash keeps a comma inside a value, and the last of two equal keys wins. */
export const pairs: Parser<Map<string, string>> = {
  accepts: "key=value pairs separated by commas",
  parse(text) {
    const entries = (text.match(/(?:\\.?|[^,\\])+/gs) ?? []).map((entry) => entry.replace(/\\(.)/gs, "$1").trim());
    return new Map(
      entries.filter(Boolean).map((entry) => {
        const split = entry.indexOf("=");
        if (split < 1) throw new InvalidValue(`entry ${quote(entry)} is not key=value`);
        return [entry.slice(0, split).trim(), entry.slice(split + 1).trim()];
      }),
    );
  },
};

export interface Attributes<P extends Record<string, Parser<unknown>>> {
  known: { [A in keyof P]?: P[A] extends Parser<infer T> ? T : never };
  /** AWS keeps adding attributes, so these are not errors. */
  unknown: string[];
}

export function attributes<P extends Record<string, Parser<unknown>>>(parsers: P): Parser<Attributes<P>> {
  return {
    accepts: pairs.accepts,
    parse(text, notes) {
      const known: Record<string, unknown> = {};
      const [unknown, faults, remedies]: [string[], string[], string[]] = [[], [], []];
      for (const [name, value] of pairs.parse(text, notes)) {
        const parser = Object.hasOwn(parsers, name) ? parsers[name] : undefined;
        try {
          if (parser) known[name] = parser.parse(value, { lenient: (usual) => notes.lenient(`${name}=${usual}`) });
          else unknown.push(name);
        } catch (error) {
          if (!(error instanceof InvalidValue)) throw error;
          faults.push(`${name}=${quote(value)} is ${error.message}`);
          remedies.push(`${parser?.accepts} for ${name}`);
        }
      }
      if (faults.length > 0) throw new InvalidValue(faults.join("; "), `Use ${remedies.join("; ")}.`);
      return { known, unknown } as Attributes<P>;
    },
  };
}
