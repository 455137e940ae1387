import { readFileSync } from "node:fs";
import { isHostname } from "../shared/base/addresses.ts";
import { attempt } from "../shared/base/attempt.ts";

/** As in the C library, the last `search` or `domain` line counts. */
export function searchDomains(path = "/etc/resolv.conf"): string[] {
  const lines = attempt(() => readFileSync(path, "utf8"))?.match(/^(search|domain)[ \t][^#;\n]*/gm);
  const [, ...domains] = lines?.at(-1)?.toLowerCase().split(/\s+/) ?? [];
  return domains.map((domain) => domain.replace(/\.$/, "")).filter(isHostname);
}
