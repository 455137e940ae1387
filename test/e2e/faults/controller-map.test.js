// A bad or deleted controller ConfigMap opens nothing.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import {
  controllerMap,
  FolderAgent,
  forThisTest,
  freshAddress,
  HEALTH_PORT,
  ingress,
  nginxIngress,
  STATUS_PORT,
  service,
  useProxy,
} from "../../lab/suite.js";
import { custom, validationRules } from "../custom/rules.js";

const [INSIDE, OUTSIDE] = ["198.19.7.7", "198.19.8.8"];
const OFFICE = "198.19.7.0/24";
const QUICK = { reload: { minInterval: "1ms" } };
const map = (keys, settings = QUICK) => controllerMap(settings, keys);
const tenants = [
  ingress("plain"),
  nginxIngress("nginx"),
  ingress("listed", { nginx: { "allowlist-source-range": OFFICE } }),
  ingress("exempt", { nginx: { "enable-global-auth": "false" } }),
];
const lab = useProxy({
  objects: [map({ "whitelist-source-range": OFFICE, "proxy-read-timeout": "soon" }), ...tenants],
});
const statuses = (from = OUTSIDE) =>
  Promise.all(
    ["plain", "nginx", "listed", "exempt", "nobody"].map((name) => lab.proxy.status(`${name}.test`, { from })),
  );

async function restart() {
  await lab.proxy.process.stop();
  await lab.proxy.start();
}

describe("ingress-nginx's keys", () => {
  test("a bad one at first install costs no other", async () => {
    expect(await statuses()).toEqual([403, 403, 403, 403, 404]);
    expect(await statuses(INSIDE)).toEqual([200, 200, 200, 200, 404]);
    expect(await lab.proxy.metric('hawser_configuration_valid{source="settings"}')).toBe(0);
  });

  const FORWARDED = { "use-forwarded-headers": "true" };
  const OPEN = [200, 200, 403, 200, 404];
  const LISTED = [403, 403, 403, 403, 404];
  const ALL_CLOSED = [503, 503, 503, 503, 503];
  test.each([
    [{ "allowlist-source-range": OFFICE }, LISTED],
    [{ "allowlist-source-range": OFFICE, "whitelist-source-range": "0.0.0.0/0" }, LISTED],
    [{ "whitelist-source-range": "198.19.7.0/99" }, [503, 503, 403, 503, 404]],
    [{ "whitelist-source-rang": OFFICE }, [503, 503, 403, 503, 404]],
    [{ "whitelist-source-rang": OFFICE, "allowlist-source-range": OFFICE }, LISTED],
    [{ "whitelist-source-rang": "", "enable-modsecurty": "false" }, OPEN],
    [{ "denylist-source-range": "office" }, [503, 503, 503, 503, 404]],
    [{ "global-auth-url": "sso" }, [503, 503, 503, 200, 404]],
    [{ "global-auth-ur": "http://web.default.svc/" }, [503, 503, 503, 200, 404]],
    [{ "global-auth-url": "http://web.default.svc/", "global-auth-method": "?" }, [503, 503, 503, 200, 404]],
    [{ "global-auth-method": "?", "modsecurity-snippet": "Nonsense", "proxy-real-ip-cidr": "lb" }, OPEN],
    [{ "enable-modsecurity": "sure" }, [503, 503, 503, 503, 404]],
    [{ "block-cidrs": "198.19.8.0/99" }, ALL_CLOSED],
    [{ ...FORWARDED, "proxy-real-ip-cidr": "lb" }, ALL_CLOSED],
    [{ "server-snippet": `allow ${OFFICE};\ndeny all;` }, [403, 403, 403, 403, 403]],
    [{ "server-snippet": "allow 198.19.7.0/99;\ndeny all;" }, ALL_CLOSED],
    [{ "server-snippet": "# deny all;\nadd_header X-Frame-Options deny;" }, OPEN],
  ])("%j gives %j", async (keys, wanted) => {
    await lab.proxy.apply(map(keys));
    await expect.poll(statuses).toEqual(wanted);
  });

  test("the admin and the tenant are both told of a broken guard", async () => {
    await lab.proxy.apply(map({ block_cidr: OFFICE }));
    expect(await lab.proxy.finding("InvalidSettings")).toMatch(/answers 503.*Did you mean block-cidrs/);
    expect(await lab.proxy.finding("GlobalGuardBroken", "default/plain")).toContain("block_cidr in the controller");
  });

  test("one that is no guard keeps its last good value, also across a restart", async () => {
    const upload = () => lab.proxy.status("plain.test", { body: "x".repeat(2000), from: INSIDE });
    await lab.proxy.apply(map({ "proxy-body-size": "1k" }));
    await expect.poll(upload).toBe(413);
    await lab.proxy.apply(map({ "proxy-body-size": "lots", "allowlist-source-range": OFFICE }));
    await restart();
    expect([await upload(), await statuses()]).toEqual([413, LISTED]);
  });

  test("a new guard holds beside bad settings", async () => {
    await lab.proxy.apply(map({}));
    await expect.poll(statuses).toEqual(OPEN);
    await lab.proxy.apply(map({ "allowlist-source-range": OFFICE }, "clases: {}"));
    await expect.poll(statuses).toEqual(LISTED);
  });
});

test("a deleted ConfigMap keeps its keys and custom annotations, until an empty one replaces it", async () => {
  const template = "http-request deny deny_status 410 if { src {{.}} }";
  const ban = { guard: true, section: "all", type: "string", rule: "true", template };
  const full = controllerMap(QUICK, { "allowlist-source-range": OFFICE }, custom({ ban: "198.19.7.9" }, "frontend"));
  const seen = () =>
    Promise.all([INSIDE, OUTSIDE, "198.19.7.9"].map((from) => lab.proxy.status("plain.test", { from })));
  await lab.proxy.apply(validationRules({ ban }), full);
  await expect.poll(seen).toEqual([200, 403, 410]);
  await lab.proxy.remove(full);
  expect(await seen()).toEqual([200, 403, 410]);
  await lab.proxy.finding("SettingsDeleted");
  await restart();
  expect(await seen()).toEqual([200, 403, 410]);
  await lab.proxy.apply({ ...controllerMap(), data: {} });
  await expect.poll(seen).toEqual([200, 200, 200]);
});

async function newPod(...objects) {
  const pod = await forThisTest(new FolderAgent(await freshAddress()));
  pod.store(service("web", lab.web), tenants, ...objects);
  return pod;
}

test.each([
  ["bad", controllerMap("policies: none")],
  ["under a misspelt key", { ...controllerMap(), data: { "settings.yml": "policies: []" } }],
  ["refused by HAProxy", controllerMap({ shmStats: { enabled: true, path: "/no/such/folder/stats" } })],
])("with settings that are %s and no last good ones, a pod is unready until they are mended", async (_, bad) => {
  const pod = await newPod(bad);
  const probes = () =>
    Promise.all([
      pod.status("plain.test"),
      pod.status("/ready", { port: STATUS_PORT }),
      pod.status("/readyz", { port: HEALTH_PORT }),
      pod.status("/healthz", { port: STATUS_PORT }),
    ]);
  pod.launch();
  await pod.finding("NoUsableSettings");
  await expect.poll(probes).toEqual([503, 503, 503, 200]);
  await pod.process.stop();
  pod.launch();
  await expect.poll(() => pod.metric("hawser_in_sync")).toBe(1);
  expect(await probes()).toEqual([503, 503, 503, 200]);
  await pod.apply(map({}));
  await expect.poll(probes).toEqual([200, 200, 200, 200]);
});

test("last good settings without a record of annotations are read", async () => {
  const pod = await newPod();
  await pod.start();
  await pod.process.stop();
  const lastGood = { format: 1, configMap: { "whitelist-source-range": OFFICE }, rules: { guards: {} } };
  writeFileSync(join(pod.stateDir, "last-good.json"), JSON.stringify(lastGood));
  await pod.start();
  expect(await pod.status("plain.test", { from: OUTSIDE })).toBe(403);
});
