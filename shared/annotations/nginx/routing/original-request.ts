import { boolean, headerName } from "../../../base/parser.ts";
import type { HeaderChange } from "../../../routing/program.ts";
import { configMapKey, defineFeature } from "../../declare.ts";

export const originalRequest = defineFeature({
  title: "What the client sent",
  keys: {
    addsUri: configMapKey(
      "proxy-add-original-uri-header",
      boolean,
      "Pods get the client's path and query in X-Original-URI.",
    ),
    hostHeader: configMapKey(
      "forwarded-host-header",
      headerName,
      "The header that pods get again as X-Original-Forwarded-Host. Default: X-Forwarded-Host.",
    ),
  },
  sets: "requestHeaders",
  translate({ addsUri, hostHeader }) {
    const changes: HeaderChange[] = [];
    if (addsUri) changes.push({ action: "set", name: "X-Original-URI", value: [{ value: "requestUri" }] });
    const name = hostHeader?.toLowerCase();
    if (name && name !== "x-forwarded-host")
      changes.push({ action: "set", name: "X-Original-Forwarded-Host", value: [{ value: "header", name }] });
    return changes.length > 0 ? { requestHeaders: changes } : {};
  },
});
