import type { WriteStream } from "node:tty";
import type { Milliseconds } from "../../shared/base/quantities.ts";
import type { Clock } from "./pace.ts";

const BAR_WIDTH = 30;
const CLEAR_LINE = "\r\x1b[K";

export function roughly(time: Milliseconds): string {
  const seconds = Math.ceil(time / 1000);
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** A terminal gets a bar. A pipe gets a plain line for each tenth, and none in a quick run. */
export function progress(
  total: number,
  output: Pick<WriteStream, "isTTY" | "columns" | "write">,
  clock: Clock,
): { advance(): void; end(): void } {
  const start = clock.now();
  let [done, shownAt, shownTenth] = [0, start, 0];
  const words = (): string =>
    `${done} of ${total}${done > 0 ? `, ${roughly(((clock.now() - start) / done) * (total - done))} left` : ""}`;
  const draw = (): void => {
    const bar = "█".repeat(Math.floor((BAR_WIDTH * done) / total)).padEnd(BAR_WIDTH, "░");
    // A line that wraps cannot be drawn over.
    output.write(CLEAR_LINE + `${bar} ${words()}`.slice(1 - (output.columns || 80)));
  };
  if (output.isTTY) draw();
  return {
    advance() {
      done += 1;
      const tenth = Math.floor((10 * done) / total);
      if (output.isTTY) draw();
      else if (tenth > shownTenth && clock.now() - shownAt >= 1000) {
        output.write(`hawser: ${words()}\n`);
        [shownAt, shownTenth] = [clock.now(), tenth];
      }
    },
    end() {
      if (output.isTTY) output.write(CLEAR_LINE);
    },
  };
}
