import { type DestinationStream, type Logger, type LoggerOptions, pino } from "pino";
import { withoutUrlCredentials } from "../base/confidential.ts";

export type Log = Logger;

/** No Secret is logged on purpose. These reach a line where it quotes an annotation, HAProxy or a library. */
const SECRETS: [pattern: RegExp, replacement: string][] = [
  [/-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[\w+/= ]|\\[nr])*/g, "[redacted]"],
  [/(authorization\W{1,8}(?:basic|bearer) +)[\w.~+/=-]+/gi, "$1[redacted]"],
  [/(\$(?:apr1|2[abxy]|[156y])\$|\{(?:S?SHA|PLAIN)\})[\w./$=+]{8,}/g, "$1[redacted]"],
];

function redact(line: string): string {
  return SECRETS.reduce(
    (text, [pattern, replacement]) => text.replace(pattern, replacement),
    withoutUrlCredentials(line),
  );
}

export function createLog(name: string, level: string, destination?: DestinationStream): Log {
  const options: LoggerOptions = {
    level,
    base: { name },
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (label) => ({ level: label }) },
    hooks: { streamWrite: redact },
  };
  return pino(options, destination);
}
