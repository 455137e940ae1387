import { headerName, InvalidValue, type Parser } from "./parser.ts";

/** A header that configuration may change. Content-Length and Transfer-Encoding would allow request smuggling. */
export const changeableHeader: Parser<string> = {
  accepts: headerName.accepts,
  parse(text, notes) {
    if (/^(content-length|transfer-encoding)$/i.test(text))
      throw new InvalidValue("a header that only the proxy may set", "Remove it.");
    return headerName.parse(text, notes);
  },
};
