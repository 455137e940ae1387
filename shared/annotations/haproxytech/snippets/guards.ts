import { numberedLines } from "../dialect.ts";

const REFUSAL =
  /^(http|tcp)-(request|response)(\s+(content|session|connection))?\s+(deny|reject|auth|tarpit|silent-drop|close)\b/;
const ANSWER =
  /^(http-(request|response)\s+(return|redirect|use-service|lua\.\S+)|redirect)\b.*\s(if|unless|status\s+[45]\d\d)(\s|$)|^http-request\s+(lua\.|send-spoe-group)/;

const VERIFICATION = /^default-server\s.*\bverify\s+required/;

/** Whether a snippet or a line of one, sound or not, can refuse a request. */
export function mayGuard(source: string): boolean {
  return numberedLines(source).some(({ text }) => [REFUSAL, ANSWER, VERIFICATION].some((one) => one.test(text)));
}
