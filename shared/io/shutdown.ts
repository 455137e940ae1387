import type { Log } from "./log.ts";

const LONGEST_SHUTDOWN_MS = 10_000;

/** Runs `stop` once on SIGTERM or SIGINT, then exits. */
export function onShutdown(log: Log, stop: () => Promise<void>): void {
  let isStopping = false;
  for (const signal of ["SIGTERM", "SIGINT"] as const) {
    process.on(signal, () => {
      if (isStopping) return;
      isStopping = true;
      log.info({ signal }, "stopping");
      setTimeout(() => process.exit(1), LONGEST_SHUTDOWN_MS).unref();
      stop().then(
        () => process.exit(0),
        (error: unknown) => {
          log.error({ err: error }, "could not stop cleanly");
          process.exit(1);
        },
      );
    });
  }
}
