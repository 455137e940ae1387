import { expect, test, vi } from "vitest";
import { inheritedAnnotations } from "../../agent/cluster/gateways/inherited-annotations.ts";
import { mergeStatus } from "../../agent/cluster/gateways/merge-status.ts";
import { NewestFirstQueue } from "../../shared/io/kube/newest-first-queue.ts";

const BETA = "service.beta.kubernetes.io/";

test("a Gateway's Service inherits what shapes a load balancer, and nothing that names one", () => {
  const shaping = {
    [`${BETA}aws-load-balancer-scheme`]: "internal",
    [`${BETA}aws-load-balancer-proxy-protocol`]: "*",
    [`${BETA}aws-load-balancer-ip-address-type`]: "dualstack",
    [`${BETA}aws-load-balancer-subnets`]: "subnet-a",
    [`${BETA}azure-load-balancer-internal`]: "true",
    [`${BETA}alibaba-cloud-loadbalancer-address-type`]: "intranet",
    "networking.gke.io/load-balancer-type": "Internal",
    "load-balancer.hetzner.cloud/use-private-ip": "true",
    "loadbalancer.openstack.org/subnet-id": "a",
    "metallb.io/address-pool": "inner",
    "example.com/unknown": "a",
  };
  const naming = [
    ...["name", "eip-allocations", "private-ipv4-addresses"].map((end) => `${BETA}aws-load-balancer-${end}`),
    ...["load-balancer-ipv4", "pip-name", "dns-label-name"].map((end) => `${BETA}azure-${end}`),
    ...["load-balancer-id", "load-balancer-address", "port-id"].map((end) => `loadbalancer.openstack.org/${end}`),
    ...["loadBalancerIPs", "allow-shared-ip", "ip-allocated-from-pool"].map((end) => `metallb.io/${end}`),
    ...["networking.gke.io/load-balancer-ip-addresses", "cloud.google.com/neg", "lbipam.cilium.io/ips"],
    ...[
      "load-balancer.hetzner.cloud/name",
      `${BETA}do-loadbalancer-hostname`,
      `${BETA}linode-loadbalancer-nodebalancer-id`,
    ],
    ...["external-dns.alpha.kubernetes.io/target", "meta.helm.sh/release-name", "argocd.argoproj.io/tracking-id"],
  ];
  expect(inheritedAnnotations({ ...shaping, ...Object.fromEntries(naming.map((key) => [key, "a"])) })).toEqual(shaping);
});

test("a full list of ancestors loses no other controller's entry", () => {
  const entry = (name, controllerName) => ({ ancestorRef: { name }, controllerName, conditions: [] });
  const others = Array.from({ length: 15 }, (_, index) => entry(`other-${index}`, "example.com/other"));
  const ours = ["a", "b"].map((name) => entry(name, "hawser.dev/own"));
  const { ancestors } = mergeStatus({ ancestors: others }, { ancestors: ours }, "hawser.dev/own", "now");
  expect(ancestors).toEqual([...others, ours[0]]);
});

test("a fresh write overtakes a backlog, and no key is written twice at once", async () => {
  const [started, finishers] = [[], []];
  const write = (key) => new Promise((resolve) => started.push(key) && finishers.push(resolve));
  const beforeBatch = vi.fn();
  const queue = new NewestFirstQueue({ signal: new AbortController().signal }, { writer: "test", write, beforeBatch });
  for (let index = 0; index < 5000; index += 1) queue.add(`old-${index}`);
  await expect.poll(() => started).toHaveLength(4);
  queue.add("fresh");
  queue.add(started[1]);
  await expect.poll(() => beforeBatch.mock.calls).toHaveLength(2);
  finishers[0]();
  await expect.poll(() => started.slice(4)).toEqual(["fresh"]);
  finishers[1]();
  await expect.poll(() => started.slice(4)).toEqual(["fresh", started[1]]);
});
