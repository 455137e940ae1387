import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { startApp } from "./app.js";
import { certificate } from "./certificates.js";
import { output } from "./prerequisites.js";

/** An authority, with openssl as its OCSP responder. */
export function ocspAuthority() {
  const authority = certificate("authority", { isAuthority: true });
  const issued = [];

  /** Runs openssl among the authority's files, and returns the files named in `results`. */
  function openssl(args, files, results) {
    const folder = mkdtempSync(join(tmpdir(), "hawser-ocsp-"));
    try {
      const all = { "ca.crt": authority.cert, "ca.key": authority.key, ...files };
      for (const [name, content] of Object.entries(all)) writeFileSync(join(folder, name), content);
      output(process.env.LAB_OPENSSL, args.split(" "), { cwd: folder });
      return results.map((name) => readFileSync(join(folder, name)));
    } finally {
      rmSync(folder, { recursive: true });
    }
  }

  /** `cert` is the whole chain, and `leaf` its first certificate. `serial` is as a response spells it. */
  function issue(name, responderUrl) {
    const serial = (0x7a11_0000 + issued.length).toString(16).toUpperCase();
    issued.push(`V\t491231235959Z\t\t${serial}\tunknown\t/CN=${serial}\n`);
    const args = [
      `req -x509 -config /dev/null -nodes -days 2 -subj /CN=${name} -keyout key -out cert -set_serial 0x${serial}`,
      "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -CA ca.crt -CAkey ca.key",
      `-addext subjectAltName=DNS:${name} -addext authorityInfoAccess=OCSP;URI:${responderUrl}`,
    ];
    const [leaf, key] = openssl(args.join(" "), {}, ["cert", "key"]).map(String);
    return { cert: leaf + authority.cert, leaf, key, serial: Buffer.from(serial, "hex") };
  }

  /** A responder. `asked` lists the URLs of its requests. */
  async function startResponder(name, options) {
    const asked = [];
    const handler = async (request, response) => {
      asked.push(request.url);
      const inUrl = () => Buffer.from(decodeURIComponent(request.url.split("/").at(-1)), "base64");
      const files = { question: request.method === "GET" ? inUrl() : await buffer(request), index: issued.join("") };
      const args = "ocsp -index index -CA ca.crt -rsigner ca.crt -rkey ca.key -ndays 1 -reqin question -respout answer";
      const [answer] = openssl(args, files, ["answer"]);
      response.writeHead(200, { "content-type": "application/ocsp-response" }).end(answer);
    };
    return { ...(await startApp(name, { ...options, handler })), asked };
  }

  return { issue, startResponder };
}
