import { boolean, integer, listOf, matching } from "../../../base/parser.ts";
import { duration, LONGEST_TIMEOUT } from "../../../base/quantities.ts";
import { configMapKey, defineFeature, inertConfigMapKey, inertKey } from "../../declare.ts";

const COMPRESSIBLE = [
  ...["text/html", "text/css", "text/javascript", "text/plain", "text/x-component", "image/svg+xml", "image/x-icon"],
  ...["application/javascript", "application/json", "application/xml", "application/xhtml+xml", "application/rss+xml"],
  ...["application/atom+xml", "application/vnd.ms-fontobject", "application/x-font-ttf", "font/opentype"],
];

export const clientConnections = defineFeature({
  title: "Client connections",
  keys: {
    keepAlive: configMapKey("keep-alive", duration("s"), "How long an idle client connection is kept."),
    gzip: configMapKey("use-gzip", boolean, "Compresses responses for clients that accept gzip."),
    gzipTypes: configMapKey(
      "gzip-types",
      listOf(matching(/^(\*|[\w.+-]+\/[\w.+-]+)$/, "a content type"), " "),
      "The content types to compress, besides text/html.",
    ),
    gzipSize: configMapKey("gzip-min-length", integer(0), "Smaller responses are not compressed; needs HAProxy 3.2."),
    push: inertKey(
      "http2-push-preload",
      "Browsers, nginx and HAProxy have all dropped HTTP/2 push.",
      "Link preload headers from the backend reach the client.",
    ),
    brotli: inertConfigMapKey("enable-brotli", "HAProxy has no Brotli.", "Use use-gzip."),
    tokens: inertConfigMapKey("server-tokens", "HAProxy never names itself in a response.", "Remove it."),
    snippets: inertConfigMapKey(
      "allow-snippet-annotations",
      "Snippets are translated, not run.",
      "Use the setting nginx.snippets.",
    ),
    risk: inertConfigMapKey(
      "annotations-risk-level",
      "No annotation reaches the configuration as text.",
      "Limit annotations with the policies setting.",
    ),
    pathType: inertConfigMapKey(
      "strict-validate-path-type",
      "Paths never reach the configuration as text.",
      "Remove it.",
    ),
    crossNamespace: inertConfigMapKey(
      "allow-cross-namespace-resources",
      "References are governed by a setting.",
      "Use security.allowCrossNamespaceReferences.",
    ),
  },
  translateGlobal: ({ keepAlive, gzip, gzipTypes = COMPRESSIBLE, gzipSize = 256 }) => ({
    keepAlive: keepAlive === undefined ? undefined : Math.min(Math.max(keepAlive, 1), LONGEST_TIMEOUT),
    compression: gzip
      ? { types: gzipTypes.includes("*") ? [] : [...new Set(["text/html", ...gzipTypes])], minimumSize: gzipSize }
      : undefined,
  }),
});
