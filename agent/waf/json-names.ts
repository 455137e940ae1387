const SPARE_BYTES = 2 ** 20;
const MOST_GROWTH = 4;

/**
 * The library names each JSON value by all the keys above it, and runs the rules on every name. So one long key over
 * an array turns a megabyte into gigabytes.
 */
export function hasSwollenNames(body: string): boolean {
  if (!/^\s*[[{]/.test(body)) return false;
  const outer: number[] = [];
  let [path, key, total] = [0, 0, 0];
  for (let at = 0; at < body.length; at += 1) {
    const sign = body[at];
    if (sign === '"') {
      const start = at;
      for (at += 1; at < body.length && body[at] !== '"'; at += 1) if (body[at] === "\\") at += 1;
      key = at - start;
    } else if (sign === "{" || sign === "[") {
      outer.push(path);
      [path, key] = [path + key + 1, 0];
    } else if (sign === "}" || sign === "]") path = outer.pop() ?? 0;
    else if (sign === ",") [total, key] = [total + path, 0];
  }
  return total > SPARE_BYTES + MOST_GROWTH * body.length;
}
