import { createHash } from "node:crypto";
import { digest } from "../../shared/base/digest.ts";
import { sniFilters } from "../../shared/haproxy/files.ts";
import { findItem, type Item } from "../../shared/haproxy/items.ts";
import {
  addSni,
  type Command,
  command,
  isStored,
  putFile,
  removeFile,
  STORES,
  type StoredFile,
  showFile,
} from "../../shared/haproxy/plan/commands.ts";
import { CERTIFICATE_LIST } from "../../shared/haproxy/runtime.ts";
import { type Check, type Drift, type Scope, slicesOf } from "./check.ts";

const FILES_PER_SLICE = 10;
const LINES_PER_SLICE = 500;

/** HAProxy rewords a line's options, but not these, which decide who gets in. */
const COMPARED_OPTIONS = ["verify", "ca-file", "crl-file", "ciphers"];

/** A digest of HAProxy's description of a file, for files such as revocation lists that have no fingerprint. */
const descriptions = new WeakMap<StoredFile, string>();

function fingerprintsOf({ content, type }: StoredFile): Set<string> {
  const bodies = content.match(/(?<=-----BEGIN CERTIFICATE-----)[^-]+/g) ?? [];
  const fingerprint = (body: string): string => createHash("sha1").update(body, "base64").digest("hex").toUpperCase();
  return new Set(bodies.slice(0, type === "certificate" ? 1 : undefined).map(fingerprint));
}

function described(reply: string): string {
  return digest(reply.replace(/^Status: .*$/m, ""));
}

function isHeld(file: StoredFile, reply: string): boolean {
  if (file.type === "crl" && !descriptions.has(file)) descriptions.set(file, described(reply));
  if (descriptions.has(file)) return descriptions.get(file) === described(reply);
  const [wanted, held] = [fingerprintsOf(file), new Set(reply.match(/(?<=^SHA1 FingerPrint: )\w+/gm))];
  return wanted.size === held.size && [...wanted].every((one) => held.has(one));
}

function storedFile({ running }: Scope, path: string): StoredFile[] {
  const file = findItem(running.items, "file", path);
  return isStored(file) ? [file] : [];
}

export async function* checkFiles(scope: Scope, paths: readonly string[]): Check {
  const { api } = scope;
  const driftOf = (file: StoredFile): Drift => ({
    kind: "certificate",
    subject: file.path,
    async repair() {
      const replies = await api.run([...putFile(file), showFile(file)]);
      descriptions.set(file, described(replies.at(-1) ?? ""));
    },
  });
  for (const slice of slicesOf(paths, FILES_PER_SLICE)) {
    const files = slice.flatMap((path) => storedFile(scope, path));
    const replies = await api.run(files.map(showFile));
    // HAProxy cannot delete a file that is in use, so a missing one is left to `checkList`, which restores its line.
    const differs = (file: StoredFile, reply = ""): boolean => reply.startsWith("Filename:") && !isHeld(file, reply);
    yield files.filter((file, position) => differs(file, replies[position])).map(driftOf);
  }
}

/** Deletes the files that a draining server kept HAProxy from deleting earlier. They are not reported. */
export async function* removeLeftovers({ api, running }: Scope): Check {
  for (const type of ["certificate", "ca", "crl"] as const) {
    for await (const lines of api.listCertificates(["show", "ssl", STORES[type]])) {
      const paths = lines.flatMap((line) => /^certificates\/\S+/.exec(line) ?? []);
      const leftovers = paths.filter((path) => !running.items.has(`file ${path}`));
      await api.run(leftovers.map((path) => removeFile({ type, path })));
      yield [];
    }
  }
}

function optionIn(words: readonly string[], name: string): string | undefined {
  return words.includes(name) ? words[words.lastIndexOf(name) + 1] : undefined;
}

function isLineOf(sni: Item<"sni">, place: string, options: string[], filters: string[]): boolean {
  return (
    place.replace(/:\d+$/, "") === sni.certificate &&
    filters.join() === sniFilters(sni).join() &&
    COMPARED_OPTIONS.every((name) => optionIn(options, name) === optionIn(sni.options.join(" ").split(" "), name))
  );
}

/** Compares HAProxy's crt-list with the record. `hosts` had a line in it when the check began. */
export async function* checkList(scope: Scope, hosts: readonly string[]): Check {
  const { api, running, touched } = scope;
  const [seen, unknownLines] = [new Set<string>(), new Map<string, string>()];
  let isListed = false;
  for await (const lines of api.listCertificates(["show", "ssl", "crt-list", "-n", CERTIFICATE_LIST])) {
    isListed ||= lines[0]?.startsWith("#") === true;
    for (const line of isListed ? lines.filter((one) => !one.startsWith("#") && !/:1( \[.*\])? !\*$/.test(one)) : []) {
      const [, place = "", options = "", rest = ""] = /^(\S+)(?: \[(.*)\])?(.*)$/.exec(line) ?? [];
      const filters = rest.trim().split(" ");
      const host = filters.at(-1) ?? "";
      const sni = findItem(running.items, "sni", host);
      if (sni && !seen.has(host) && isLineOf(sni, place, options.split(" "), filters)) seen.add(host);
      else unknownLines.set(place, host);
    }
    yield [];
  }
  if (!isListed) return;
  const found = (host: string, commands: Command[]): Drift[] =>
    touched.has(`sni ${host}`) ? [] : [{ kind: "certificate", subject: host, repair: () => api.run(commands) }];
  const restore = (host: string): Drift[] => {
    const sni = findItem(running.items, "sni", host);
    if (!sni) return [];
    const files = [sni.certificate, ...sni.options.join(" ").split(" ")].flatMap((path) => storedFile(scope, path));
    return found(host, [...files.flatMap(putFile), addSni(sni)]);
  };
  for (const slice of slicesOf(hosts, LINES_PER_SLICE)) yield slice.filter((host) => !seen.has(host)).flatMap(restore);
  const remove = (place: string) => command(["del", "ssl", "crt-list", CERTIFICATE_LIST, place], /deleted/);
  yield [...unknownLines].flatMap(([place, host]) => found(host, [remove(place)]));
}
