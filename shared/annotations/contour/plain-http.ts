import { boolean, NO_NOTES, type Parser } from "../../base/parser.ts";
import { defineFeature, key } from "../declare.ts";

/** Contour acts on one exact word, and takes any other for the opposite. */
function switchedBy(word: boolean): Parser<boolean> {
  return {
    accepts: boolean.accepts,
    parse(text, notes) {
      const value = boolean.parse(text, NO_NOTES);
      if (value === word && text !== String(word)) notes.lenient(String(word));
      return value;
    },
  };
}

export const plainHttp = defineFeature({
  title: "Plain HTTP",
  keys: {
    redirects: key("force-ssl-redirect", switchedBy(true), "Redirects HTTP to HTTPS with 301.", {
      prefix: "ingress.kubernetes.io/",
    }),
    isAllowed: key(
      "ingress.allow-http",
      switchedBy(false),
      "With false, plain HTTP gets 404, unless it is redirected to HTTPS.",
      { prefix: "kubernetes.io/" },
    ),
  },
  sets: { redirects: ["httpsRedirect.always", "httpsRedirect.status"], isAllowed: "refusesPlainHttp" },
  translate: ({ redirects, isAllowed }) => ({
    ...(redirects !== undefined && { httpsRedirect: redirects ? { always: true, status: 301 } : { always: false } }),
    ...(isAllowed !== undefined && { refusesPlainHttp: !isAllowed }),
  }),
});
