// What the lines of requests and of connections have in common.
import type { NamedValue, RequestValue } from "../../../routing/text.ts";
import type { Line } from "./line.ts";

export type Kind = RequestValue | NamedValue;

/** Gives a value's items of the log format, and asks the line for the rules that they need. */
export type Reader = (line: Line, name: string) => string;

export function sample(expression: string): Reader {
  return (line) => line.item(expression);
}

/** Milliseconds as seconds with three decimals. The added number gives a small one its zeros. -1 becomes empty. */
export const AS_SECONDS = String.raw`add(100000000000000),regsub('^10*(\d+)(\d{3})$|^9.*','\1.\2'),ltrim(.)`;

/** An IPv6 address gets brackets. */
export const BEFORE_PORT = String.raw`regsub('.*:.*','[\0]')`;

export const OF_ANY_LINE = {
  nothing: (line) => line.missing,
  clientAddress: sample("src"),
  clientPort: sample("src_port"),
  serverAddress: sample("dst"),
  time: sample(`date(0,ms),${AS_SECONDS}`),
  isoTime: sample("date,utime(%Y-%m-%dT%H:%M:%S+00:00)"),
  logTime: sample("date,utime('%d/%b/%Y:%H:%M:%S +0000')"),
  httpTime: sample("date,utime('%A, %d-%b-%Y %H:%M:%S GMT')"),
  proxyName: sample("hostname"),
  processId: sample("pid"),
} satisfies Partial<Record<Kind, Reader>>;
