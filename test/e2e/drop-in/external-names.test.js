// What ingress-nginx's end-to-end suite shows of ExternalName Services.
import { afterAll, expect, test } from "vitest";
import { nginxIngress, service, startDns } from "../../lab/suite.js";
import { appOf, useBackends } from "../backends/support.js";
import { play } from "./scenes.js";

const lab = useBackends({
  pods: ["other"],
  objects: async (own) => {
    const { web, pods } = own;
    const names = {
      "a.example": web.address,
      "b.example": pods.other.address,
      "web.default.svc.cluster.local": web.address,
    };
    own.dns = await startDns(names);
    return [];
  },
});
afterAll(() => lab.dns?.stop());

const PORTS = [{ name: "main", port: 80, targetPort: 8080 }];
const external = (name, externalName, ports) =>
  service(name, [], { spec: { type: "ExternalName", externalName, ports } });
const reaches = (name, port, pod = {}) => ({ service: name, port, shows: [["/", { app: "web", pod }]] });

play(
  lab,
  {
    "no-ports": reaches("no-ports", 8080, { host: "no-ports.test", "x-forwarded-host": "no-ports.test" }),
    "by-number": reaches("with-ports", 80),
    "by-name": reaches("with-ports", "main"),
    "by-target-port": reaches("with-ports", 8080),
    "final-dot": reaches("final-dot", 8080),
    "own-service": reaches("own-service", 80),
    "short-name": reaches("short-name", 80),
    unresolved: { service: "unresolved", shows: [["/", { status: expect.toBeOneOf([502, 503]) }]] },
  },
  {
    settings: ({ dns }) => ({ dns: { nameservers: [dns.address] } }),
    objects: [
      external("no-ports", "a.example"),
      external("with-ports", "a.example", PORTS),
      external("final-dot", "a.example."),
      external("own-service", "web.default.svc.cluster.local", PORTS),
      external("short-name", "web", PORTS),
      external("unresolved", "nowhere.example"),
    ],
  },
);

test("a route follows its Service as it comes, changes and goes", async () => {
  await lab.proxy.apply(nginxIngress("late", { service: "late" }));
  expect(await appOf(lab.proxy, "late.test")).toBe(503);
  for (const [name, app] of [
    ["a.example", "web"],
    ["b.example", "other"],
  ]) {
    await lab.proxy.apply(external("late", name, PORTS));
    expect(await appOf(lab.proxy, "late.test")).toBe(app);
  }
  await lab.proxy.remove(external("late"));
  expect(await appOf(lab.proxy, "late.test")).toBe(503);
});
