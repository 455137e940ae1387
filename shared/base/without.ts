/** Built field by field: after a `delete` or a rest pattern, V8 gives each object a layout of its own. */
export function without<T extends object>(object: T, names: readonly string[]): T {
  const copy: Partial<T> = {};
  for (const name in object) if (!names.includes(name)) copy[name] = object[name];
  return copy as T;
}
