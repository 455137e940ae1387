import { existsSync } from "node:fs";
import { join } from "node:path";
import { libraryFolders } from "./debian.js";
import { send } from "./http.js";
import { records, startHawser } from "./processes.js";
import { until } from "./wait.js";

const WAF_PORT = 10246;

/** `hawser waf` beside a proxy, on the lab's own copy of libmodsecurity and the Core Rule Set. */
export async function startWaf({ stateDir, address }, moreFlags = {}) {
  const root = process.env.LAB_MODSECURITY;
  const flags = {
    "state-dir": stateDir,
    "bind-address": address,
    library: libraryFolders(root)
      .map((folder) => join(folder, "libmodsecurity.so.3"))
      .find(existsSync),
    "core-rules-setup": join(root, "etc/modsecurity/crs/crs-setup.conf"),
    "core-rules": join(root, "usr/share/modsecurity-crs/rules"),
    ...moreFlags,
  };
  const args = Object.entries(flags).flatMap(([name, value]) => [`--${name}`, value]);
  // The system's libraries come first, since its C library must stay paired with its loader.
  const waf = startHawser(["waf", ...args], {
    env: { LD_LIBRARY_PATH: [...libraryFolders("/"), ...libraryFolders(root)].join(":") },
  });
  const log = () => waf.lines.slice(-10).join("\n");
  await until(
    () => `the WAF to be ready:\n${log()}`,
    async () => (await send(address, "/readyz", { port: WAF_PORT })).status === 200,
  );
  const matching = (fields) => (record) => Object.entries(fields).every(([name, value]) => record[name] === value);
  const logged = (fields) =>
    until(
      () => `a WAF record with ${JSON.stringify(fields)}:\n${log()}`,
      () => records(waf.lines).findLast(matching(fields)),
    );
  return { ...waf, logged };
}
