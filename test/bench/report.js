export function quantile(numbers, share) {
  return numbers.toSorted((a, b) => a - b)[Math.min(numbers.length - 1, Math.floor(numbers.length * share))];
}

export const median = (numbers) => quantile(numbers, 0.5);

/** Three digits, which is more than any of the figures deserves. */
export function figure(value) {
  return typeof value === "number" ? String(Number(value.toPrecision(value < 1000 ? 3 : 6)).toFixed(4) * 1) : value;
}

export function printRow(name, ...cells) {
  console.log(name.padEnd(52) + cells.map((cell) => figure(cell ?? "").padStart(14)).join(""));
}

/** A missed target also makes the benchmark exit with 1. */
export function verdict(isMet) {
  if (!isMet) process.exitCode = 1;
  return isMet ? "met" : "MISSED";
}

export function printTarget(name, value, most) {
  printRow(name, value, most, verdict(value <= most));
}

export async function timed(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

export function rangeOf(ratios) {
  return `${Math.min(...ratios).toFixed(2)}-${Math.max(...ratios).toFixed(2)}`;
}
