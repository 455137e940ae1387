// PCRE gives up on a match that needs too much stack, and HAProxy takes that for a miss.
import { describe, expect, test } from "vitest";
import { controllerMap, HAPROXIES, ingress, nginxIngress, useProxy } from "../../lab/suite.js";

const COSTLY = "~bad/([a-z0-9]|-|_)+$";
const keys = { "block-user-agents": `~*crawler, ${COSTLY}`, "block-referers": COSTLY };

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useProxy({ haproxy, objects: [controllerMap({}, keys), ingress("plain"), nginxIngress("nginx")] });

  test.each(["user-agent", "referer"])("no length or repetition of %s gets past a pattern", async (header) => {
    const long = `bad/${"a".repeat(8000)}`;
    const cases = [
      [[], 200],
      [[""], 200],
      [["good"], 200],
      [[`good/${"a".repeat(8000)}`], 200],
      [["good", "fine"], 200],
      [["bad/a"], 403],
      [[long], 403],
      [["good", long], 403],
      [[long, "good"], 403],
      [["good", long, "good"], 403],
    ];
    for (const host of ["plain.test", "nginx.test"]) {
      const statuses = cases.map(([values]) => lab.proxy.status(host, { headers: { [header]: values } }));
      expect(await Promise.all(statuses)).toEqual(cases.map(([, status]) => status));
    }
  });

  test("a pattern may refer back to its own group", async () => {
    await lab.proxy.apply(controllerMap({}, { "block-user-agents": "~^(\\w+)/\\1$" }));
    const as = (agent) => lab.proxy.status("plain.test", { headers: { "user-agent": agent } });
    expect([await as("twin/twin"), await as("twin/other")]).toEqual([403, 200]);
  });
});
