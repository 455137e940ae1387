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

/** Whether a glob takes something under one of its names, and no exclusion (`!` and a glob) leaves it out. */
export function matchesAny(globs: readonly string[], ...names: string[]): boolean {
  const takes = (glob: string): boolean => names.some((name) => matchesGlob(glob, name));
  return globs.some(takes) && !globs.some((glob) => isExclusion(glob) && takes(glob.slice(1)));
}

/** For the lists that choose a policy's objects and hosts: left out, or with exclusions alone, they start from all. */
export function fromAll(globs: readonly string[] = ["*"]): readonly string[] {
  return globs.length > 0 && globs.every(isExclusion) ? ["*", ...globs] : globs;
}
