import { afterAll, beforeAll } from "vitest";
import { controllerMap, service, startDns } from "../../lab/suite.js";

export function alias(name, externalName, { port = 8080, namespace } = {}) {
  const spec = { type: "ExternalName", externalName, ports: [{ name: "http", port: 80, targetPort: port }] };
  return service(name, [], { namespace, spec });
}

/** Adds `lab.dns`, and `lab.settings(more)`, the ConfigMap that points the proxy at it. */
export function useDns(lab, options) {
  beforeAll(async () => {
    lab.dns = await startDns({}, options);
    const usual = { reload: { minInterval: 1 }, dns: { nameservers: [lab.dns.address] } };
    lab.settings = (more) => controllerMap({ ...usual, ...more });
  });
  afterAll(() => lab.dns?.stop());
}
