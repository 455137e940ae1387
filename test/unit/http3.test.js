import { expect, test } from "vitest";
import { explain } from "../../shared/app/explain.ts";
import { Builder } from "../../shared/haproxy/builders/builder.ts";
import { parseRequest } from "../../shared/haproxy/explain/request.ts";
import { http3 } from "../../shared/haproxy/features/http3/render.ts";
import { flatRules } from "../../shared/haproxy/proxy-rules.ts";
import { contour, controllerMap, ingress } from "../lab/objects.js";
import { desiredUnder } from "./model.js";

const ON = controllerMap({ http3: { enabled: true, maxAge: "2h" } });

test("the global policy's age of Alt-Svc comes before the setting's", () => {
  const builder = new Builder(desiredUnder(ON, []), {});
  const { settings, runtime, cluster } = builder;
  const ageUnder = (policy) => {
    const rules = http3.rules({ settings, runtime, builder, global: { ...cluster.global, ...policy } });
    return /ma=(\d+)/.exec(JSON.stringify(flatRules(rules.http3)))[1];
  };
  expect([ageUnder({}), ageUnder({ altSvcMaxAge: 60_000 }), ageUnder({ altSvcMaxAge: 0 })]).toEqual([
    "7200",
    "60",
    "0",
  ]);
});

test("explain names a host that stays on TCP, where there is HTTP/3", () => {
  const objects = [ingress("old", { tls: true, annotations: contour({ "tls-maximum-protocol-version": "1.2" }) })];
  const guardsUnder = (map) => explain(desiredUnder(map, objects), parseRequest("https://old.test/")).guards;
  expect(guardsUnder(ON)).toMatchObject([
    { name: "tcp-only", detail: expect.stringContaining("does not allow TLS 1.3") },
  ]);
  expect(guardsUnder(controllerMap())).toEqual([]);
});
