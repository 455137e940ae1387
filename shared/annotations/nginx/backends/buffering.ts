import { onOff } from "../../../base/parser.ts";
import { BUFFER_RESERVE, formatSize, size } from "../../../base/quantities.ts";
import { defineFeature, inertKey, inheritedKey } from "../../declare.ts";

/** The room for headers under the smallest tune.bufsize. */
const SMALLEST_ROOM = 16_384 - BUFFER_RESERVE;

function bufferTuning(name: string, reason: string, alreadySo?: string) {
  const alternative = "Remove it; the setting tune.bufsize sizes all buffers.";
  return inertKey(name, reason, alternative, { configMapDefault: name, alreadySo });
}

export const buffering = defineFeature({
  title: "Buffering",
  keys: {
    requests: inheritedKey(
      "proxy-request-buffering",
      onOff,
      "With `on`, a pod is contacted once the body has arrived or fills a buffer; `off` streams it.",
      {
        isSame: (isOn) => !isOn,
        differs: "Only a body of declared length is held, and only its first tune.bufsize bytes.",
      },
    ),
    headerSize: inheritedKey(
      "proxy-buffer-size",
      size,
      "The size of response headers that the route needs. Under `ingress-nginx`, larger ones give 502.",
      {
        isSame: (bytes) => Number(bytes) <= SMALLEST_ROOM,
        differs: "It cannot go beyond the setting tune.bufsize, less 1k.",
      },
    ),
    responses: bufferTuning("proxy-buffering", "HAProxy always streams responses.", "off"),
    count: bufferTuning("proxy-buffers-number", "HAProxy gives each response one buffer."),
    busy: bufferTuning("proxy-busy-buffers-size", "HAProxy gives each response one buffer."),
    tempFile: bufferTuning("proxy-max-temp-file-size", "HAProxy writes no temporary files.", "0"),
    body: bufferTuning("client-body-buffer-size", "HAProxy holds one buffer of a body, and never spools it to disk."),
  },
  sets: { requests: "requestBuffering", headerSize: "responseHeaderLimit" },
  translate({ requests, headerSize }, context) {
    const room = context.settings.tune.bufsize - BUFFER_RESERVE;
    if (headerSize && headerSize > room && context.isWritten("headerSize")) {
      const needed = formatSize(Math.ceil((headerSize + BUFFER_RESERVE) / 1024) * 1024);
      context.report("warning", "ProxyBufferSizeExceeded", "headerSize", {
        cause: `response headers above ${formatSize(room)} give 502`,
        remedy: `Ask the admin to set tune.bufsize to ${needed}, which takes more memory for every connection.`,
      });
    }
    const isLimit = headerSize && headerSize < room && context.profile.conventions === "ingress-nginx";
    return { requestBuffering: requests, responseHeaderLimit: isLimit ? headerSize : undefined };
  },
});
