/** The result, or undefined if it throws: for input that counts as absent when it is missing or damaged. */
export function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
