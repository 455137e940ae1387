import { createSecureContext } from "node:tls";
import { attempt } from "../../../base/attempt.ts";
import { boolean, InvalidValue, type Parser } from "../../../base/parser.ts";
import { configMapKey, defineFeature, inertKey, key } from "../../declare.ts";
import { cipherList, tlsVersions } from "../tls-values.ts";

const reloads = "always";

const curveList: Parser<string> = {
  accepts: "auto, or OpenSSL's names of curves, separated by colons",
  parse(text) {
    if (/^[\w:-]{1,500}$/.test(text) && attempt(() => createSecureContext({ ecdhCurve: text }))) return text;
    throw new InvalidValue(
      "names an unknown curve",
      "List the names with `openssl ecparam -list_curves`, or use auto.",
    );
  },
};

export const tls = defineFeature({
  title: "TLS towards clients",
  keys: {
    ciphers: key("ssl-ciphers", cipherList, "The ciphers that the host offers, up to TLS 1.2."),
    serverOrder: inertKey(
      "ssl-prefer-server-ciphers",
      "HAProxy chooses between the server's and the client's order for a whole listener, and takes the server's.",
      "Put the ciphers that clients should get first in ssl-ciphers.",
    ),
    defaultCiphers: configMapKey("ssl-ciphers", cipherList, "The ciphers for hosts that name none.", { reloads }),
    versions: configMapKey(
      "ssl-protocols",
      tlsVersions,
      "The TLS versions offered: from the lowest to the highest. Default: TLSv1.2 TLSv1.3.",
      { reloads },
    ),
    rejectsUnknown: configMapKey(
      "ssl-reject-handshake",
      boolean,
      "Fails a handshake that names no host of an Ingress.",
      { reloads },
    ),
    curves: configMapKey("ssl-ecdh-curve", curveList, "The curves for the key exchange. Default: auto.", { reloads }),
    ocsp: configMapKey("enable-ocsp", boolean, "Staples an OCSP response to each certificate that names a responder.", {
      reloads,
      differs:
        "The responder must speak plain HTTP and be a target that the Secret's namespace may reach, and an answer that says revoked is stapled too.",
      isSame: (isOn) => !isOn,
    }),
    http2: configMapKey("use-http2", boolean, "Offers HTTP/2 over TLS. Default: true.", { reloads }),
  },
  sets: { ciphers: "host.ciphers", rejectsUnknown: "needsServerName" },
  translate: ({ ciphers, rejectsUnknown }) => ({
    host: ciphers ? { ciphers } : undefined,
    needsServerName: rejectsUnknown || undefined,
  }),
  translateGlobal: ({ defaultCiphers, versions, rejectsUnknown, http2, curves, ocsp }) => ({
    ciphers: defaultCiphers,
    tlsVersions: versions,
    rejectsUnknownServerNames: rejectsUnknown,
    http2,
    curves: curves === "auto" ? undefined : curves,
    staplesOcsp: ocsp,
  }),
});
