// An access log holds what real users sent, and a redirect repeats it.
import { looksSecret, withoutUrlCredentials } from "../../shared/base/confidential.ts";
import { unescapeBytes } from "../../shared/haproxy/explain/request.ts";
import { MARK, type Question } from "./question.ts";

const HIDDEN = "…";
/** Long, and with digits among its letters. */
const RANDOM = /(?<![\w-])(?=[\w-]*\d)(?=[\w-]*[a-z])[\w-]{20,}/gi;

const WORD = /^(?=.{1,19}$)([A-Z]?[a-z]*|[A-Z]+)\d*$/;
const UUID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/i;

/** Asking must not spend a token that works once, nor act as its owner. */
export function withoutTokens(uri: string): string {
  // A slug has words between its hyphens, and is no token.
  const isSlug = (run: string): boolean => run.split("-").every((part) => WORD.test(part));
  const isToken = (segment: string): boolean => UUID.test(segment) || !(segment.match(RANDOM) ?? []).every(isSlug);
  const withoutSegments = uri.replace(/^[^?]*/, (path) =>
    path.replace(/[^/]+/g, (segment) => (isToken(segment) ? MARK : segment)),
  );
  return withoutSegments.replace(/([?&;])([^=&;?]+)=([^&;]+)/g, (whole, mark: string, name: string, value: string) => {
    const isSecret =
      looksSecret(name) || /^(code|sig.*|sid|sess.*|jwt|otp|pwd?|pass)$/i.test(name) || value.match(RANDOM);
    return isSecret ? `${mark}${name}=${MARK}` : whole;
  });
}

/** How a text about this question may be shown. */
export function censorFor({ isLogged, request }: Question): (text: string) => string {
  if (!isLogged) return withoutUrlCredentials;
  const values = request.query.split("&").map((pair) => pair.slice(pair.indexOf("=") + 1));
  // Whole words survive any escaping that a proxy may add.
  const words = [...(request.sentPath.match(RANDOM) ?? []), ...(unescapeBytes(values.join(" ")).match(/\w{6,}/g) ?? [])]
    .filter((word) => !`${request.host} ${MARK}`.includes(word))
    .sort((a, b) => b.length - a.length);
  const withoutValues = (query: string): string => query.replace(/([?&])([^=&]*=)?[^&]*/g, `$1$2${HIDDEN}`);
  return (text) =>
    words.reduce(
      (rest, word) => rest.replaceAll(word, HIDDEN),
      withoutUrlCredentials(text).replace(/\?\S+/g, withoutValues),
    );
}
