// A pod's threads are held up at any point, as when it has used its share of the processor, while updates go on.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { CLIENT, ingress, useProxy } from "../../lab/suite.js";
import { snippets } from "../snippets/settings.js";

/** Holds its thread, after the routing and before the guards, for as long as the route's list is in the map. */
const STALL = `
local index = Map.new("maps/data-index.map", Map._str)
core.register_converters("stall", function(route)
  local ends = os.clock() + 0.3
  while index:lookup(route .. "|deny") and os.clock() < ends do end
end)`;

const folder = mkdtempSync(join(tmpdir(), "script-"));
writeFileSync(join(folder, "stall.lua"), STALL);
afterAll(() => rmSync(folder, { recursive: true }));

const guarded = (name) => ingress(name, { host: "shop.test", nginx: { "denylist-source-range": CLIENT } });
const templates = {
  "global-settings-990-stall": `lua-load-per-thread ${join(folder, "stall.lua")}`,
  "frontend-filters-019-stall": "http-request set-var(txn.stalled) var(txn.route),lua.stall",
};
const lab = useProxy({ objects: [snippets(templates, { tune: { threads: 4 } }), guarded("owner-0")] });

test("a request that has found its route meets that route's guards, though another takes its place", async () => {
  const statuses = [];
  let isOver = false;
  const asking = (async () => {
    while (!isOver) statuses.push(await lab.proxy.status("shop.test"));
  })();
  for (let number = 1; number <= 3; number += 1) {
    lab.proxy.objects.delete(`Ingress default owner-${number - 1}`);
    lab.proxy.store(guarded(`owner-${number}`));
    await lab.proxy.logged({ resource: `default/owner-${number}` });
  }
  isOver = true;
  await asking;
  expect(new Set(statuses)).toEqual(new Set([403]));
});
