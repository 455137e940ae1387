/** Results that are likely to be asked for again. When it is full it starts afresh, so that it cannot grow. */
export class Recent<V> {
  readonly #values = new Map<string, V>();

  constructor(readonly capacity: number) {}

  get(key: string): V | undefined {
    return this.#values.get(key);
  }

  keep(key: string, value: V): V {
    if (this.#values.size >= this.capacity) this.#values.clear();
    this.#values.set(key, value);
    return value;
  }
}
