// Whatever the webhook admits, HAProxy loads.
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { luaFiles } from "../../../scripts/lua-files.js";
import { Desired } from "../../../shared/app/desired.ts";
import { printFiles } from "../../../shared/haproxy/files.ts";
import { chance } from "../../lab/generated/chance.js";
import { clusterOf, referenced, Tenant } from "../../lab/generated/tenants.js";
import { runs } from "../../lab/seed.js";
import { HAPROXIES } from "../../lab/suite.js";
import { RUNTIME } from "../../unit/model.js";

function versionOf(haproxy) {
  const [, major, minor] = /version (\d+)\.(\d+)/.exec(spawnSync(haproxy, ["-v"], { encoding: "utf8" }).stdout);
  return major * 100 + Number(minor);
}

/** What the renderer gave up on, and what HAProxy says against the rest. */
function complaints(haproxy, objects) {
  const stateDir = mkdtempSync(join(tmpdir(), "hawser-"));
  onTestFinished(() => rmSync(stateDir, { recursive: true }));
  const runtime = { ...RUNTIME, stateDir, luaFiles: luaFiles(), version: versionOf(haproxy) };
  const desired = new Desired(clusterOf(objects), runtime);
  desired.settle();
  for (const [path, content] of printFiles(desired.items)) {
    mkdirSync(dirname(join(stateDir, path)), { recursive: true });
    writeFileSync(join(stateDir, path), content);
  }
  const { stderr, status } = spawnSync(haproxy, ["-c", "-f", "haproxy.cfg"], { cwd: stateDir, encoding: "utf8" });
  const failures = [...desired.items.values()].filter(({ finding }) => finding?.code === "RenderFailed");
  const alerts =
    status === 0 ? [] : [`exit ${status}`, ...stderr.split("\n").filter((line) => !/WARN|NOTICE/.test(line))];
  return [...failures.map(({ finding }) => finding.message), ...alerts].map((line) => line.slice(0, 400));
}

const random = chance();
const tenant = new Tenant(random);
const pod = { address: "198.18.0.1", port: 8080 };
const rounds = Array.from({ length: runs(1) }, (_, round) => round);

test.each(rounds)("round %i: every annotation is admitted with several values, and HAProxy loads them all", () => {
  const objects = [...referenced(random, pod), ...tenant.some(200), ...tenant.rest()];
  expect(tenant.uncovered(), "give these a shape in test/lab/generated/values.js").toEqual([]);
  for (const { name, haproxy } of HAPROXIES) expect(complaints(haproxy, objects), name).toEqual([]);
});
