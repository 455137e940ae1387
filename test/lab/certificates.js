import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { output } from "./prerequisites.js";

/** A certificate for `name` and its key, from openssl. Without `issuer` it signs itself. */
export function certificate(
  name,
  { names = [name], issuer, isAuthority = false, rsaBits, days = 2, subject = `/CN=${name}` } = {},
) {
  const folder = mkdtempSync(join(tmpdir(), "hawser-cert-"));
  try {
    if (issuer) {
      writeFileSync(join(folder, "ca.crt"), issuer.cert);
      writeFileSync(join(folder, "ca.key"), issuer.key);
    }
    const args = [
      [
        "req",
        "-x509",
        "-config",
        "/dev/null",
        "-nodes",
        "-days",
        String(days),
        "-subj",
        subject,
        "-keyout",
        "key",
        "-out",
        "cert",
      ],
      rsaBits ? ["-newkey", `rsa:${rsaBits}`] : ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"],
      ["-addext", `basicConstraints=critical,CA:${isAuthority}`],
      isAuthority
        ? []
        : ["-addext", `subjectAltName=${names.map((one) => `${one.includes("://") ? "URI" : "DNS"}:${one}`).join()}`],
      issuer ? ["-CA", "ca.crt", "-CAkey", "ca.key"] : [],
    ];
    output(process.env.LAB_OPENSSL, args.flat(), { cwd: folder });
    return { cert: readFileSync(join(folder, "cert"), "utf8"), key: readFileSync(join(folder, "key"), "utf8") };
  } finally {
    rmSync(folder, { recursive: true });
  }
}
