// An HAProxy that is started from objects alone, with no agent.
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { HAWSER, start } from "./processes.js";
import { readBack } from "./read-back.js";
import { until } from "./wait.js";

const read = (...path) => readFileSync(join(...path), "utf8");

/** The files of a state folder, with only the generated backends of the configuration. */
export function filesOf({ stateDir }) {
  const paths = ["maps", "certificates"].flatMap((folder) =>
    readdirSync(join(stateDir, folder)).map((name) => `${folder}/${name}`),
  );
  const backends = read(stateDir, "haproxy.cfg")
    .split("\n\n")
    .filter((section) => /^backend \S+ from hawser-be-/.test(section));
  return { backends, ...Object.fromEntries(paths.map((path) => [path, read(stateDir, path)])) };
}

/** Namespaces of its own give it the same address and state folder as the agent's HAProxy, which items name. */
const START = `
  ip=$1 address=$2 own=$3 state=$4 haproxy=$5
  shift 5
  "$ip" link set lo up
  "$ip" addr add "$address" dev lo
  mount --bind "$own" "$state"
  "$@" --out "$state" || true
  exec "$haproxy" -db -f "$state/haproxy.cfg"`;

/** What HAProxy holds, and its files, when it starts from the manifests and the owners that a `FolderAgent` has now. */
export async function freshState(proxy) {
  const [version] = await proxy.until("the master", async () => /^\d+\.\d+/.exec(await proxy.master("show version")));
  const stateDir = mkdtempSync(join(tmpdir(), "hawser-"));
  writeFileSync(join(stateDir, "self-signed.pem"), read(proxy.stateDir, "self-signed.pem"));
  writeFileSync(join(proxy.folder, "owners.json"), JSON.stringify(proxy.owners()));
  const flags = {
    "bind-address": proxy.address,
    "http-port": 80,
    "https-port": 443,
    configmap: "hawser/hawser",
    // Without a file, `render` would assume classes that the agent does not serve.
    settings: "/dev/null",
    "haproxy-version": version,
  };
  const render = [
    process.execPath,
    HAWSER,
    "render",
    proxy.manifests,
    join(proxy.folder, "owners.json"),
    "--show-secrets",
  ];
  const haproxy = start("unshare", [
    ...["--net", "--mount", "sh", "-ec", START, "sh"],
    ...[process.env.LAB_IP, proxy.address, stateDir, proxy.stateDir, proxy.haproxy],
    ...[...render, ...Object.entries(flags).map(([name, value]) => `--${name}=${value}`)],
  ]);
  try {
    const held = await until(
      () => `a fresh HAProxy:\n${haproxy.lines.join("\n")}`,
      () => readBack({ stateDir }),
    );
    return { held, files: filesOf({ stateDir }) };
  } finally {
    await haproxy.stop();
    rmSync(stateDir, { recursive: true });
  }
}
