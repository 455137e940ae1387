import type { TrafficFeature } from "../feature.ts";
import { always } from "../proxy-rules.ts";

/** What lines that were written for HAProxy Technologies' controller expect to find. Each is there only if some line names it. */
export const snippetAids: TrafficFeature = {
  rules({ settings, global, builder }) {
    const templates = Object.values(settings.templateSnippets).map(({ template }) => template);
    const isNamed = (text: string): boolean =>
      [...templates, global.nativeLog?.request].some((one) => one?.includes(text));
    for (const [name, content] of Object.entries(settings.haproxytech.patternFiles)) {
      const path = `patterns/${name}`;
      if (settings.nginx.snippets === "raw" || isNamed(path)) builder.plainFile(path, content.replace(/\n?$/, "\n"));
    }
    return { base: isNamed("txn.base") && always.request`set-var(txn.base) base` };
  },
};
