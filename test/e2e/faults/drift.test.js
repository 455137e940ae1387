import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Session } from "../../../agent/haproxy/session.ts";
import { readBack } from "../../lab/read-back.js";
import {
  certificate,
  controllerMap,
  expectNoReload,
  HAPROXIES,
  ingress,
  secret,
  tlsSecret,
  useProxy,
} from "../../lab/suite.js";

const [own, foreign] = ["own", "foreign"].map((name) => certificate(name, { names: ["site.test", "other.test"] }));
const authority = certificate("authority", { isAuthority: true });
const LIST = "certificates/crt-list";
const SITE = "default_site_svc_web_80";

const settings = (enabled) => controllerMap({ driftRepair: { enabled, interval: 1 } });
const objects = [
  settings(true),
  tlsSecret("own", own),
  secret("ca", { "ca.crt": authority.cert }),
  ingress("site", { tls: "own" }),
  ingress("other", { tls: "own", nginx: { "auth-tls-secret": "ca" } }),
  ingress("gone"),
  ingress("alias", { nginx: { "server-alias": "~^a\\d+\\.test$" } }),
  // More than one slice of a listing.
  ingress("wide", { paths: Array.from({ length: 600 }, (_, number) => `/part-${number}`) }),
];

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useProxy({ haproxy, objects });

  /** Each command is a line, or a line and its payload. */
  async function expectRepair(kind, commandsFor) {
    const { proxy } = lab;
    const repairs = async () => (await proxy.metric(`hawser_drift_repairs_total{kind="${kind}"}`)) ?? 0;
    await proxy.apply(settings(false));
    const [sound, before] = [await readBack(proxy), await repairs()];
    const commands = commandsFor(sound)
      .map((one) => [one].flat())
      .map(([line, payload]) => ({ line, payload }));
    const session = new Session(join(proxy.stateDir, "admin.sock"));
    const replies = await session.ask(commands).finally(() => session.close());
    expect(replies.filter((reply) => /unknown|can't|not found|no such|require|fail/i.test(reply))).toEqual([]);
    expect(await readBack(proxy)).not.toEqual(sound);
    // The marker's host moves with each change.
    const unmarked = (state) => JSON.parse(JSON.stringify(state).replace(/mark-\d+/g, "mark"));
    await expectNoReload(proxy, async () => {
      await proxy.apply(settings(true));
      // Reading certificates locks them, which would fail a repair. The first round may be the marker's.
      const rounds = () => proxy.metric("hawser_drift_checks_total");
      const enough = (await rounds()) + 2;
      await proxy.until("two rounds", async () => (await rounds()) >= enough);
      await expect.poll(async () => unmarked(await readBack(proxy)), { interval: 200 }).toEqual(unmarked(sound));
    });
    expect(await repairs()).toBeGreaterThan(before);
  }

  test("map entries that were changed, deleted, added or doubled are put back", async () => {
    await expectRepair("map", () => [
      "set map maps/path-prefix.map site.test/ BACKEND:nowhere",
      "del map maps/path-prefix.map wide.test/part-99/",
      "clear map maps/path-prefix-exact.map",
      "add map maps/host.map stray.test site.test",
      "add map maps/host.map site.test gone.test",
      "add map maps/path-exact.map site.test/x BACKEND:nowhere",
      "add map maps/alias-regex.map . site.test",
      `add map maps/backend-stand-ins.map ${SITE} nowhere`,
    ]);
    const urls = ["site.test/x", "wide.test/part-99/x", "a1.test", "stray.test"];
    expect(await Promise.all(urls.map((url) => lab.proxy.status(url)))).toEqual([200, 200, 200, 404]);
  });

  test("servers that were moved, stopped, reweighted, deleted or added are put back", async () => {
    await expectRepair("server", ({ backends }) => {
      const pod = (name) => `default_${name}_svc_web_80/${backends[SITE][0].split(" ")[0]}`;
      return [
        `set server ${pod("site")} addr 127.0.0.1 port 1`,
        `set server ${pod("wide")} state drain`,
        `set server ${pod("alias")} weight 0`,
        `set server ${pod("gone")} state maint`,
        `del server ${pod("gone")}`,
        `add server ${SITE}/stray 127.0.0.1:2`,
        `set server ${SITE}/stray state ready`,
      ];
    });
    const urls = ["site.test", "site.test", "wide.test/part-1", "a1.test", "gone.test"];
    expect(await Promise.all(urls.map((url) => lab.proxy.status(url)))).toEqual([200, 200, 200, 200, 200]);
  });

  test("certificates, authorities and the names that they serve are put back", async () => {
    await expectRepair("certificate", ({ authorities }) => {
      const [pem, [ca], stray] = ["certificates/default_own_.pem", Object.keys(authorities), "certificates/stray.pem"];
      const put = (store, path, content) => [[`set ssl ${store} ${path}`, content], `commit ssl ${store} ${path}`];
      return [
        ...put("cert", pem, foreign.cert + foreign.key),
        ...put("ca-file", ca, foreign.cert),
        `new ssl cert ${stray}`,
        ...put("cert", stray, foreign.cert + foreign.key),
        [`add ssl crt-list ${LIST}`, `${stray} gone.test`],
        `del ssl crt-list ${LIST} ${pem}:2`,
        `del ssl crt-list ${LIST} ${pem}:3`,
        [`add ssl crt-list ${LIST}`, `${pem} other.test`],
      ];
    });
    expect((await lab.proxy.request("https://site.test")).certificate.subject.CN).toBe("own");
    expect((await lab.proxy.request("https://other.test", certificate("client", { issuer: authority }))).status).toBe(
      200,
    );
  });
});
