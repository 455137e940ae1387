// The oracle: real nginx, which serves the same objects as hawser, so that a test can ask both.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, beforeAll } from "vitest";
import { CLIENT, freshAddress } from "./addresses.js";
import { startApp } from "./app.js";
import { certificate } from "./certificates.js";
import { send } from "./http.js";
import { nginxConfig } from "./nginx-config.js";
import { service } from "./objects.js";
import { start } from "./processes.js";
import { startProxy } from "./proxy.js";
import { until } from "./wait.js";

/** Has `address`, `request` and `stop`, as a proxy does. It fails with nginx's own words if nginx refuses the objects. */
export async function startNginx(objects, identity = certificate("oracle.test")) {
  const [address, folder] = [await freshAddress(), mkdtempSync(join(tmpdir(), "hawser-nginx-"))];
  const modules = join(dirname(process.env.LAB_NGINX), "../usr/lib/nginx/modules");
  const files = { ...identity, conf: nginxConfig(objects.flat(), { address, folder, modules }) };
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  mkdirSync(join(folder, "empty"));
  const nginx = start(process.env.LAB_NGINX, ["-p", folder, "-c", join(folder, "conf")]);
  const request = (url, options) => send(address, url, { from: CLIENT, ...options });
  const stop = async () => {
    await nginx.stop();
    rmSync(folder, { recursive: true });
  };
  const refusal = () => nginx.lines.find((line) => line.includes("[emerg]"));
  await until("nginx", async () => refusal() ?? (await request("unknown.test/")));
  const logLines = () => readFileSync(join(folder, "log"), "utf8").split("\n");
  if (!refusal()) return { address, lines: nginx.lines, logLines, request, stop };
  await stop();
  throw new Error(refusal());
}

/**
 * `lab.nginx` and `lab.proxy` for the enclosing suite, before the same pods. `apps` has the options of `startApp` by
 * name; each becomes `lab[name]` and a Service, as the echo app `web` does. Other options are those of `startProxy`.
 */
export function useOracle({ apps = {}, objects = [], ...options } = {}) {
  const [lab, all] = [{}, Object.entries({ web: {}, ...apps })];
  beforeAll(async () => {
    for (const [name, settings] of all) lab[name] = await startApp(name, settings);
    const served = [...all.flatMap(([name]) => service(name, lab[name])), ...objects.flat()];
    lab.nginx = await startNginx(served);
    lab.proxy = await startProxy({ ...options, objects: served });
  });
  afterAll(() => Promise.all(Object.values(lab).map((one) => one.stop())));
  return lab;
}
