import { readFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { attempt } from "../shared/base/attempt.ts";
import type { Log } from "../shared/io/log.ts";
import { type CredentialSink, certificatesIn, leafOf } from "./credential.ts";

/** Polled, because a mounted Secret changes by swapping a link, which file events miss. */
const POLL_MS = 500;

/** Follows tls.crt, tls.key and ca.crt. With `trustsItself`, the chain stands in for a missing ca.crt. */
export function followFolder(folder: string, trustsItself: boolean, log: Log, sink: CredentialSink): void {
  let last: string[] = [];
  const poll = (): void => {
    const texts = ["tls.crt", "tls.key", "ca.crt"].map(
      (name) => attempt(() => readFileSync(join(folder, name), "utf8")) ?? "",
    );
    if (isDeepStrictEqual(texts, last)) return;
    last = texts;
    const [certificate = "", key = "", authority] = texts;
    const authorities = certificatesIn(authority || (trustsItself ? certificate : ""));
    if (leafOf({ certificate, key })) sink({ certificate, key, authorities });
    else log.warn({ folder }, "waiting for a tls.crt and a tls.key that belong together");
  };
  poll();
  setInterval(poll, POLL_MS);
}
