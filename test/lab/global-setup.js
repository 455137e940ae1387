// Runs once before the tests, and prepares what makes their many programs cheap to start.
import { execFileSync } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { mkdtempSync, rmdirSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { certificate } from "./certificates.js";
import { controllerMap, ingress, service, tlsSecret } from "./objects.js";
import { ROOT } from "./prerequisites.js";
import { startProxy } from "./proxy.js";

/** On a disk, each rename of a state file or a manifest waits for its data to be written. */
function folderInMemory() {
  const folder = mkdtempSync(join(tmpdir(), "lab-"));
  execFileSync("mount", ["-t", "tmpfs", "tmpfs", folder]);
  return folder;
}

function writeKey(folder) {
  const pair = generateKeyPairSync("rsa", {
    modulusLength: 2048,
    publicKeyEncoding: { type: "spki", format: "pem" },
    privateKeyEncoding: { type: "pkcs8", format: "pem" },
  });
  writeFileSync(join(folder, "key.json"), JSON.stringify(pair));
}

/** V8 compiles a function when it is first called, so the bytecode is taken from an agent that has worked. */
async function writeBytecode() {
  const proxy = await startProxy({
    objects: [controllerMap({ reload: { minInterval: 1 } })],
    env: { LAB_WARM_UP: "1" },
  });
  try {
    await proxy.apply(
      ingress("site", { tls: "site", nginx: { "proxy-body-size": "1m" } }),
      tlsSecret("site", certificate("site.test")),
      service("web", { name: "web", address: proxy.address, port: 8080 }),
    );
    await proxy.process.kill("SIGTERM");
  } finally {
    await proxy.stop();
  }
}

export default async function setUp() {
  // The unit tests also run without the lab and its namespaces.
  if (!process.env.LAB_IP) return;
  const folder = folderInMemory();
  // No test leaves the lab, yet Node would parse all public authorities at each start, and HAProxy at each reload.
  delete process.env.NODE_EXTRA_CA_CERTS;
  process.env.SSL_CERT_FILE = join(folder, "authority.pem");
  writeFileSync(process.env.SSL_CERT_FILE, certificate("lab", { isAuthority: true }).cert);
  const preload = `--require ${JSON.stringify(join(ROOT, "test/lab/quick-start.cjs"))}`;
  Object.assign(process.env, {
    TMPDIR: folder,
    LAB_QUICK_START: folder,
    LAB_NODE_OPTIONS: preload,
    NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ""} ${preload}`,
  });
  const tearDown = () => {
    execFileSync("umount", ["--lazy", folder]);
    rmdirSync(folder);
  };
  writeKey(folder);
  await writeBytecode().catch((error) => {
    tearDown();
    throw error;
  });
  return tearDown;
}
