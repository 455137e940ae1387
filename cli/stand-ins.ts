// What `render` puts in place of secrets. The configuration keeps its shape, so HAProxy still accepts it.

import { randomBytes } from "node:crypto";
import type { Cluster } from "../shared/app/cluster.ts";
import { keyOf, secretText } from "../shared/base/objects.ts";
import { TICKET_KEY_FILE, ticketKeyFile } from "../shared/haproxy/features/binds/sessions.ts";
import type { PasswordCheck } from "../shared/routing/policy.ts";
import { usersOf } from "../shared/routing/secrets/passwords.ts";

const PEM_KEYS = ["tls.crt", "tls.key", "ca.crt", "ca.crl"];

/** No password has these hashes. */
function standInHash({ scheme, realm }: PasswordCheck): string {
  if (scheme === "digest") return `${realm}:${"0".repeat(32)}`;
  return `{SHA}${"redacted".padEnd(27, "A")}=`;
}

/** Every Secret keeps only its PEM files, and the names of its users. */
export function replacePasswords(cluster: Cluster): void {
  const checks = cluster.askedPolicies().flatMap((policy) => policy.password ?? []);
  const standIns = new Map<string, Map<string, Set<string>>>();
  for (const check of checks) {
    const key = keyOf(check.secret);
    const parsed = usersOf(cluster.objects.Secret.get(key), check);
    if ("fault" in parsed) continue;
    const files = standIns.get(key) ?? new Map<string, Set<string>>();
    standIns.set(key, files);
    const add = (file: string, line: string): unknown => files.set(file, (files.get(file) ?? new Set()).add(line));
    if (check.layout !== "map") add("auth", "");
    for (const user of parsed.users) {
      if (check.layout === "map") add(user.name, standInHash(check));
      else add("auth", `${user.name}:${standInHash(check)}`);
    }
  }
  for (const [key, secret] of cluster.objects.Secret.entries()) {
    const pem = PEM_KEYS.map((name) => [name, secretText(secret, name)]).filter(([, text]) => text !== undefined);
    const users = [...(standIns.get(key) ?? [])].map(([file, lines]) => [file, [...lines].join("\n")]);
    cluster.set("Secret", key, { ...secret, data: {}, stringData: Object.fromEntries([...pem, ...users]) });
  }
}

/** `throwaway` is a certificate with its key, which protects nothing. */
export function replaceKeys(files: Map<string, string>, throwaway: string): void {
  for (const [path, content] of files)
    if (/^-----BEGIN [A-Z ]*PRIVATE KEY-----/m.test(content)) files.set(path, throwaway);
  if (files.has(TICKET_KEY_FILE)) files.set(TICKET_KEY_FILE, ticketKeyFile(randomBytes(80).toString("base64")));
}
