import { spawnSync } from "node:child_process";
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { ROOT } from "../../lab/prerequisites.js";
import { controllerMap, HAPROXIES, ingress, secret, service, useProxy } from "../../lab/suite.js";
import { openHttp2, overHttp2 } from "../connections/support.js";
import { basic, crypt } from "./support.js";

const SALT = "abcdefghijklmnopqrstuu";
const [QUICK, COST_9, COST_10] = crypt(["04", "09", "10"].map((cost) => ["pw", `$2b$${cost}$${SALT}`]));
/** The highest cost that is accepted. No test waits for it. */
const SLOW = `$2b$12$${SALT}nYdhHrPrQsWwVD7FJZar2U048CuDd2m`;
/** How many of those a tenant may have waiting. */
const ROOM = 12;
/** A client's timeout, and its pause before the next try, in which the queue notices that it has left. */
const [PATIENCE_MS, PAUSE_MS] = [300, 1000];

const settings = (more) => controllerMap({ tune: { threads: 1 }, reload: { minInterval: 1 }, ...more });

test("after three wrong passwords a tenant keeps five seconds of its queue, and a quarter of a thread", () => {
  const config = join(mkdtempSync(join(tmpdir(), "hawser-")), "haproxy.cfg");
  const lines = [
    "global",
    `lua-prepend-path "${ROOT}/shared/haproxy/features/passwords/lib/?.lua"`,
    `lua-load "${ROOT}/test/e2e/guards/simulated-flood.lua"`,
  ];
  writeFileSync(config, `${lines.join("\n")}\n`);
  const { stdout, stderr } = spawnSync(process.env.LAB_HAPROXY, ["-c", "-f", config], { encoding: "utf8" });
  expect(stdout, stderr).toMatch(/^{/);
  // One more finds the room that the fourth has left.
  expect(JSON.parse(stdout.split("\n")[0])).toEqual({ wrong: 3 + 5 + 1, busy: 7, share: expect.closeTo(0.25, 1) });
});

describe.each(HAPROXIES)("password guesses on $name", ({ haproxy }) => {
  const lab = useProxy({ haproxy, objects: [settings(), ingress("open")] });

  const addTenant = (namespace, slow = SLOW) =>
    lab.proxy.apply(
      service("web", lab.web, { namespace }),
      secret("users", { auth: `slow:${slow}\nquick:${QUICK}` }, { namespace }),
      ingress(namespace, { namespace, nginx: { "auth-type": "basic", "auth-secret": "users" } }),
    );
  const signIn = (tenant, password = "pw") => lab.proxy.status(`${tenant}.test`, basic("quick", password));

  /** Sends a guess for each password, and does not wait. Over HTTP/1, HAProxy may not notice that a client has left. */
  async function flood(tenant, passwords) {
    const [answers, session] = [[], await openHttp2(lab.proxy)];
    for (const password of passwords) {
      overHttp2(session, `${tenant}.test`, "/", basic("slow", password)).then(
        ({ status }) => answers.push(status),
        () => {},
      );
    }
    return { answers, leave: () => session.destroy() };
  }
  const guesses = (count) => Array.from({ length: count }, (_, turn) => `guess${turn}`);

  async function fillQueue(tenant, room = ROOM) {
    const sent = await flood(tenant, guesses(room + 3));
    await expect.poll(() => sent.answers).toEqual([503, 503, 503]);
    return sent;
  }

  test("a tenant's queue is bounded, and holds up neither another tenant's login nor other routes", async () => {
    await addTenant("flooded");
    await addTenant("calm");
    const { answers } = await fillQueue("flooded");
    expect(await signIn("calm")).toBe(200);
    expect(await lab.proxy.status("open.test")).toBe(200);
    expect(answers).toHaveLength(3);
    await lab.proxy.logged({ status: 503, denied_by: "basic_auth_busy" });
  });

  test("requests with the same password share one place in the queue", async () => {
    await addTenant("shared");
    const { answers } = await flood("shared", [...Array(20).fill("guess0"), ...guesses(ROOM + 1)]);
    await expect.poll(() => answers).toEqual([503]);
    expect(await lab.proxy.status("shared.test", basic("slow", "one more"))).toBe(503);
    expect(answers).toEqual([503]);
  });

  test("a known verdict takes no turn, and a right password stays known after a reload", async () => {
    await addTenant("known");
    expect([await signIn("known"), await signIn("known", "typo")]).toEqual([200, 401]);
    const before = await fillQueue("known");
    expect([await signIn("known"), await signIn("known", "typo")]).toEqual([200, 401]);
    expect(before.answers).toHaveLength(3);
    before.leave();

    const reloads = await lab.proxy.reloads();
    await lab.proxy.apply(settings({ timeouts: { client: "51s" } }));
    await expect.poll(() => lab.proxy.reloads()).toBe(reloads + 1);
    const after = await fillQueue("known");
    expect(await signIn("known")).toBe(200);
    expect(after.answers).toHaveLength(3);
  });

  test("a client that always gives up before its check is done gets in by trying again", async () => {
    await addTenant("impatient", COST_9);
    async function attempt() {
      const session = await openHttp2(lab.proxy);
      const asked = overHttp2(session, "impatient.test", "/", basic("slow", "pw")).catch(() => {});
      const answer = await Promise.race([asked, sleep(PATIENCE_MS)]);
      session.destroy();
      return answer?.status;
    }
    await expect.poll(attempt, { interval: PAUSE_MS, timeout: 40_000 }).toBe(200);
  });

  // HAProxy 3.0 does not end a waiting script when its client leaves.
  if (haproxy !== process.env.LAB_HAPROXY) return;

  test("the work for clients that have left is dropped", async () => {
    await addTenant("left", COST_10);
    (await fillQueue("left", ROOM * 4)).leave();
    expect(await signIn("left")).toBe(200);
    const finished = lab.proxy.accessLog().filter(({ host, status }) => host === "left.test" && status === 401);
    expect(finished.length, "only the check under way may be finished").toBeLessThanOrEqual(1);
  });
});
