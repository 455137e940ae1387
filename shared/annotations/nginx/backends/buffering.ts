import { onOff } from "../../../base/parser.ts";
import { BUFFER_RESERVE, size } from "../../../base/quantities.ts";
import { defineFeature, inertKey, inheritedKey } from "../../declare.ts";
import { pastTheCeiling, UP_TO_THE_CEILING } from "./header-sizes.ts";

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
        differs: "Of a body that declares its length, only the first tune.bufsize bytes are held.",
      },
    ),
    headerSize: inheritedKey(
      "proxy-buffer-size",
      size,
      "The size of response headers that the route needs. Under `ingress-nginx`, a size up to 32k is a limit too, above which they give 502.",
      UP_TO_THE_CEILING,
    ),
    responses: bufferTuning("proxy-buffering", "HAProxy always streams responses.", "off"),
    count: bufferTuning("proxy-buffers-number", "HAProxy gives each response one buffer."),
    busy: bufferTuning("proxy-busy-buffers-size", "HAProxy gives each response one buffer."),
    tempFile: bufferTuning("proxy-max-temp-file-size", "HAProxy writes no response to a file.", "0"),
    body: bufferTuning("client-body-buffer-size", "HAProxy keeps one buffer of a body in memory."),
  },
  sets: { requests: "requestBuffering", headerSize: ["responseHeaderRoom", "responseHeaderLimit"] },
  translate({ requests, headerSize }, context) {
    const excess =
      context.isWritten("headerSize") && pastTheCeiling({ responseHeaderRoom: headerSize }, context.settings);
    if (excess) context.report("warning", "ProxyBufferSizeExceeded", "headerSize", excess);
    const room = context.settings.tune.bufsize - BUFFER_RESERVE;
    const isLimit = headerSize && headerSize < room && context.profile.conventions === "ingress-nginx";
    return {
      requestBuffering: requests,
      responseHeaderRoom: headerSize,
      responseHeaderLimit: isLimit ? headerSize : undefined,
    };
  },
});
