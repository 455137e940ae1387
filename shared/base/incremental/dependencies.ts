/** The computations of one derived table. */
export interface Stage {
  invalidate(key: string): void;
  invalidateAll(): void;
}

/** One keyed computation, with the addresses that it read last time. */
export interface Reader {
  readonly stage: Stage;
  readonly key: string;
  reads: number[];
}

/**
 * A table's key as a small integer (FNV-1a), which takes no memory of its own.
 * If two keys collide, something is computed needlessly, but no result is wrong.
 */
export function addressOf(seed: number, key: string): number {
  let hash = seed;
  for (let index = 0; index < key.length; index += 1) hash = Math.imul(hash ^ key.charCodeAt(index), 0x01000193);
  return hash >> 2;
}

/** The computations that have read each address. Most have one, which is then stored without a set. */
export class Dependencies {
  /** The computation under way. */
  current: Reader | undefined;
  readonly #readers = new Map<number, Reader | Set<Reader>>();

  record(reader: Reader, address: number): void {
    const known = this.#readers.get(address);
    if (known === reader || (known instanceof Set && known.has(reader))) return;
    if (known instanceof Set) known.add(reader);
    else this.#readers.set(address, known ? new Set([known, reader]) : reader);
    reader.reads.push(address);
  }

  forget(reader: Reader): void {
    for (const address of reader.reads) {
      const known = this.#readers.get(address);
      if (known instanceof Set && known.delete(reader) && known.size > 0) continue;
      this.#readers.delete(address);
    }
  }

  has(address: number): boolean {
    return this.#readers.has(address);
  }

  invalidate(address: number): void {
    const known = this.#readers.get(address);
    if (!known) return;
    for (const { stage, key } of known instanceof Set ? known : [known]) stage.invalidate(key);
  }
}
