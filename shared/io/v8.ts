import { Session } from "node:inspector";
import { setFlagsFromString } from "node:v8";

/** Left to itself, V8 lets the heap grow to four times what is in use before it collects. */
const GROWTH_PERCENT = 30;

/** The first build runs much code a few thousand times. With inlining, V8 has optimised little of it when it ends. */
export function compileQuickly(): void {
  setFlagsFromString("--no-turbo-inlining");
}

/** Gives back the garbage of the first build, and keeps the heap close to what it holds from then on. */
export function tightenHeap(): void {
  setFlagsFromString(`--heap-growing-percent=${GROWTH_PERCENT}`);
  setFlagsFromString("--optimize-for-size");
  setFlagsFromString("--semi-space-growth-factor=1");
  // Only this kind of collection also shrinks the young generation. The session is in-process, and opens no port.
  const session = new Session();
  session.connect();
  session.post("HeapProfiler.collectGarbage", () => setImmediate(() => session.disconnect()));
}
