import { headerName, InvalidValue, type Parser } from "./parser.ts";

/** A header that configuration may change. The two that frame a message could smuggle one request inside another. */
export const changeableHeader: Parser<string> = {
  accepts: headerName.accepts,
  parse(text, notes) {
    if (/^(content-length|transfer-encoding)$/i.test(text))
      throw new InvalidValue("a header that only the proxy may set", "Remove it.");
    return headerName.parse(text, notes);
  },
};
