import { expect, test } from "vitest";
import { explain } from "../../shared/app/explain.ts";
import { parseRequest } from "../../shared/haproxy/explain/request.ts";
import { contour, controllerMap, ingress } from "../lab/objects.js";
import { desiredUnder } from "./model.js";

const ON = controllerMap({ http3: { enabled: true } });

test("explain names a host that stays on TCP, where there is HTTP/3", () => {
  const objects = [ingress("old", { tls: true, annotations: contour({ "tls-maximum-protocol-version": "1.2" }) })];
  const guardsUnder = (map) => explain(desiredUnder(map, objects), parseRequest("https://old.test/")).guards;
  expect(guardsUnder(ON)).toMatchObject([
    { name: "tcp-only", detail: expect.stringContaining("does not allow TLS 1.3") },
  ]);
  expect(guardsUnder(controllerMap())).toEqual([]);
});
