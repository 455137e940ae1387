import { Session } from "node:inspector";
import { setFlagsFromString } from "node:v8";

/** Left to itself, V8 lets the heap grow to four times what is in use before it collects. */
const GROWTH_PERCENT = 30;

/** Turns off inlining, with which V8 optimises too slowly to help the agent's first pass over all objects. */
export function compileQuickly(): void {
  setFlagsFromString("--no-turbo-inlining");
}

/** Frees the garbage of the start, and from then on keeps the heap close to what is in use. */
export function tightenHeap(onFreed?: () => void): void {
  setFlagsFromString(`--heap-growing-percent=${GROWTH_PERCENT}`);
  setFlagsFromString("--optimize-for-size");
  setFlagsFromString("--semi-space-growth-factor=1");
  // Only this kind of collection also shrinks the young generation. The session is in-process, and opens no port.
  const session = new Session();
  session.connect();
  session.post("HeapProfiler.collectGarbage", () =>
    setImmediate(() => {
      session.disconnect();
      onFreed?.();
    }),
  );
}
