import { describe, expect, test } from "vitest";
import { currentForms } from "../../shared/annotations/current-forms.ts";
import { Cluster } from "../../shared/app/cluster.ts";
import { keyOf } from "../../shared/base/objects.ts";
import { settingsSchema } from "../../shared/settings/schema.ts";
import { verdictOn } from "../../webhook/verdict.ts";
import { ARN, AWS, loadBalancer, RANGES } from "../lab/load-balancers.js";

const PORTS = [
  { name: "https", port: 7443, targetPort: "tls" },
  { name: "admin", port: 7000, targetPort: 9000 },
];
const CONTROLLERS = { type: "external", "nlb-target-type": "ip" };
const CERT = { "ssl-cert": `${ARN}one` };

const own = (aws, spec, options) => loadBalancer("db", 0, [], { aws, spec: { ports: PORTS, ...spec }, ...options })[0];
const legacy = (aws, spec) => own(aws, { loadBalancerClass: undefined, ...spec });
const onAws = (aws, spec) => legacy({ ...CONTROLLERS, ...aws }, spec);

function findings(object, previous, ...stored) {
  const cluster = new Cluster();
  const grants = [{ namespaces: ["default"], ports: ["7000-8999"] }];
  const settings = settingsSchema.parse({ loadBalancers: { grants, certificates: { [`${ARN}one`]: "default/one" } } });
  cluster.configuration.set({ settings, configMap: {} });
  for (const one of stored) cluster.set(one.kind, keyOf(one.metadata), one);
  cluster.graph.settle();
  return verdictOn(cluster, "", object, previous).filter(({ severity }) => severity !== "info");
}

const said = (...objects) =>
  findings(...objects).map(({ severity, code, annotation, field }) =>
    [severity, code, annotation?.replace(AWS, "") ?? field?.join(".")].join(" "),
  );

describe("a Service of the AWS controller", () => {
  test.each([
    { name: "a".repeat(32), scheme: "internet-facing", "proxy-protocol": "*" },
    { attributes: "load_balancing.cross_zone.enabled=true,\ndeletion_protection.enabled=true\n" },
    { "target-group-attributes": "preserve_client_ip.enabled=true, deregistration_delay.timeout_seconds=3600" },
    { "additional-resource-tags": "Team=Platform Tools, example.com/cost-centre=a=1, List=a\\,b, Empty=" },
    { scheme: "internet-facing", subnets: "subnet-0a, public-b,", "eip-allocations": "eipalloc-xyz, eipalloc-zzz" },
    { scheme: "internet-facing", "eip-allocations": "eipalloc-xyz" },
    { subnets: "a,b", "private-ipv4-addresses": "192.168.10.15, 192.168.32.16" },
    { subnets: "a", "ip-address-type": "dualstack", "ipv6-addresses": "2600:1f13:837:8501::1" },
    { "ssl-cert": "arn:aws:acm:us-west-2:xxxxx:certificate/xxxxxxx, arn:aws:iam::1:server-certificate/a" },
    { ...CERT, "ssl-ports": "https, 7000", "backend-protocol": "ssl", "alpn-policy": "HTTP2Preferred" },
    { "healthcheck-protocol": "HTTP", "healthcheck-port": "admin", "healthcheck-success-codes": "200,202-299" },
    { "healthcheck-port": "traffic-port", "healthcheck-interval": "5", "healthcheck-healthy-threshold": "2" },
    { "nlb-target-type": "instance", "target-node-labels": "label1=value1, example.com/pool=" },
    { "manage-backend-security-group-rules": "False", "backend-protocol": "tcp" },
    { "security-groups": "?", "listener-attributes.TCP-7000": "?", "target-group-attributes.7000": "?" },
    { ...CERT, "backend-protocol": "TCP", "ssl-negotiation-policy": "ELBSecurityPolicy-2015-05" },
    { "target-group-attributes": "load_balancing.cross_zone.enabled=True,proxy_protocol_v2.enabled=" },
    { "alpn-policy": "", "healthcheck-path": "", attributes: "" },
  ])("passes in silence with %j", (aws) => expect(said(onAws(aws))).toEqual([]));

  test.each([
    ["name", "a".repeat(33)],
    ["name", "my_name"],
    ["name", "internal-db"],
    ["scheme", "private"],
    ["scheme", "Internal"],
    ["nlb-target-type", "pods"],
    ["ip-address-type", "ipv6"],
    ["proxy-protocol", "true"],
    ["manage-backend-security-group-rules", "yes"],
    ["subnets", "a, a"],
    ["eip-allocations", "eipalloc-1", { scheme: "internal" }],
    ["eip-allocations", "eipalloc-1", { scheme: "internet-facing", subnets: "a,b" }],
    ["eip-allocations", "192.0.2.1", { scheme: "internet-facing" }],
    ["private-ipv4-addresses", "10.0.0.1", { scheme: "internet-facing" }],
    ["private-ipv4-addresses", "10.0.0.1,10.0.1.1", { subnets: "a" }],
    ["private-ipv4-addresses", "2001:db8::1"],
    ["ipv6-addresses", "2001:db8::1"],
    ["ipv6-addresses", "2001:db8::1", { "ip-address-type": "dualstack", subnets: "a,b" }],
    ["additional-resource-tags", "service.k8s.aws/stack=mine"],
    ["additional-resource-tags", "elbv2.k8s.aws/cluster=mine"],
    ["additional-resource-tags", "Team"],
    ["attributes", "deletion_protection.enabled=maybe"],
    ["target-group-attributes", "deregistration_delay.timeout_seconds=3601"],
    ["target-group-attributes", "stickiness.type=lb_cookie"],
    ["target-node-labels", "a b=c", { "nlb-target-type": "instance" }],
    ["ssl-cert", "my-secret"],
    ["ssl-ports", "8443", CERT],
    ["ssl-ports", "*", CERT],
    ["ssl-negotiation-policy", "modern", CERT],
    ["alpn-policy", "h2", CERT],
    ["backend-protocol", "tls", CERT],
    ["backend-protocol", "SSL", CERT],
    ["alpn-policy", "none", CERT],
    ["alpn-policy", "", CERT],
    ["scheme", ""],
    ["scheme", "internal\n"],
    ["proxy-protocol", ""],
    ["cross-zone-load-balancing-enabled", ""],
    ["healthcheck-interval", " 10"],
    ["healthcheck-protocol", "udp"],
    ["healthcheck-port", "70000"],
    ["healthcheck-port", "metrics"],
    ["healthcheck-port", "https"],
    ["healthcheck-path", "healthz", { "healthcheck-protocol": "http" }],
    ["healthcheck-success-codes", "399-200", { "healthcheck-protocol": "http" }],
    ["healthcheck-interval", "10s"],
    ["healthcheck-interval", "4"],
    ["healthcheck-timeout", "0"],
    ["healthcheck-unhealthy-threshold", "1"],
  ])("is refused for %s: %s", (name, value, beside = {}) => {
    expect(said(onAws({ [name]: value, ...beside }))).toEqual([`error InvalidAnnotation ${name}`]);
  });

  test.each([
    [{ "nlb-target-type": "instance" }, { type: "ClusterIP" }, "nlb-target-type"],
    [{}, { loadBalancerClass: "service.k8s.aws/nlb", allocateLoadBalancerNodePorts: false }, "nlb-target-type"],
    [{ "nlb-target-type": "ip" }, { ipFamilies: ["IPv6"] }, "ip-address-type"],
  ])("is refused for %j with the spec %j", (aws, spec, name) => {
    expect(said(legacy({ type: "external", ...aws }, spec))).toEqual([`error InvalidAnnotation ${name}`]);
  });

  test.each([
    [{ type: "nlb-ip", "nlb-target-type": "instance" }, "DeprecatedAnnotation type", "NoEffect nlb-target-type"],
    [
      { internal: "true", scheme: "internet-facing", "eip-allocations": "eipalloc-1" },
      "DeprecatedAnnotation internal",
      "NoEffect internal",
    ],
    [{ internal: "false", "eip-allocations": "eipalloc-1" }, "DeprecatedAnnotation internal"],
    [
      { "cross-zone-load-balancing-enabled": "True", attributes: "load_balancing.cross_zone.enabled=false" },
      "DeprecatedAnnotation cross-zone-load-balancing-enabled",
      "NoEffect attributes",
    ],
    [
      { "access-log-s3-bucket-name": "logs" },
      "DeprecatedAnnotation access-log-s3-bucket-name",
      "NoEffect access-log-s3-bucket-name",
    ],
    [
      { "proxy-protocol": "*", "target-group-attributes": "proxy_protocol_v2.enabled=false" },
      "NoEffect target-group-attributes",
    ],
    [{ "nlb-target-type": "" }, "NoEffect type"],
    [{ "target-node-labels": "a=b" }, "NoEffect target-node-labels"],
    [{ "ssl-ports": "https" }, "NoEffect ssl-ports"],
    [{ "backend-protocol": "http" }, "NoEffect backend-protocol"],
    [{ "healthcheck-path": "/healthz" }, "NoEffect healthcheck-path"],
    [
      { ...CERT, "ssl-negotiation-policy": "ELBSecurityPolicy-TLS13-1-2-Res-PQ-2025-09" },
      "UnknownValue ssl-negotiation-policy",
    ],
    [{ "target-group-attributes": "stickyness.enabled=true" }, "UnknownAttribute target-group-attributes"],
    [{ "backend-protocol": "HTTP" }, "NoEffect backend-protocol"],
    [{ "backend-protocol": "SSL" }, "NonstandardValue backend-protocol", "NoEffect backend-protocol"],
    [{ "alpn-policy": "none" }, "NonstandardValue alpn-policy"],
    [{ internal: "0.0.0.0/0", scheme: "internal" }, "NonstandardValue internal", "DeprecatedAnnotation internal"],
    [{ type: "nlb-ip", "nlb-target-type": "IP" }, "NonstandardValue nlb-target-type", "DeprecatedAnnotation type"],
    [{ "connection-idle-timeout": "60" }, "NoEffect connection-idle-timeout"],
    [{ shceme: "internal" }, "UnknownAnnotation shceme"],
  ])("is warned about %j", (aws, ...warnings) => {
    expect(said(onAws(aws))).toEqual(warnings.map((one) => `warning ${one}`));
  });

  test("is warned about a TCP check under externalTrafficPolicy Local", () => {
    const aws = { "nlb-target-type": "instance", "healthcheck-protocol": "tcp" };
    expect(said(onAws(aws, { externalTrafficPolicy: "Local" }))).toEqual(["warning UnsafeValue healthcheck-protocol"]);
  });

  test.each([
    [{ name: "one" }, { name: "two" }, ["warning NoEffect name"]],
    [{}, { type: "nlb" }, ["warning UnsafeChange type"]],
    [{ type: "nlb" }, {}, ["warning UnsafeChange type"]],
    [{}, { scheme: "internet-facing" }, ["warning UnsafeChange scheme"]],
    [{}, { scheme: "internal" }, []],
    [{ subnets: "a,b" }, { subnets: "b,c" }, ["warning UnsafeChange subnets"]],
    [{ subnets: "a" }, { subnets: "b,a" }, []],
  ])("that changes from %j to %j", (before, after, expected) => {
    expect(said(onAws(after), onAws(before))).toEqual(expected);
  });
});

test.each([
  legacy({ type: "nlb", "ssl-ports": "*", "backend-protocol": "http", "connection-idle-timeout": "60" }),
  legacy({ scheme: "private", "proxy-protocol": "true" }),
  own({ ...CONTROLLERS, scheme: "private" }, { loadBalancerClass: "example.com/other" }),
  own({}, {}, { annotations: { "service.beta.kubernetes.io/azure-load-balancer-internal": "true" } }),
])("another provider's annotations get no finding (%#)", (service) => expect(said(service)).toEqual([]));

test("the current forms of deprecated annotations mean the same, and so draw no further warning", () => {
  const older = { internal: "false", "access-log-enabled": "True", "access-log-s3-bucket-prefix": "db" };
  const service = onAws(older);
  const forms = currentForms(service.metadata.annotations);
  expect(forms).toEqual({
    [`${AWS}scheme`]: "internet-facing",
    [`${AWS}attributes`]: "access_logs.s3.enabled=true,access_logs.s3.prefix=db",
  });
  const before = said(service);
  Object.assign(service.metadata.annotations, forms);
  expect(said(service)).toEqual(before);
});

describe("a Service of hawser's class", () => {
  test.each([
    [{ scheme: "Internet-Facing" }, "warning NonstandardValue scheme"],
    [{ scheme: "internal" }, "error InvalidAnnotation scheme"],
    [{ subnets: "a,b" }, "warning NoEffect subnets"],
    [{ "eip-allocations": "eipalloc-1" }, "warning NoEffect eip-allocations"],
    [
      { "additional-resource-tags": "aws:x=1" },
      "warning NoEffect additional-resource-tags",
      "error InvalidAnnotation additional-resource-tags",
    ],
    [
      { internal: "0.0.0.0/0" },
      "warning NonstandardValue internal",
      "warning DeprecatedAnnotation internal",
      "error InvalidAnnotation internal",
    ],
    [{ "proxy-protocol": "", scheme: "internet-facing\n" }],
    [{ "connection-idle-timeout": "60" }, "warning NoEffect connection-idle-timeout"],
    [{ "target-group-attributes.7000": "stickiness.enabled=true" }, "warning NoEffect target-group-attributes.7000"],
    [{ "security-groups": "sg-1" }, "error InvalidAnnotation security-groups"],
    [{ "target-group-attributes": "preserve_client_ip.enabled=true" }, "warning NoEffect target-group-attributes"],
    [
      { ...CERT, "ssl-negotiation-policy": "ELBSecurityPolicy-2030-01" },
      "error InvalidAnnotation ssl-negotiation-policy",
    ],
    [{ "healthcheck-interval": "1", "healthcheck-port": "https" }],
  ])("with %j", (aws, ...expected) => expect(said(own(aws))).toEqual(expected));

  test.each([RANGES.slice(0, -1), RANGES.replace("load-b", "loadb"), `${AWS}source-ranges`])(
    "is told that %s guards nothing",
    (annotation) => {
      const found = findings(own({ scheme: "internet-facing" }, {}, { annotations: { [annotation]: "10.0.0.0/8" } }));
      expect(found).toMatchObject([{ code: "InvalidAnnotation", message: expect.stringContaining(`mean ${RANGES}?`) }]);
    },
  );

  test.each(["projectcontour.io/max-connections", "service.beta.kubernetes.io/actions.TCP-7000"])(
    "is told that %s does nothing on its ports",
    (annotation) => {
      expect(said(own({}, {}, { annotations: { [annotation]: "3" } }))).toEqual([`warning NoEffect ${annotation}`]);
    },
  );

  test("has its source ranges checked in both places", () => {
    const service = own(
      {},
      { loadBalancerSourceRanges: [" 10.0.0.0/8", "office"] },
      { annotations: { [RANGES]: "10.0.0.256/8" } },
    );
    expect(said(service)).toEqual([
      `error InvalidAnnotation ${RANGES}`,
      "error InvalidSourceRange spec.loadBalancerSourceRanges.1",
    ]);
  });

  test("may not contradict Contour's word on what its pods speak", () => {
    const annotations = { "projectcontour.io/upstream-protocol.tls": "https" };
    const [conflict, ...more] = findings(own({ ...CERT, "backend-protocol": "tcp" }, {}, { annotations }));
    expect([conflict.code, more]).toEqual(["ConflictingAnnotations", []]);
    for (const key of ["upstream-protocol.tls", "backend-protocol"]) expect(conflict.message).toContain(key);
    for (const aws of [CERT, { ...CERT, "backend-protocol": "ssl" }])
      expect(said(own(aws, {}, { annotations }))).toEqual([]);
  });

  test("may not have the agent's ports", () => {
    expect(said(own({}, { ports: [{ port: 8443 }] }))).toEqual(["error PortReserved spec.ports.0"]);
  });

  test("takes no port from a younger one by an update, and is not troubled by one that wants its own", () => {
    const made = (name, port, year) => loadBalancer(name, port, [], { created: `${year}-01-01T00:00:00Z` })[0];
    const [old, young, rival] = [made("old", 7000, 2020), made("young", 7001, 2021), made("rival", 7000, 2022)];
    expect(said(made("old", 7001, 2020), old, old, young)).toEqual(["error PortConflict spec.ports.0"]);
    expect(said(old, old, old, rival)).toEqual([]);
  });
});
