import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { HAPROXIES, ingress, STATUS_PORT, selected, service, startApp, useProxy } from "../../lab/suite.js";
import { alias, useDns } from "./support.js";

const MANAGED_BY = "endpointslice.kubernetes.io/managed-by";

describe.each(HAPROXIES)("a hand-written EndpointSlice, on $name", ({ haproxy }) => {
  const lab = useProxy({ haproxy });
  useDns(lab);
  const apps = {};

  /** An Ingress and a Service that lists these servers. `change` edits each slice. */
  function listing(name, servers, { change, nginx, ...options } = {}) {
    const [own, ...slices] = service(name, servers, options);
    for (const slice of slices) change?.(slice);
    return [own, ...slices, ingress(name, { service: name, namespace: options.namespace, nginx })];
  }
  const answerAt = async (host) => {
    const { status, echo } = await lab.proxy.request(`${host}.test`);
    return echo?.app ?? status;
  };

  beforeAll(async () => {
    for (const name of ["pod", "clusterIp", "outside", "agent", "via"]) apps[name] = await startApp(name);
    await lab.proxy.apply(
      lab.settings(),
      selected("admin", apps.pod, { namespace: "bank", spec: { clusterIP: apps.clusterIp.address } }),
      ingress("admin", { namespace: "bank", service: "admin" }),
      selected("metrics", apps.agent, { namespace: "hawser" }),
    );
  });
  afterAll(() => Promise.all(Object.values(apps).map((app) => app.stop())));

  test("does not reach another namespace's pod or Service, whatever it claims", async () => {
    const mapped = { ...apps.pod, address: `::ffff:${apps.pod.address}` };
    const cases = {
      claimed: [apps.pod],
      bare: [apps.pod, { change: (slice) => delete slice.endpoints[0].targetRef }],
      labelled: [
        apps.pod,
        { change: (slice) => (slice.metadata.labels[MANAGED_BY] = "endpointslice-controller.k8s.io") },
      ],
      beside: [apps.pod, { spec: { selector: { app: "none" } } }],
      mapped: [mapped],
      virtual: [apps.clusterIp],
    };
    await lab.proxy.apply(...Object.entries(cases).map(([name, rest]) => listing(name, ...rest)));
    for (const name of Object.keys(cases)) expect([name, await answerAt(name)]).toEqual([name, 503]);
    expect(await lab.proxy.finding("CrossNamespaceReference", "claimed")).toContain(
      "{from: [default], to: [bank], names: [admin], annotations: [endpoints]}",
    );
    expect(await answerAt("admin")).toBe("pod");
  });

  test("does not make that pod its namespace's own, nor lead there by way of kube-proxy", async () => {
    lab.dns.names["via.example.com"] = apps.via.address;
    await lab.proxy.apply(
      listing("via", apps.pod, { spec: { clusterIP: apps.via.address }, nginx: { "service-upstream": "true" } }),
      ...Object.entries({ a: apps.pod.address, b: apps.via.address, c: "via.example.com" }).map(([name, host]) => [
        ...alias(name, host),
        ingress(name, { service: name }),
      ]),
      ingress("post", { nginx: { "auth-url": "http://via.default.svc/", "auth-method": "POST" } }),
    );
    expect(await Promise.all(["via", "a", "b", "c", "post"].map(answerAt))).toEqual([503, 503, 503, 503, 500]);
  });

  test("does not reach hawser's ports or its namespace, or a local address", async () => {
    const status = { name: "status", address: lab.proxy.address, port: STATUS_PORT };
    const asName = (slice) => Object.assign(slice, { addressType: "FQDN" });
    await lab.proxy.apply(
      listing("status", status),
      selected("neighbour", status),
      ingress("neighbour", { service: "neighbour" }),
      listing("agent", apps.agent),
      listing("unspecified", { ...status, address: "0.0.0.0" }),
      listing("named", apps.outside, { change: asName }),
    );
    for (const name of ["status", "neighbour", "agent", "unspecified"]) {
      await lab.proxy.finding("ForbiddenTarget", name);
      expect([name, await answerAt(name)]).toEqual([name, 503]);
    }
    expect(await answerAt("named")).toBe(503);
  });

  test("reaches outside servers and its own namespace's pods, and loses only the refused endpoints", async () => {
    await lab.proxy.apply(
      listing("first", apps.outside),
      listing("second", apps.outside, { namespace: "shop" }),
      listing("copy", apps.pod, { namespace: "bank" }),
      listing("mixed", [apps.pod, apps.outside]),
    );
    expect(await Promise.all(["first", "second", "copy", "mixed", "mixed"].map(answerAt))).toEqual([
      "outside",
      "outside",
      "pod",
      "outside",
      "outside",
    ]);
  });

  test("reaches another namespace's pod with a grant", async () => {
    const referenceGrants = [{ from: ["default"], to: ["bank"], names: ["admin"], annotations: ["endpoints"] }];
    await lab.proxy.apply(
      lab.settings({ security: { referenceGrants } }),
      listing("other", apps.pod, { namespace: "shop" }),
    );
    expect(await Promise.all(["claimed", "c", "other"].map(answerAt))).toEqual(["pod", "via", 503]);
  });
});
