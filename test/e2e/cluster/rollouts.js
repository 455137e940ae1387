// Whole rollouts, written to a real API server as Flagger and Argo Rollouts write them.
import http from "node:http";
import https from "node:https";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import {
  backend,
  certificate,
  ingress,
  NGINX,
  nginxIngress,
  secret,
  service,
  startApp,
  tlsSecret,
} from "../../lab/cluster-suite.js";
import { argoCanary, flaggerCanary } from "../../lab/rollouts.js";
import { appOf, CLASSES, repeat } from "../backends/support.js";

const BLOCKED = "198.19.9.9";

/** `lab` has an agent and a webhook. It is that of another file, since an API server is slow to start. */
export function testRollouts(lab) {
  beforeAll(async () => {
    const apps = await Promise.all(["web-canary", "api", "api-canary"].map((name) => startApp(name)));
    await lab.kubernetes.apply(
      apps.map((app) => service(app.name, app)),
      tlsSecret("tls", certificate("*.shop.test")),
      secret("users", { auth: "ann:{PLAIN}secret" }),
    );
    return () => apps.map((app) => app.stop());
  });

  /** Creates or replaces the objects, as a controller does, and returns hawser's warnings. A refusal throws. */
  async function write(verb, ...objects) {
    const text = await lab.kubernetes.must([verb, "--validate=false", "-f", "-"], objects);
    return text.match(/^Warning: (?!annotation "kubernetes.io\/ingress.class" is deprecated).*/gm) ?? [];
  }

  /** Waits for the canary to get this share of the requests. A sample that misses by chance is taken again. */
  async function expectShare(url, share, options) {
    const agent = new (url.startsWith("https:") ? https : http).Agent({ keepAlive: true });
    onTestFinished(() => agent.destroy());
    const measure = async () => {
      const apps = await repeat(share % 1 === 0 ? 12 : 100, () => appOf(lab.agent, url, { ...options, agent }));
      if (apps.some((app) => typeof app === "number")) return Number.POSITIVE_INFINITY;
      return Math.abs(apps.filter((app) => app.endsWith("-canary")).length / apps.length - share);
    };
    await expect.poll(measure, { message: `${share} of ${url}` }).toBeLessThanOrEqual(share % 1 === 0 ? 0 : 0.15);
  }

  describe.each(CLASSES)("in class %s", (className) => {
    const named = (word, options) => {
      const name = `${word}-${className}`;
      return ingress(name, { className, host: `${name}.shop.test`, ...options });
    };
    const hostOf = (main) => main.spec.rules[0].host;
    const withApi = ["/", { path: "/api", service: "api" }];

    test("Flagger shifts weight, promotes and aborts, with a copy of the main's annotations and TLS", async () => {
      const nginx = {
        "auth-type": "basic",
        "auth-secret": "users",
        "denylist-source-range": BLOCKED,
        "limit-rps": "5000",
        "proxy-body-size": "2m",
        "enable-cors": "true",
        "server-alias": `alias-${className}.shop.test`,
      };
      const annotations = { "cert-manager.io/cluster-issuer": "public" };
      const main = named("weights", { nginx, annotations, tls: "tls", paths: withApi });
      const [url, user] = [`https://${hostOf(main)}`, { auth: "ann:secret" }];
      expect(await write("create", main, flaggerCanary(main, { service: "web" }))).toEqual([]);
      await expectShare(url, 0, user);
      // A promotion and an abort both end at 0.
      for (const weight of [30, 100, 0]) {
        expect(await write("replace", flaggerCanary(main, { service: "web", weight }))).toEqual([]);
        await expectShare(url, weight / 100, user);
        const refusals = [await lab.agent.status(url), await lab.agent.status(url, { ...user, from: BLOCKED })];
        expect([await appOf(lab.agent, `${url}/api`, user), ...refusals]).toEqual(["api", 401, 403]);
      }
    });

    test("Flagger tests by header, pattern and cookie, on a class that an annotation names", async () => {
      const main = named("match", { className: null, annotations: { "kubernetes.io/ingress.class": className } });
      expect(await write("create", main, flaggerCanary(main, { service: "web" }))).toEqual([]);
      for (const [match, chosen, other] of [
        [{ "x-canary": { exact: "insider" } }, { "x-canary": "insider" }, { "x-canary": "always" }],
        [{ "user-agent": { regex: ".*Firefox.*" } }, { "user-agent": "A Firefox/1" }, { "user-agent": "curl" }],
        [{ "x-canary": { exact: "insider" }, cookie: { exact: "beta" } }, { cookie: "beta=always" }, { cookie: "a=b" }],
      ]) {
        for (const weight of [100, 0]) {
          expect(await write("replace", flaggerCanary(main, { service: "web", match, weight }))).toEqual([]);
          await expectShare(hostOf(main), weight / 100, { headers: chosen });
          await expectShare(hostOf(main), 0, { headers: other });
        }
      }
    });

    test("Argo Rollouts shifts a share of its total on several Ingresses, without their annotations", async () => {
      const nginx = { "use-regex": "true", "rewrite-target": "/$2", "denylist-source-range": BLOCKED };
      const paths = [{ path: "/shop(/|$)(.*)", type: "ImplementationSpecific" }];
      const mains = [
        named("outer", { nginx, paths, tls: "tls" }),
        named("inner", { className: null, annotations: { "kubernetes.io/ingress.class": className } }),
      ];
      const [outer, inner] = [`https://${hostOf(mains[0])}/shop/cart`, hostOf(mains[1])];
      const additionalIngressAnnotations = {
        "canary-by-header": "X-Canary",
        [`${NGINX}canary-by-header-value`]: "yes",
      };
      const trafficRouting = {
        maxTrafficWeight: 1000,
        nginx: { additionalIngressAnnotations, canaryIngressAnnotations: { "example.com/team": "shop" } },
      };
      const strategy = { rollout: "web", stableService: "web", canaryService: "web-canary", trafficRouting };
      const canaries = (weight) => mains.map((main) => argoCanary(main, strategy, weight));
      expect(await write("create", mains, canaries(0))).toEqual([]);
      const insider = { headers: { "x-canary": "yes" } };
      await expectShare(outer, 1, insider);
      expect((await lab.agent.request(outer, insider)).echo.url).toBe("/cart");
      expect(await lab.agent.status(outer, { ...insider, from: BLOCKED })).toBe(403);
      for (const weight of [300, 1000, 0]) {
        expect(await write("replace", canaries(weight))).toEqual([]);
        for (const url of [outer, inner]) await expectShare(url, weight / 1000);
      }
    });

    test("two Rollouts share one Ingress, though each one's canary repeats the other's path", async () => {
      const main = named("both", { paths: withApi });
      const canaryOf = (name, weight) => {
        const services = { stableService: name, canaryService: `${name}-canary` };
        return argoCanary(main, { rollout: name, ...services, trafficRouting: { nginx: {} } }, weight);
      };
      expect(await write("create", main, canaryOf("web", 100), canaryOf("api", 100))).toEqual([]);
      for (const path of ["/", "/api"]) await expectShare(hostOf(main) + path, 1);
      expect(await write("replace", canaryOf("web", 0))).toEqual([]);
      await expectShare(hostOf(main), 0);
      await expectShare(`${hostOf(main)}/api`, 1);
    });
  });

  test("a path that Flagger copies twice is no conflict, and one that it copies unchanged stays the main's", async () => {
    const twice = ["Prefix", "ImplementationSpecific"].map((type) => ({ path: "/shop", type }));
    const main = nginxIngress("copied", { paths: [...twice, { path: "/api", service: "api" }] });
    expect(await write("create", main, flaggerCanary(main, { service: "web", weight: 100 }))).toEqual([]);
    await expectShare("copied.test/shop", 1);
    await lab.agent.request("copied.test/api/copied");
    expect((await lab.agent.logged({ path: "/api/copied" })).backend).toBe("default_copied_svc_api_80");
  });

  test("so does the default backend that Flagger copies", async () => {
    const spec = { defaultBackend: backend("api") };
    const main = ingress("any", { host: "", paths: ["/any"], spec });
    const both = [main, flaggerCanary(main, { service: "web", weight: 100 })];
    onTestFinished(() => lab.kubernetes.remove(both));
    expect(await write("create", both)).toEqual([]);
    await expectShare("unknown.test/any", 1);
    await lab.agent.request("unknown.test/else");
    expect((await lab.agent.logged({ path: "/else" })).backend).toBe("default_any_svc_api_80");
  });

  test("a guard that changes on the main holds back Flagger's old copy, until Flagger has made it anew", async () => {
    const open = ingress("stale");
    const guarded = ingress("stale", { nginx: { "auth-type": "basic", "auth-secret": "users" } });
    const canaryOf = (main, weight) => flaggerCanary(main, { service: "web", weight });
    expect(await write("create", guarded, canaryOf(guarded, 100))).toEqual([]);
    await expectShare("stale.test", 1, { auth: "ann:secret" });
    expect(await write("replace", open)).toEqual([]);
    await expectShare("stale.test", 0);
    expect(await write("replace", canaryOf(guarded, 0))).toContainEqual(expect.stringContaining("gets no traffic"));
    await lab.kubernetes.remove(canaryOf(guarded, 0));
    expect(await write("create", canaryOf(open, 100))).toEqual([]);
    await expectShare("stale.test", 1);
  });
}
