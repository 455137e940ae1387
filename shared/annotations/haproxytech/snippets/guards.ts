const REFUSAL =
  /^\s*(http|tcp)-(request|response)(\s+(content|session|connection))?\s+(deny|reject|auth|tarpit|silent-drop|close)\b/m;
const ANSWER =
  /^\s*(http-(request|response)\s+(return|redirect|use-service|lua\.\S+)|redirect)\b.*\s(if|unless|status\s+[45]\d\d)(\s|$)|^\s*http-request\s+(lua\.|send-spoe-group)/m;

/** Whether a snippet or a line of one, sound or not, can refuse a request. */
export function mayGuard(text: string): boolean {
  return REFUSAL.test(text) || ANSWER.test(text) || /^\s*default-server\s.*\bverify\s+required/m.test(text);
}
