import { z } from "zod";
import { portRange } from "./load-balancers.ts";
import { globs, parsed, section } from "./values.ts";

export const gatewaysSchema = section({
  enabled: z.boolean().default(false),
  controllerName: z
    .string()
    .regex(/^[a-z0-9.-]+\/[\w./~%-]+$/, "expected a domain, a slash and a path")
    .default("hawser.dev/gateway-controller"),
  // Beside the release's own namespace: those whose Gateways get an address, and those whose Gateways may join the main one.
  namespaces: globs.default([]),
  joiningNamespaces: globs.default([]),
  podPorts: parsed(portRange).prefault("20000-24999"),
  service: section({
    type: z.enum(["LoadBalancer", "NodePort", "ClusterIP"]).optional(),
    annotations: z.record(z.string(), z.string()).default({}),
  }),
});
