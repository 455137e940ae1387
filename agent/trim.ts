/**
 * Gives the system back the pages that the C library has freed but keeps, which after the first lists are about a tenth of
 * the agent's memory. Node has no call for that, so without the optional `koffi`, or without glibc, they stay.
 */
export async function trimMalloc(): Promise<void> {
  const { default: koffi } = await import("koffi");
  koffi.load("libc.so.6").func("int malloc_trim(size_t pad)")(0);
}
