import { cfg, words } from "../../base/printer.ts";
import type { TrafficFeature } from "../feature.ts";

export const compression: TrafficFeature = {
  rules: ({ global: { compression: wanted }, runtime: { version } }) => ({
    compression:
      wanted &&
      cfg`
        filter ${version >= 304 ? "comp-res" : "compression"}
        compression algo gzip
        ${wanted.types.length > 0 && cfg`compression type ${words(...wanted.types)}`}
        ${version >= 302 && cfg`compression minsize-res ${wanted.minimumSize}`}`,
  }),
};
