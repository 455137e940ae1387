import { generateKeyPairSync, randomBytes, sign, X509Certificate } from "node:crypto";
import forge from "node-forge";

const { asn1 } = forge;
const { Class, Type } = asn1;
const OIDS = { ecdsaWithSha256: "1.2.840.10045.4.3.2", name: "2.5.4.3", constraints: "2.5.29.19", names: "2.5.29.17" };
const TWO_DAYS_MS = 2 * 86_400_000;

const typed = (type, value) => asn1.create(Class.UNIVERSAL, type, Array.isArray(value), value);
const tagged = (tag, value) => asn1.create(Class.CONTEXT_SPECIFIC, tag, Array.isArray(value), value);
const sequence = (...parts) => typed(Type.SEQUENCE, parts);
const oid = (name) => typed(Type.OID, asn1.oidToDer(OIDS[name]).getBytes());
const time = (ms) => typed(Type.UTCTIME, asn1.dateToUtcTime(new Date(ms)));
const bytesOf = (value) => Buffer.from(asn1.toDer(value).getBytes(), "latin1");
const extension = (name, ...parts) =>
  sequence(oid(name), typed(Type.OCTETSTRING, bytesOf(sequence(...parts)).toString("latin1")));

/** Like `certificate`, without openssl. Forge's own certificates need RSA keys, which are slow to make. */
export function selfSigned(name, { names = [name], isAuthority = false } = {}) {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const subject = sequence(typed(Type.SET, [sequence(oid("name"), typed(Type.UTF8, name))]));
  const algorithm = sequence(oid("ecdsaWithSha256"));
  const purpose = isAuthority
    ? extension("constraints", typed(Type.BOOLEAN, "\xff"))
    : extension("names", ...names.map((one) => tagged(2, one)));
  const body = sequence(
    tagged(0, [typed(Type.INTEGER, "\x02")]),
    typed(Type.INTEGER, `\x01${randomBytes(15).toString("latin1")}`),
    algorithm,
    subject,
    sequence(time(Date.now()), time(Date.now() + TWO_DAYS_MS)),
    subject,
    asn1.fromDer(publicKey.export({ type: "spki", format: "der" }).toString("latin1"), { decodeBitStrings: false }),
    tagged(3, [sequence(purpose)]),
  );
  const signature = typed(Type.BITSTRING, `\0${sign("sha256", bytesOf(body), privateKey).toString("latin1")}`);
  return {
    cert: new X509Certificate(bytesOf(sequence(body, algorithm, signature))).toString(),
    key: privateKey.export({ type: "pkcs8", format: "pem" }),
  };
}
