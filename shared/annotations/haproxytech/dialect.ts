import { boolean, InvalidValue, NO_NOTES, type Parser } from "../../base/parser.ts";
import { duration, LONGEST_TIMEOUT, type Milliseconds } from "../../base/quantities.ts";
import { type Dialect, inertKey, type Key, type KeyOptions, key } from "../declare.ts";

const IN_CONFIG_MAP = "haproxy.";

export const haproxytech: Dialect = {
  name: "haproxytech",
  prefix: "haproxy.org/",
  otherPrefixes: ["haproxy.com/"],
  // The original only strips its prefixes, so it reads bare names too, and its own examples use them.
  sharedPrefixes: ["ingress.kubernetes.io/", ""],
  isAtHome: (profile) => profile.followsHaproxytech,
  configMapPrefix: IN_CONFIG_MAP,
  passesToRoutes: true,
  clearsWhenEmpty: true,
  original: "HAProxy Technologies' controller",
  namesClass: true,
};

export const ON_BOTH = ["Ingress", "Service"] as const;

function inConfigMap(name: string, { aliases = [] }: KeyOptions = {}): KeyOptions {
  const configMapNames = [name, ...aliases].map((one) => IN_CONFIG_MAP + one);
  return { configMapDefault: IN_CONFIG_MAP + name, configMapNames };
}

/** An annotation, whose default is the ConfigMap's key of that name. */
export function annotation<T>(name: string, parser: Parser<T>, description: string, options?: KeyOptions): Key<T> {
  return key(name, parser, description, { ...options, ...inConfigMap(name, options) });
}

export function idleAnnotation(name: string, reason: string, alternative: string, options?: KeyOptions) {
  return inertKey(name, reason, alternative, { ...options, ...inConfigMap(name, options) });
}

/** A key of the ConfigMap alone. */
export function globalKey<T>(
  name: string,
  parser: Parser<T>,
  description: string,
  options?: KeyOptions & Pick<Key<T>, "setting">,
): Key<T> & { configMapOnly: true } {
  return { name: IN_CONFIG_MAP + name, parser, description, ...options, ...inConfigMap(name), configMapOnly: true };
}

export function idleGlobalKey(name: string, reason: string, alternative: string, options?: KeyOptions) {
  return inertKey(IN_CONFIG_MAP + name, reason, alternative, { ...options, ...inConfigMap(name), configMapOnly: true });
}

export const toggle: Parser<boolean> = {
  accepts: boolean.accepts,
  parse(text, notes) {
    if (/^(on|off|enabled|disabled)$/i.test(text)) return /^(on|enabled)$/i.test(text);
    return boolean.parse(text, notes);
  },
};

const anyTime = duration("ms");

export const time: Parser<Milliseconds> = {
  accepts: anyTime.accepts,
  parse(text, notes) {
    const value = anyTime.parse(text, NO_NOTES);
    if (!/^\+?\d+(ms|s|m|h|d)?$/.test(text)) notes.lenient(value % 1000 === 0 ? `${value / 1000}s` : `${value}ms`);
    return Math.min(value, LONGEST_TIMEOUT);
  },
};

/** To HAProxy, zero is no limit. */
export const timeout: Parser<Milliseconds> = {
  accepts: time.accepts,
  parse: (text, notes) => time.parse(text, notes) || LONGEST_TIMEOUT,
};

/** The lines that hold something, with their numbers. */
export function numberedLines(text: string): { text: string; line: number }[] {
  const lines = text.split(/\r\n|[\r\n]/).map((one, index) => ({ text: one.trim(), line: index + 1 }));
  return lines.filter((one) => one.text !== "" && !one.text.startsWith("#"));
}

const MOST_LINES = 100;

/** One entry on each line. */
export function linesOf<T>(entry: Parser<T>): Parser<T[]> {
  return {
    accepts: `on each line, ${entry.accepts}`,
    countsLines: true,
    parse(whole, notes) {
      const lines = numberedLines(whole);
      if (lines.length > MOST_LINES) throw new InvalidValue(`has more than ${MOST_LINES} lines`, "Shorten it.");
      return lines.map(({ text, line }) => {
        try {
          return entry.parse(text, notes);
        } catch (error) {
          if (!(error instanceof InvalidValue) || lines.length === 1) throw error;
          throw new InvalidValue(`line ${line}: ${error.message}`, error.remedy, line);
        }
      });
    },
  };
}
