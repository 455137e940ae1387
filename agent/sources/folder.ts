import { type FSWatcher, readFileSync, statSync, watch } from "node:fs";
import { readManifests } from "../../shared/api/manifests.ts";
import { decodeText } from "../../shared/base/decode.ts";
import { errorText } from "../../shared/base/findings.ts";
import { type AnyObject, keyOf } from "../../shared/base/objects.ts";
import type { Log } from "../../shared/io/log.ts";
import { manifestFiles } from "../../shared/io/manifest-files.ts";
import type { StateFolder } from "../haproxy/state-folder.ts";
import type { ObjectSink, Source } from "./source.ts";

/** Notifications miss subfolders and some file systems, so the folder is also read at this interval. */
const POLL_MS = 500;
/** Lets a writer finish, and a rename follow its write. */
const SETTLE_MS = 15;
const AGES_FILE = "first-seen.json";

type Objects = Map<string, AnyObject>;

function idOf({ kind, namespace, name }: { kind: string; namespace?: string; name: string }): string {
  return `${kind} ${keyOf({ namespace, name })}`;
}

/** A folder of manifests in place of a cluster. A file that stops parsing keeps the objects that it last had. */
export class FolderSource implements Source {
  readonly #files = new Map<string, { stamp: string; objects: Objects }>();
  /** Object id to the files that define it. */
  readonly #definers = new Map<string, Set<string>>();
  /** Files have no creationTimestamp, yet the oldest Ingress must keep its host, across restarts too. */
  readonly #firstSeen: Map<string, string>;
  #watcher: FSWatcher | undefined;
  #poll: NodeJS.Timeout | undefined;
  #settling: NodeJS.Timeout | undefined;

  constructor(
    readonly folder: string,
    readonly state: StateFolder,
    readonly log: Log,
  ) {
    this.#firstSeen = new Map(Object.entries(Object(state.readJson(AGES_FILE))));
  }

  async start(sink: ObjectSink): Promise<void> {
    const rescan = (): void => {
      this.#settling ??= setTimeout(() => {
        this.#settling = undefined;
        try {
          this.#scan(sink);
        } catch (error) {
          this.log.error(`cannot read ${this.folder}, so its last content keeps serving: ${errorText(error)}`);
        }
      }, SETTLE_MS);
    };
    this.#watcher = watch(this.folder, rescan).on("error", (error) => this.log.warn(errorText(error)));
    this.#poll = setInterval(rescan, POLL_MS);
    this.#scan(sink);
  }

  async stop(): Promise<void> {
    this.#watcher?.close();
    clearInterval(this.#poll);
    clearTimeout(this.#settling);
  }

  #scan(sink: ObjectSink): void {
    const paths = new Set(manifestFiles(this.folder));
    const touched: Objects = new Map();
    for (const path of new Set([...this.#files.keys(), ...paths])) {
      const stats = paths.has(path) ? statSync(path, { throwIfNoEntry: false }) : undefined;
      const stamp = stats ? `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}` : "";
      const before = this.#files.get(path);
      if (before?.stamp === stamp) continue;
      // A file that was emptied a moment ago is most likely being rewritten.
      if (stats?.size === 0 && Date.now() - stats.mtimeMs < POLL_MS) continue;
      const objects = stats ? this.#read(path, before?.objects ?? new Map()) : new Map();
      if (stats) this.#files.set(path, { stamp, objects });
      else this.#files.delete(path);
      for (const id of before?.objects.keys() ?? []) this.#definers.get(id)?.delete(path);
      for (const id of objects.keys()) this.#definers.set(id, (this.#definers.get(id) ?? new Set()).add(path));
      for (const [id, object] of [...(before?.objects ?? []), ...objects]) touched.set(id, object);
    }
    this.#publish(touched, sink);
  }

  #read(path: string, previous: Objects): Objects {
    try {
      const { manifests, faults } = readManifests(decodeText(readFileSync(path)));
      for (const { line, message } of faults) this.log.error({ code: "InvalidManifest", file: path, line }, message);
      const isKept = (id: string): boolean => faults.some(({ object }) => !object || idOf(object) === id);
      const read = manifests.map(({ object }) => [idOf({ kind: object.kind, ...object.metadata }), object] as const);
      return new Map([...[...previous].filter(([id]) => isKept(id)), ...read]);
    } catch (error) {
      this.log.error({ code: "InvalidManifest", file: path }, errorText(error));
      return previous;
    }
  }

  #publish(touched: Objects, sink: ObjectSink): void {
    const now = new Date().toISOString();
    let agesChanged = false;
    for (const [id, { kind, metadata }] of touched) {
      // As with `kubectl apply -f`, the last file to define an object wins.
      const path = [...(this.#definers.get(id) ?? [])].sort().at(-1);
      const object = path === undefined ? undefined : this.#files.get(path)?.objects.get(id);
      if (!object) {
        this.#definers.delete(id);
        agesChanged = this.#firstSeen.delete(id) || agesChanged;
      } else if (kind === "Ingress" && !object.metadata.creationTimestamp) {
        agesChanged ||= !this.#firstSeen.has(id);
        object.metadata.creationTimestamp = this.#firstSeen.get(id) ?? now;
        this.#firstSeen.set(id, object.metadata.creationTimestamp);
      }
      sink(kind, keyOf(metadata), object);
    }
    if (agesChanged) this.state.writeIfPossible(AGES_FILE, JSON.stringify(Object.fromEntries(this.#firstSeen)));
  }
}
