import { errorText, oneLine } from "../../shared/base/findings.ts";

/** An address in the library's memory. Threads share that memory, so one may pass it to another. */
export type Pointer = bigint;

export interface Intervention {
  status: number;
  pause: number;
  url: string | null;
  log: string | null;
  disruptive: number;
}

async function open(path: string) {
  const { default: koffi } = await import("koffi").catch(() => {
    throw new Error("The WAF needs the optional npm package koffi: run npm ci without --omit=optional.");
  });
  try {
    return { koffi, library: koffi.load(path) };
  } catch (error) {
    const cause = oneLine(errorText(error)).replace("Failed to load shared library: ", "");
    throw new Error(`The WAF cannot load ${path} (${cause}): install libmodsecurity3, or give --library.`);
  }
}

/** The C interface of libmodsecurity 3. Each thread loads it once. */
export async function loadLibrary(path: string) {
  const { koffi, library } = await open(path);
  const owned = koffi.disposable("OwnedText", "str");
  koffi.struct("Intervention", { status: "int", pause: "int", url: owned, log: owned, disruptive: "int" });
  const logger = koffi.pointer(koffi.proto("void Logger(void *data, const char *line)"));
  const bind = <F>(signature: string): F => library.func(signature) as F;
  type Step = (transaction: Pointer) => number;
  type Problem = [string | null];
  const init = bind<() => Pointer>("void *msc_init()");
  const setLogger = bind<(engine: Pointer, log: Pointer) => void>("void msc_set_log_cb(void *, void *)");

  return {
    createEngine(log: (line: string) => void): Pointer {
      const engine = init();
      setLogger(
        engine,
        koffi.register((_data: unknown, line: string) => log(line), logger),
      );
      return engine;
    },
    createRules: bind<() => Pointer>("void *msc_create_rules_set()"),
    addRules: bind<(rules: Pointer, text: string, problem: Problem) => number>(
      "int msc_rules_add(void *, const char *, _Out_ OwnedText *)",
    ),
    addRuleFile: bind<(rules: Pointer, path: string, problem: Problem) => number>(
      "int msc_rules_add_file(void *, const char *, _Out_ OwnedText *)",
    ),
    mergeRules: bind<(rules: Pointer, from: Pointer, problem: Problem) => number>(
      "int msc_rules_merge(void *, void *, _Out_ OwnedText *)",
    ),
    freeRules: bind<(rules: Pointer) => void>("int msc_rules_cleanup(void *)"),
    begin: bind<(engine: Pointer, rules: Pointer, id: string, data: null) => Pointer>(
      "void *msc_new_transaction_with_id(void *, void *, const char *, void *)",
    ),
    connection: bind<(transaction: Pointer, client: string, from: number, server: string, to: number) => number>(
      "int msc_process_connection(void *, const char *, int, const char *, int)",
    ),
    uri: bind<(transaction: Pointer, uri: Buffer, method: string, version: string) => number>(
      "int msc_process_uri(void *, const uint8_t *, const char *, const char *)",
    ),
    addHeader: bind<(transaction: Pointer, name: string, value: Buffer) => number>(
      "int msc_add_request_header(void *, const char *, const uint8_t *)",
    ),
    addBody: bind<(transaction: Pointer, body: Buffer, length: number) => number>(
      "int msc_append_request_body(void *, const uint8_t *, size_t)",
    ),
    checkHeaders: bind<Step>("int msc_process_request_headers(void *)"),
    checkBody: bind<Step>("int msc_process_request_body(void *)"),
    finishLogging: bind<Step>("int msc_process_logging(void *)"),
    intervention: bind<(transaction: Pointer, found: Intervention) => number>(
      "int msc_intervention(void *, _Inout_ Intervention *)",
    ),
    end: bind<Step>("void msc_transaction_cleanup(void *)"),
  };
}

export type Library = Awaited<ReturnType<typeof loadLibrary>>;
