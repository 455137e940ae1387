// The command's arguments. Those that are not its own go to the suite, after the defaults, and so override them.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { asFlags } from "../cluster.js";
import { ROOT } from "../prerequisites.js";
import { UNUSABLE_ADDRESS, USABLE_ADDRESS } from "./load-balancer.js";
import { GATEWAY_CLASS } from "./release.js";

/** Seconds, in place of the suite's 180 and 300, so that a failure shows sooner. */
const TIMEOUTS = {
  GatewayMustHaveAddress: 60,
  GatewayMustHaveCondition: 60,
  ListenerSetMustHaveCondition: 60,
  NamespacesMustBeReady: 90,
};

function defaultFlags() {
  const { name, version } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  return asFlags({
    "test.v": "test2json",
    // Parallel tests mostly wait, so the number of cores is too low a limit.
    "test.parallel": 8,
    "gateway-class": GATEWAY_CLASS,
    "conformance-profiles": "GATEWAY-HTTP,GATEWAY-GRPC,GATEWAY-TLS,GATEWAY-TCP",
    "usable-address": USABLE_ADDRESS,
    "unusable-address": UNUSABLE_ADDRESS,
    // The whole cluster is thrown away.
    "cleanup-base-resources": false,
    "timeout-config-overrides": Object.entries(TIMEOUTS)
      .map((entry) => entry.join(":"))
      .join(";"),
    organization: name,
    project: name,
    version: `v${version}`,
    // The suite writes no report without these two.
    url: "none",
    contact: "none",
  });
}

/** Go splits a pattern at a bare `|` before it splits it at `/`. */
function belowSuite(pattern) {
  const [test, ...cases] = pattern.replace(/^TestConformance\//, "").split("/");
  return ["TestConformance", `(${test})`, ...cases].join("/");
}

export function optionsFrom(args) {
  // HTTPRouteRetry is claimed, and only the experimental channel has its field.
  const own = { channel: "experimental", replicas: "1", run: undefined };
  const passed = [];
  for (const rest = [...args]; rest.length > 0; ) {
    const word = rest.shift();
    const [, name, value] = /^--?([^=]+)(?:=(.*))?$/.exec(word) ?? [];
    if (Object.hasOwn(own, name)) own[name] = value ?? rest.shift();
    else passed.push(word);
  }
  if (own.run) passed.unshift(`--test.run=${belowSuite(own.run)}`);
  return {
    channel: own.channel,
    replicas: Number(own.replicas),
    isPartial: passed.some((word) => /^--?(test\.run|test\.skip|run-test|fail-fast)\b/.test(word)),
    flags: [...defaultFlags(), ...passed],
  };
}
