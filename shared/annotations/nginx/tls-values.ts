import { createSecureContext } from "node:tls";
import { InvalidValue, type Parser } from "../../base/parser.ts";
import { TLS_VERSIONS } from "../../routing/policy/backends.ts";
import type { BackendTls } from "../../routing/policy.ts";

/** HAProxy takes a span of versions, so a gap in the list is filled. */
export const tlsVersions: Parser<NonNullable<BackendTls["versions"]>> = {
  accepts: "TLSv1, TLSv1.1, TLSv1.2 or TLSv1.3, separated by spaces",
  parse(text) {
    const named = text.split(/[\s,]+/).filter((word) => word !== "" && !/^SSLv[23]$/.test(word));
    const spelt = named.map((word) => word.replace(/^tlsv/i, "TLSv").replace(/v1$/, "v1.0"));
    const unknown = spelt.find((word) => !TLS_VERSIONS.some((version) => version === word));
    const [min, ...higher] = TLS_VERSIONS.filter((version) => spelt.includes(version));
    if (unknown || !min) throw new InvalidValue("names something other than a TLS version");
    return { min, max: higher.at(-1) ?? min };
  },
};

function selectsCipher(entries: readonly string[]): boolean {
  // These name TLS 1.3 suites, which OpenSSL skips in a cipher list.
  const ciphers = entries.filter((entry) => !/^!?TLS_/.test(entry)).join(":");
  try {
    return ciphers !== "" && Boolean(createSecureContext({ ciphers }));
  } catch {
    return false;
  }
}

export const cipherList: Parser<string> = {
  accepts: "an OpenSSL cipher list",
  parse(text) {
    if (!/^[\w+:!@=., -]{1,4000}$/.test(text)) throw new InvalidValue("malformed");
    const entries = text.split(/[:, ]+/).filter(Boolean);
    if (!selectsCipher(entries)) {
      throw new InvalidValue("selects no cipher for TLS 1.2 or older", "Try the list with `openssl ciphers`.");
    }
    return entries.join(":");
  },
};
