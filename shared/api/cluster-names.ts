import { parseAddress } from "../base/addresses.ts";
import { DNS_LABEL, type NamespacedName } from "../base/objects.ts";

/** What a host name stands for in the cluster's DNS. */
export interface ClusterName extends NamespacedName {
  /** `member` is one pod of a Service. `short` is `name.namespace`, which can be a name outside the cluster too. */
  form: "service" | "member" | "pod" | "short";
  /** With the cluster's domain. */
  fullName: string;
  /** The address that a pod's name spells out. DNS gives it back whichever namespace the name claims. */
  address?: string;
}

/** The countries', the most used of the others, and those that private networks take. DNS decides for the rest. */
const TOP_LEVEL =
  /^([a-z]{2}|com|net|org|edu|gov|mil|int|info|biz|dev|app|cloud|tech|online|site|xyz|arpa|internal|intranet|corp|home|lan|local|localdomain|example|invalid|test)$/;

export function isUsualTopLevelDomain(label: string): boolean {
  return TOP_LEVEL.test(label);
}

/** `host` is in lower case. One that ends in a dot is complete, and so no short name. */
export function clusterNameOf(host: string, ownNamespace: string, clusterDomain: string): ClusterName | undefined {
  const bare = host.replace(/\.$/, "");
  const hasDomain = bare.endsWith(`.${clusterDomain}`);
  const local = hasDomain ? bare.slice(0, -clusterDomain.length - 1) : bare;
  const labels = local.split(".");
  const [zone, namespace, name, member] = labels.toReversed();
  if (name && namespace && (zone === "svc" || zone === "pod")) {
    const fullName = `${local}.${clusterDomain}`;
    if (zone === "svc") return { namespace, name, fullName, form: member ? "member" : "service" };
    const address = parseAddress(name.replaceAll("-", ".")) ?? parseAddress(name.replaceAll("-", ":"));
    return { namespace, name, fullName, form: "pod", address: address?.toString() };
  }
  const [first = "", second] = labels;
  if (hasDomain || bare !== host || labels.length > 2 || !labels.every((label) => DNS_LABEL.test(label)))
    return undefined;
  const service = { namespace: second ?? ownNamespace, name: first };
  const fullName = `${first}.${service.namespace}.svc.${clusterDomain}`;
  return { ...service, fullName, form: second ? "short" : "service" };
}
