import { quote } from "../../base/findings.ts";
import { type Secret, secretText } from "../../base/objects.ts";
import type { Milliseconds } from "../../base/quantities.ts";
import type { PasswordCheck } from "../policy.ts";
import type { Parsed } from "./certificates.ts";

export interface User {
  name: string;
  hash: string;
  /** Set if only crypt(3) can check the hash. shared/haproxy/features/passwords/lib/hashes.lua knows the others. */
  cryptTime?: Milliseconds;
}

export interface Users {
  users: User[];
  /** Why some entries were left out. It never quotes a hash. */
  faults: string[];
}

/** crypt(3) holds up a thread of HAProxy: once for a check, and once for each user at every reload. */
const LONGEST_CHECK: Milliseconds = 350;
const LONGEST_LOAD: Milliseconds = 10_000;

const SCRIPTED = /^(\{PLAIN\}.+|\{SHA\}[\w+/]{27}=|\{SSHA\}[\w+/]{27,}={0,2}|\$(apr)?1\$[^$]{0,8}\$[./A-Za-z0-9]{22})$/;

/** Roughly how long crypt(3) takes over the hash; undefined for one that it does not know. */
function cryptTime(hash: string): Milliseconds | undefined {
  const bcrypt = /^\$2[abxy]\$(0[4-9]|[1-3]\d)\$[./A-Za-z0-9]{53}$/.exec(hash);
  if (bcrypt) return 2 ** Number(bcrypt[1]) / 16;
  const sha = /^\$[56]\$(?:rounds=([1-9]\d{3,})\$)?[./A-Za-z0-9+-]{0,16}\$([./A-Za-z0-9]{43}){1,2}$/.exec(hash);
  if (sha) return Number(sha[1] ?? 5000) / 2000;
  const yescrypt = /^\$y\$j([7-9A-Z])[5T]\$[./A-Za-z0-9]{0,86}\$[./A-Za-z0-9]{43}$/.exec(hash);
  if (yescrypt) return 2 ** (Number.parseInt(yescrypt[1] ?? "", 36) - 4);
  return /^[./A-Za-z0-9]{13}$/.test(hash) ? 0.01 : undefined;
}

function linesIn(secret: Secret, layout: PasswordCheck["layout"]): string[] | undefined {
  const names = Object.keys({ ...secret.data, ...secret.stringData });
  const text =
    layout === "map"
      ? names.map((name) => `${name}:${secretText(secret, name)}`).join("\n")
      : secretText(secret, "auth");
  return text
    ?.split("\n")
    .map((line) => line.trim())
    .filter((line) => line !== "" && !line.startsWith("#"));
}

/** The users of an htpasswd or htdigest Secret. Of two entries with one name, the first counts. */
export function usersOf(secret: Secret | undefined, { scheme, layout, realm }: PasswordCheck): Parsed<Users> {
  if (!secret) return { fault: "does not exist" };
  const lines = linesIn(secret, layout);
  if (!lines) return { fault: "has no key named auth" };
  const users = new Map<string, User>();
  const faults: string[] = [];
  let loadTime = 0;
  const faultOf = (hash: string): string | undefined => {
    if (SCRIPTED.test(hash)) return undefined;
    const time = cryptTime(hash);
    if (time === undefined) return "has a hash of no known format";
    if (time > LONGEST_CHECK) return "has a hash that is too slow to check (bcrypt may cost up to 12)";
    loadTime += time;
    return loadTime > LONGEST_LOAD ? "comes after too many slow hashes" : undefined;
  };
  for (const line of lines) {
    const [name = "", ...fields] = line.split(":");
    if (name === "" || fields.length === 0 || /\p{Cc}/u.test(line)) faults.push("a line is not user:hash");
    else if (users.has(name)) continue;
    else if (scheme === "digest") {
      const hash = fields.pop()?.toLowerCase() ?? "";
      if (fields.join(":") === realm && /^[0-9a-f]{32}$/.test(hash)) users.set(name, { name, hash });
      else faults.push(`user ${quote(name)} has no htdigest entry for the realm ${quote(realm)}`);
    } else {
      const [hash = ""] = fields;
      const fault = faultOf(hash);
      if (fault) faults.push(`user ${quote(name)} ${fault}`);
      else users.set(name, { name, hash, cryptTime: cryptTime(hash) });
    }
  }
  return { users: [...users.values()], faults };
}
