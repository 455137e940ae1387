export type Nanoseconds = bigint;

const UNITS: Record<string, Nanoseconds> = {
  ns: 1n,
  us: 1000n,
  µs: 1000n,
  μs: 1000n,
  ms: 10n ** 6n,
  s: 10n ** 9n,
  m: 60n * 10n ** 9n,
  h: 3600n * 10n ** 9n,
};

const LONGEST_SPELLING = 100;

export function fitsInt64(value: bigint): boolean {
  return BigInt.asIntN(64, value) === value;
}

/** A duration in Go's syntax, such as `1m30s` or `-1.5h`, or undefined. */
export function parseDuration(text: string): Nanoseconds | undefined {
  if (text.length > LONGEST_SPELLING) return undefined;
  const unsigned = text.replace(/^[+-]/, "");
  if (unsigned === "0") return 0n;
  let [total, read] = [0n, 0];
  for (const [part, whole, fraction = "", unit = ""] of unsigned.matchAll(/(\d*)(?:\.(\d*))?([nuµμm]s|[smh])/gy)) {
    if (!whole && !fraction) return undefined;
    total += (BigInt(whole + fraction) * (UNITS[unit] ?? 0n)) / 10n ** BigInt(fraction.length);
    read += part.length;
  }
  const signed = text.startsWith("-") ? -total : total;
  return read > 0 && read === unsigned.length && fitsInt64(signed) ? signed : undefined;
}
