/** Blowfish starts with 18 subkeys and four boxes of 256 words, which are the digits of pi after the point. */
const BITS = BigInt((18 + 4 * 256) * 32);
/** Takes up the rounding of each term. */
const SPARE_BITS = 64n;

function arccotangent(x: bigint, one: bigint): bigint {
  let sum = 0n;
  for (let [power, odd] = [one / x, 1n]; power !== 0n; [power, odd] = [power / -(x * x), odd + 2n]) sum += power / odd;
  return sum;
}

let digits: string | undefined;

/** In hexadecimal, by Machin's formula. */
export function blowfishState(): string {
  const one = 1n << (BITS + SPARE_BITS);
  digits ??= ((16n * arccotangent(5n, one) - 4n * arccotangent(239n, one)) >> SPARE_BITS).toString(16).slice(1);
  return digits;
}
