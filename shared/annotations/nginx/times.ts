import { NO_NOTES, type Parser } from "../../base/parser.ts";
import { duration, LONGEST_TIMEOUT, type Milliseconds } from "../../base/quantities.ts";

const time = duration("s");

/** For a key that ingress-nginx hands to nginx as written, so that a unit is no unusual spelling. */
export const nginxTime: Parser<Milliseconds> = {
  accepts: time.accepts,
  parse: (text) => Math.min(time.parse(text, NO_NOTES), LONGEST_TIMEOUT),
};
