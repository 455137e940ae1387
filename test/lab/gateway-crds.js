// Gateway API's CRDs, out of its Go module.
import { readdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { output, ROOT } from "./prerequisites.js";

export const CONFORMANCE_MODULE = join(ROOT, "test/lab/conformance");
export const OLDEST_GATEWAY_API = "v1.2.1";

/** Without a version, it is the conformance suite's. Another is fetched outside that module, to leave its go.sum alone. */
function download(go, version) {
  const [cwd, suffix] = version ? [tmpdir(), `@${version}`] : [CONFORMANCE_MODULE, ""];
  return JSON.parse(output(go, ["mod", "download", "-json", `sigs.k8s.io/gateway-api${suffix}`], { cwd })).Dir;
}

/** Tests have no network, so the versions that they use go into Go's cache beforehand. Returns `go`. */
export function withGatewayModules(go) {
  for (const version of [undefined, OLDEST_GATEWAY_API]) download(go, version);
  return go;
}

/** The folder of the CRD files. */
export function gatewayCrds({ channel = "standard", version } = {}) {
  return join(download(process.env.LAB_GO ?? "go", version), "config/crd", channel);
}

/** Leaves out the release's admission policy, which would keep a test from changing the version or the channel. */
export async function installGatewayCrds(cluster, options) {
  const folder = gatewayCrds(options);
  const files = readdirSync(folder)
    .filter((name) => /^gateway\.[^_]+_[a-z]+\.yaml$/.test(name))
    .map((name) => `--filename=${join(folder, name)}`);
  await cluster.must(["apply", "--server-side", "--force-conflicts", "--validate=false", ...files]);
  await cluster.must(["wait", "--for=condition=Established", "--timeout=60s", ...files]);
}
