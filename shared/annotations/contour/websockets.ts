import { quote } from "../../base/findings.ts";
import { listOf, singleLine } from "../../base/parser.ts";
import { defineFeature, key } from "../declare.ts";

export const websockets = defineFeature({
  title: "WebSockets",
  keys: {
    paths: key(
      "websocket-routes",
      listOf({ ...singleLine, accepts: "one of the Ingress's paths" }),
      "The paths that take WebSockets; on the others an upgrade gets 403.",
    ),
  },
  sets: "websocketPaths",
  translate({ paths }, context) {
    if (!paths) return {};
    const { rules = [], defaultBackend } = context.object.spec ?? {};
    const own = new Set(rules.flatMap(({ http }) => http?.paths ?? []).map(({ path }) => path || "/"));
    if (defaultBackend) own.add("/");
    const unknownPaths = paths.filter((path) => !own.has(path));
    if (unknownPaths.length > 0) {
      context.noEffect(
        "paths",
        `the Ingress has no path ${quote(unknownPaths.join(", "))}`,
        "Write each path exactly as its rule does.",
      );
    }
    return { websocketPaths: paths };
  },
});
