import { boolean, headerName, InvalidValue, listOf, matching, type Parser } from "../../../base/parser.ts";
import { seconds } from "../../../base/quantities.ts";
import { defineFeature, key } from "../../declare.ts";

const METHODS = "GET, PUT, POST, DELETE, PATCH, OPTIONS";
const HEADERS =
  "DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization";

const HOST = String.raw`(?:(?:\*\.)?[a-z0-9_.-]*|\[[0-9a-f:]+\])(?::\d{1,5})?`;
const ORIGIN = new RegExp(`^(?:\\*|null|(?:[a-z][a-z0-9+.-]*://)?${HOST})$`);

const origin: Parser<string> = {
  accepts: "*, null, or scheme://host[:port], where the host may begin with *.",
  parse(text, notes) {
    // The usual way to say "any origin" in nginx, which ingress-nginx turns into * as well.
    if (text === "$http_origin") return "*";
    const unquoted = text.replace(/^(["'])(.+)\1$/, "$2");
    if (/^((https?:\/\/)?\*|\*?\.\*)$/.test(unquoted)) return "*";
    const bare = unquoted.toLowerCase().replace(/(?<=:\/\/[^/]+)\/$/, "");
    if (bare.length > 300 || !ORIGIN.test(bare)) throw new InvalidValue("not an origin");
    if (bare.length < text.length) notes.lenient(bare);
    return bare;
  },
};

const originList = listOf(origin);
const allowedOrigins: Parser<string[]> = {
  accepts: originList.accepts,
  parse(text, notes) {
    const entries = text.split(/[\s,]+/);
    // Beside a star, no other entry can make a difference.
    if (entries.includes("*")) return ["*"];
    const listed = originList.parse(entries.join(), notes);
    if (/[^\s,]\s+[^\s,]/.test(text)) notes.lenient(listed.join(", "));
    return listed;
  },
};

const cacheTime: Parser<number> = {
  accepts: `${seconds.accepts}, or -1`,
  parse: (text, notes) => (/^-\d+$/.test(text) ? -1 : seconds.parse(text, notes)),
};

/** Checked entry by entry, and sent as written. */
function verbatimList(entry: Parser<string>, inPlaceOfStar?: string): Parser<string> {
  const list = listOf(entry);
  return {
    accepts: list.accepts,
    parse(text, notes) {
      if (list.parse(text.replace(/\s+/g, ","), notes).length === 0) throw new InvalidValue("names nothing");
      if (inPlaceOfStar && text.includes("*")) notes.lenient(inPlaceOfStar);
      if (text.length > 4000) throw new InvalidValue("longer than 4000 characters");
      return text.replace(/\s+/g, " ").replace(/^[ ,]+|[ ,]+$/g, "");
    },
  };
}

export const cors = defineFeature({
  title: "CORS",
  keys: {
    enabled: key(
      "enable-cors",
      boolean,
      "Adds CORS headers to every response, and answers OPTIONS with 204 before access checks.",
    ),
    origins: key(
      "cors-allow-origin",
      allowedOrigins,
      "A matching Origin is echoed; * is the default, and is sent as it is.",
    ),
    methods: key(
      "cors-allow-methods",
      verbatimList(matching(/^([A-Za-z-]+|\*)$/, "a method"), METHODS),
      "Access-Control-Allow-Methods.",
    ),
    headers: key("cors-allow-headers", verbatimList(headerName, HEADERS), "Access-Control-Allow-Headers."),
    exposed: key("cors-expose-headers", verbatimList(headerName), "Access-Control-Expose-Headers."),
    credentials: key("cors-allow-credentials", boolean, "Sends Access-Control-Allow-Credentials."),
    maxAge: key("cors-max-age", cacheTime, "Access-Control-Max-Age; 1728000 by default."),
  },
  sets: {
    enabled: "cors",
    origins: "cors.origins",
    methods: "cors.methods",
    headers: "cors.headers",
    exposed: "cors.exposedHeaders",
    credentials: "cors.credentials",
    maxAge: "cors.maxAge",
  },
  translate(
    { enabled, origins, methods = METHODS, headers = HEADERS, exposed, credentials, maxAge = 1_728_000 },
    context,
  ) {
    if (!enabled) {
      context.needs(["origins", "methods", "headers", "exposed", "credentials", "maxAge"], "enable-cors set to true");
      return {};
    }
    // A broken list allows no origin: falling back to * would allow every one.
    const listed = origins ?? (context.isWritten("origins") ? [] : ["*"]);
    const canMatch = (entry: string): boolean => entry === "*" || entry === "null" || entry.includes("://");
    const usable = listed.filter(canMatch);
    for (const entry of listed.filter((candidate) => !canMatch(candidate))) {
      context.noEffect("origins", `${entry} has no scheme, so no Origin matches it`, `Write https://${entry}.`);
    }
    return {
      cors: {
        origins: usable.includes("*") ? ["*"] : usable,
        methods,
        headers,
        exposedHeaders: exposed,
        maxAge,
        credentials: credentials ?? context.profile.corsCredentials,
      },
    };
  },
});
