/** `*` stands for any run of characters. It never backtracks. */
export function matchesGlob(glob: string, text: string): boolean {
  const [first = "", ...parts] = glob.split("*");
  const last = parts.pop();
  if (last === undefined) return glob === text;
  let position = first.length;
  for (const part of parts) {
    const found = text.indexOf(part, position);
    if (found < 0) return false;
    position = found + part.length;
  }
  return text.startsWith(first) && text.slice(position).endsWith(last);
}

export function isExclusion(glob: string): boolean {
  return glob.startsWith("!");
}

/** Whether a glob matches one of the names, and no exclusion (`!` and a glob) matches any. */
export function matchesAny(globs: readonly string[], ...names: string[]): boolean {
  const matches = (glob: string): boolean => names.some((name) => matchesGlob(glob, name));
  return globs.some(matches) && !globs.some((glob) => isExclusion(glob) && matches(glob.slice(1)));
}

/** For a policy's lists of objects and hosts: a missing list, or one of exclusions alone, gets a leading `*`. */
export function fromAll(globs: readonly string[] = ["*"]): readonly string[] {
  return globs.length > 0 && globs.every(isExclusion) ? ["*", ...globs] : globs;
}
