import type { KubeObject, Service } from "../../base/objects.ts";
import { isOwnLoadBalancer } from "../../settings/load-balancers.ts";
import type { Settings } from "../../settings/schema.ts";
import type { Dialect, ServiceContext } from "../declare.ts";

const PREFIX = "service.beta.kubernetes.io/aws-load-balancer-";
const CONTROLLER_CLASS = "service.k8s.aws/nlb";
const CONTROLLER_TYPES = ["external", "nlb-ip"];

export function isAwsAnnotation(annotation: string): boolean {
  return annotation.startsWith(PREFIX);
}

export function writtenOn({ metadata }: KubeObject, name: string): string | undefined {
  return metadata.annotations?.[PREFIX + name]?.trim() || undefined;
}

/** A class decides alone. Without one, every other `type` belongs to the legacy cloud provider. */
export function isForAwsController(service: Service): boolean {
  const className = service.spec?.loadBalancerClass;
  return className ? className === CONTROLLER_CLASS : CONTROLLER_TYPES.includes(writtenOn(service, "type") ?? "");
}

/** Whether hawser itself serves the Service as a load balancer. */
export function isHawsers({ object, settings }: ServiceContext): boolean {
  return isOwnLoadBalancer(object, settings);
}

export const aws: Dialect = {
  name: "aws",
  prefix: PREFIX,
  original: "the AWS Load Balancer Controller",
  loadBalancers: { className: CONTROLLER_CLASS, typeAnnotation: `${PREFIX}type`, types: CONTROLLER_TYPES },
  readsService: (service: Service, settings: Settings) =>
    isOwnLoadBalancer(service, settings) || isForAwsController(service),
  perPortAnnotations:
    /^service\.beta\.kubernetes\.io\/(actions|aws-load-balancer-(listener|target-group)-attributes)\./,
  leavesToOriginal: (service, settings) => !isOwnLoadBalancer(service, settings),
};
