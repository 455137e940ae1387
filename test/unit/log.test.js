import { expect, test } from "vitest";
import { createLog } from "../../shared/io/log.ts";

function logged(text) {
  const lines = [];
  createLog("test", "info", { write: (line) => lines.push(line) }).error({ err: new Error(text) }, text);
  return lines[0];
}

test.each([
  ['auth-url = "https://ann:hunter2@auth.test/"', 'auth-url = "https://[redacted]@auth.test/"'],
  ['proxy_set_header Authorization "Bearer hunter2";', 'proxy_set_header Authorization "Bearer [redacted]";'],
  ["https://auth.test/?a=b&api_key=hunter2&token=$arg_t", "https://auth.test/?a=b&api_key=[redacted]&token=$arg_t"],
  ["user ann password $2y$05$hunter2/x", "user ann password $2y$[redacted]"],
  ["-----BEGIN EC PRIVATE KEY-----\nMIIB\nhunter2\n-----END", "[redacted]-----END"],
])("%j is logged without its secret", (text, expected) => {
  expect(JSON.parse(logged(text)).msg).toBe(expected);
  expect(logged(text)).not.toContain("hunter2");
});

test.each(["https://shop.test/a@b", "basic authentication needs a Secret", "rewrite-target /$1$2"])(
  "%j is kept",
  (text) => {
    expect(JSON.parse(logged(text)).msg).toBe(text);
  },
);
