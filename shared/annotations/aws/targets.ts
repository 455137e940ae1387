import { quote } from "../../base/findings.ts";
import { InvalidValue, type Parser } from "../../base/parser.ts";
import { defineFeature, key, type ServiceContext } from "../declare.ts";
import { choice } from "../parsers.ts";
import { aws, isHawsers, writtenOn } from "./dialect.ts";
import { deprecated, overridden } from "./reports.ts";
import { pairs } from "./values.ts";

const LABEL_TEXT = /^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;

const labels: Parser<Record<string, string>> = {
  accepts: "label=value pairs separated by commas",
  parse(text, notes) {
    const entries = [...pairs.parse(text, notes)];
    for (const [name, value] of entries) {
      const isLabel = LABEL_TEXT.test(name.replace(/^[a-z0-9.-]{1,253}\//, "")) && (!value || LABEL_TEXT.test(value));
      if (!isLabel) throw new InvalidValue(`${quote(`${name}=${value}`)} is not a Kubernetes label`);
    }
    return Object.fromEntries(entries);
  },
};

// Any value passes: the others are the legacy cloud provider's, and beside a class the controller ignores them.
const typeKey = key(
  "type",
  { accepts: "external or nlb-ip", parse: (text) => text },
  "Gives a Service without a class to the AWS controller. `nlb-ip` is deprecated, and means the target type `ip`.",
);

const keys = {
  type: typeKey,
  targetType: key(
    "nlb-target-type",
    choice("ip", "instance"),
    "`ip`, hawser's default, sends to the pods. `instance` sends to the node port of each ready Node.",
    { isPassedOver: (others) => others.peek(typeKey) === "nlb-ip" },
  ),
  nodeLabels: key("target-node-labels", labels, "Narrows the Nodes of the target type `instance`."),
};

export function targetsNodes(context: ServiceContext): boolean {
  if (context.peek(keys.type) === "nlb-ip") return false;
  const usual = isHawsers(context) || !context.object.spec?.loadBalancerClass ? "ip" : "instance";
  return (context.peek(keys.targetType) ?? usual) === "instance";
}

function checkNodePorts(context: ServiceContext<"targetType">): void {
  const { type = "ClusterIP", ports = [], allocateLoadBalancerNodePorts } = context.object.spec ?? {};
  const without = allocateLoadBalancerNodePorts === false ? ports.filter(({ nodePort }) => !nodePort) : [];
  if (type !== "NodePort" && type !== "LoadBalancer") {
    const cause = `instance targets need node ports, which a Service of type ${type} lacks`;
    context.reject("targetType", cause, "Use the type LoadBalancer or NodePort, or the target type ip.");
  } else if (without.length > 0) {
    const cause = `instance targets need a node port for port ${without.map(({ port }) => port).join(", ")}`;
    const remedy = "Set nodePort, allow allocateLoadBalancerNodePorts, or use the target type ip.";
    context.reject("targetType", cause, remedy);
  }
}

export const targets = defineFeature({
  on: ["Service"],
  title: "Targets",
  keys,
  sets: "listenerUpstream.viaNodes",
  translate({ type, targetType, nodeLabels }, context) {
    const service = context.object;
    if (type === "nlb-ip") {
      deprecated(context, "type", "For a new Service, use external with the target type ip.");
      if (targetType === "instance") overridden(context, "targetType", "type");
    } else if (!service.spec?.loadBalancerClass && !writtenOn(service, "nlb-target-type")) {
      const cause = "without a target type or a loadBalancerClass, the controller passes over this Service";
      context.noEffect("type", cause, `Set ${aws.prefix}nlb-target-type.`);
    }
    if (!targetsNodes(context)) {
      context.needs(["nodeLabels"], "the target type instance");
      return {};
    }
    checkNodePorts(context);
    // Labels that cannot be read must not widen the choice to every Node.
    const isUnreadable = context.isWritten("nodeLabels") && !nodeLabels;
    return isUnreadable ? { closed: true } : { listenerUpstream: { viaNodes: { labels: nodeLabels ?? {} } } };
  },
});
