import { z } from "zod";
import { DNS_LABEL } from "../base/objects.ts";
import { section } from "./values.ts";

const port = z.int().min(1).max(65_535);
const portName = z.string().regex(DNS_LABEL, "expected a lower-case DNS label");

const extraPort = z.strictObject({
  name: portName,
  port,
  targetPort: port.or(portName).optional(),
  protocol: z.enum(["TCP", "UDP", "SCTP"]).default("TCP"),
  nodePort: port.optional(),
  appProtocol: z.string().optional(),
});

export type ExtraPort = z.output<typeof extraPort>;

/** What the agent writes back to the cluster. */
export const publishingSettings = {
  statusPatches: section({ enabled: z.boolean().default(true) }),
  service: section({ addsTcpServices: z.boolean().default(true), extraPorts: z.array(extraPort).default([]) }),
};
