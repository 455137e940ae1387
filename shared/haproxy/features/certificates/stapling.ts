import { withoutBrackets } from "../../../base/addresses.ts";
import { attempt } from "../../../base/attempt.ts";
import { keyOf, type NamespacedName, type ObjectRef } from "../../../base/objects.ts";
import { type Code, cfg } from "../../../base/printer.ts";
import { usualAddress } from "../../../routing/backends/address-owners.ts";
import { follow, obstacleOn, type Use } from "../../../routing/backends/targets.ts";
import { type KeyPair, type Parsed, parseCertificates } from "../../../routing/secrets/certificates.ts";
import type { Builder } from "../../builders/builder.ts";
import type { ConfigContext } from "../../feature.ts";
import { DEFAULT_CERTIFICATE, ownSocket } from "../../runtime.ts";
import { remoteWithFallback } from "../remote/reach.ts";

/*
 * HAProxy fetches, verifies and renews the responses itself. A tenant writes the responder's URL into the certificate,
 * so HAProxy asks through an inner frontend, which lets a request out only where an ExternalName could lead.
 */

/** Stands for the annotation in a grant for a responder. */
const OCSP = "ocsp";

/** RFC 5280 allows 20 bytes. HAProxy refuses a certificate whose OCSP identifier does not fit its buffer. */
const LONGEST_SERIAL_DIGITS = 42;

/** HAProxy sends the URL as it is written, so only a plain one is sure to mean the same to both. */
const PLAIN_URL = /^http:\/\/((?:[a-z0-9.-]+|\[[0-9a-f:]+\])(?::\d{1,5})?)(\/[\w./~%+=@:-]{0,1000})?$/i;

interface Responder {
  /** As ocsp.lua puts it together from a request. */
  key: string;
  host: string;
  port: number;
}

function readResponder(pem: string): Parsed<Responder> | undefined {
  const certificates = parseCertificates(pem);
  const [leaf, ...chain] = "fault" in certificates ? [] : certificates;
  const [, written] = /^OCSP - URI:(.*)$/m.exec(leaf?.infoAccess ?? "") ?? [];
  if (!leaf || written === undefined) return undefined;
  const [, authority, path = ""] = PLAIN_URL.exec(written) ?? [];
  const url = authority && attempt(() => new URL(written));
  if (!url) return { fault: "names an OCSP responder that is no plain http:// URL" };
  if (!chain.some((issuer) => leaf.checkIssued(issuer))) return { fault: "lacks its issuer's certificate in tls.crt" };
  if (leaf.serialNumber.length > LONGEST_SERIAL_DIGITS) return { fault: "has a serial number of over 20 bytes" };
  const host = withoutBrackets(url.hostname);
  const key = authority.toLowerCase().replace(/:80$/, "") + path.replace(/\/+$/, "");
  return { key, host: usualAddress(host) ?? host, port: Number(url.port || 80) };
}

/** Many hosts share one certificate. */
const responders = new WeakMap<KeyPair, Parsed<Responder> | undefined>();

/** Opens the way to the certificate's responder. False if nothing is to be stapled. `asker` gets the findings. */
export function admitResponder(builder: Builder, pair: KeyPair, secret: NamespacedName, asker?: ObjectRef): boolean {
  if (!builder.cluster.global.staplesOcsp) return false;
  if (!responders.has(pair)) responders.set(pair, readResponder(pair.pem));
  const responder = responders.get(pair);
  if (!responder) return false;
  const subject = `Secret ${keyOf(secret)}`;
  const place = asker && { field: ["spec", "tls"] };
  if ("fault" in responder) {
    const cause = `${subject} ${responder.fault}, so no OCSP response is stapled`;
    builder.report("warning", "NoEffect", { ...place, cause, remedy: "Ask its issuer for a corrected chain." }, asker);
    return false;
  }
  const use: Use = { from: secret.namespace, annotation: OCSP, needs: asker ? "grant" : "nothing", scheme: "http" };
  const target = follow(builder.cluster, responder.host, use);
  const obstacle = obstacleOn(target);
  if (obstacle) {
    const cause = `no OCSP response is stapled, as the responder of ${subject} ${obstacle.cause}`;
    builder.report("warning", obstacle.code, { ...place, cause, remedy: obstacle.remedy }, asker);
  }
  if (target.refusal) return false;
  builder.luaValue(`ocsp|${responder.key}`, remoteWithFallback(builder, target, responder.port));
  return true;
}

/** The default certificate stands in many lines of the certificate list, which would all have to agree. */
export const STAPLED_DEFAULT: Code = cfg`
  crt-store
  load crt ${DEFAULT_CERTIFICATE} ocsp-update on`;

/** HAProxy asks one responder at a time, so a slow one gets little patience. */
export function staplingSnippets({ global, runtime }: ConfigContext): Record<string, Code> {
  if (!global.staplesOcsp) return {};
  const socket = ownSocket(runtime, "ocsp");
  return {
    "global-settings-420-ocsp": cfg`ocsp-update.httpproxy ${socket}`,
    "backends-915-ocsp": cfg`
      listen hawser-ocsp from hawser
      bind ${socket} mode 600
      no log
      retries 0
      timeout connect 2s
      timeout server 3s
      option http-server-close
      http-request lua.find_responder
      http-request deny unless { var(txn.targets) -m found }
      http-request set-uri %[pathq]
      http-request set-dst var(txn.targets),field(2,/)
      http-request set-dst-port var(txn.targets),field(1,/)
      server responder 0.0.0.0:0`,
  };
}
