import { z } from "zod";
import { DNS_LABEL } from "../base/objects.ts";
import { gatewayShapeOf } from "./gateway-shapes.ts";
import { isGatewayKind } from "./kinds.ts";

/** What the API server would have checked, for objects that come from files. Only the fields that hawser reads. */
const name = z.string().regex(/^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/, "expected a lower-case DNS name");
const label = z.string().regex(DNS_LABEL, "expected a lower-case DNS label");
const port = z.int().min(0).max(65_535);
const strings = z.record(z.string(), z.string());
const qualifiedName = z.string().regex(/^([a-z0-9][a-z0-9.-]{0,252}\/)?[a-z0-9]([\w.-]*[a-z0-9])?$/i);
const partial = <S extends z.ZodRawShape>(shape: S) => z.object(shape).partial();
const unset = z.literal("");

const backend = partial({
  service: z.object({ name: label, port: partial({ name: label.or(unset), number: port }) }),
  resource: z.object({}),
});

const path = z.object({
  path: z.string().optional(),
  pathType: z.enum(["Exact", "Prefix", "ImplementationSpecific"]),
  backend,
});

const SHAPES: Record<string, z.ZodType> = {
  Ingress: partial({
    apiVersion: z.literal("networking.k8s.io/v1", "Kubernetes serves only networking.k8s.io/v1"),
    spec: partial({
      ingressClassName: z.string(),
      defaultBackend: backend,
      tls: z.array(partial({ hosts: z.array(z.string()), secretName: name.or(unset) })),
      rules: z.array(partial({ host: z.string(), http: z.object({ paths: z.array(path) }) })),
    }),
  }),
  Service: partial({
    spec: partial({
      type: z.string(),
      externalName: z.string(),
      clusterIP: z.string(),
      clusterIPs: z.array(z.string()),
      externalIPs: z.array(z.string()),
      selector: strings.nullable(),
      ports: z.array(
        partial({
          name: label.or(unset),
          targetPort: port.or(z.string()),
          nodePort: port,
          protocol: z.string(),
        }).extend({ port }),
      ),
      ipFamilies: z.array(z.string()),
      loadBalancerClass: z.string(),
      loadBalancerSourceRanges: z.array(z.string()),
      healthCheckNodePort: port,
    }),
    status: partial({ loadBalancer: partial({ ingress: z.array(partial({ ip: z.string() })) }) }).nullable(),
  }),
  Node: partial({
    spec: partial({ taints: z.array(z.object({ key: z.string() })) }),
    status: partial({
      addresses: z.array(z.object({ type: z.string(), address: z.string() })),
      conditions: z.array(z.object({ type: z.string(), status: z.string() })),
    }),
  }),
  EndpointSlice: partial({
    ports: z.array(partial({ name: z.string(), port })),
    endpoints: z.array(
      partial({
        addresses: z.array(z.string()),
        conditions: partial({ ready: z.boolean(), serving: z.boolean(), terminating: z.boolean() }),
        targetRef: partial({ name: z.string(), namespace: z.string() }),
      }),
    ),
  }),
  TLSCertificateDelegation: partial({
    spec: partial({
      delegations: z.array(z.object({ secretName: z.string(), targetNamespaces: z.array(z.string()) })),
    }),
  }),
  HTTPProxy: partial({ spec: partial({ ingressClassName: z.string() }) }),
  Secret: partial({ data: strings, stringData: strings }),
  ConfigMap: partial({ data: strings }),
};

const common = z.object({
  metadata: partial({
    namespace: label,
    creationTimestamp: z.string(),
    labels: strings,
    annotations: z.record(qualifiedName, z.string()),
  }).extend({
    name,
  }),
});

export interface ShapeFault {
  path: (string | number)[];
  message: string;
  annotation?: string;
  /** YAML read a word as a boolean or a number. */
  needsQuotes?: boolean;
}

function causeOf(issue: z.core.$ZodIssue): Pick<ShapeFault, "message" | "needsQuotes"> {
  const { input } = issue;
  if (issue.code === "invalid_key")
    return { message: "not a valid key. Use letters, digits and -_. after an optional domain and /." };
  if (input === undefined)
    return { message: `is missing. Add it${issue.code === "invalid_value" ? `: ${issue.values.join(", ")}` : ""}.` };
  if (issue.code !== "invalid_type") return { message: `${issue.message}.` };
  if (issue.expected === "string" && typeof input !== "object") {
    return { message: `YAML reads this as a ${typeof input}, so put it in quotes.`, needsQuotes: true };
  }
  if (issue.expected === "string") return { message: "YAML reads this as a list or a mapping, so put it in quotes." };
  if (/^\d+$/.test(typeof input === "string" ? input : "") && issue.expected === "number")
    return { message: "must be a number. Remove the quotes." };
  const expected = { array: "a list, with - before each entry", object: "a mapping", record: "a mapping" }[
    String(issue.expected)
  ];
  return { message: `must be ${expected ?? `a ${issue.expected}`}. Check the value and its indentation.` };
}

export function shapeFaults(object: Record<string, unknown>): ShapeFault[] {
  const kind = String(object.kind);
  const schemas = [common, isGatewayKind(kind) ? gatewayShapeOf(kind) : (SHAPES[kind] ?? [])].flat();
  return schemas
    .flatMap((schema) => schema.safeParse(object, { reportInput: true }).error?.issues ?? [])
    .map((issue) => {
      const path = issue.path.map((part) => (typeof part === "number" ? part : String(part)));
      const annotation = path[1] === "annotations" && path.length === 3 ? String(path[2]) : undefined;
      const { message, needsQuotes } = causeOf(issue);
      return { path, message: `${annotation ?? path.join(".")}: ${message}`, annotation, needsQuotes };
    });
}
