// hawser, installed from its chart.
import { Release } from "../chart.js";
import { until } from "../wait.js";

export const GATEWAY_CLASS = "hawser";

/** Resolves with the features that the GatewayClass claims. */
export async function installHawser(kubernetes, replicas) {
  const values = {
    settings: { gateways: { enabled: true, namespaces: ["*"] } },
    logLevel: "debug",
    haproxy: { replicas },
    webhook: { replicas: 1 },
  };
  await new Release(kubernetes, "hawser", "hawser").helm("install", values, "--create-namespace");
  await kubernetes.must(["rollout", "status", "deployment", "--namespace=hawser", "--timeout=90s"]);
  return until(`the GatewayClass ${GATEWAY_CLASS} to list its features`, async () => {
    const found = await kubernetes.api("GET", `/apis/gateway.networking.k8s.io/v1/gatewayclasses/${GATEWAY_CLASS}`);
    return found?.status.supportedFeatures?.map(({ name }) => name);
  });
}
