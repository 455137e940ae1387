/** They describe the main Service as an object, or are what a controller has noted on it. */
const BOOKKEEPING = [
  /^([\w.-]+\.)?(helm\.sh|argoproj\.io|fluxcd\.io|k14s\.io|cattle\.io|pulumi\.com|hawser\.dev|prometheus\.io)\//,
  /^(kubectl|config|external-dns(\.\w+)?)\.(kubernetes|k8s)\.io\//,
  /^service\.kubernetes\.io\/.*(backend-service|firewall-rule|forwarding-rule|healthcheck)/,
  /(\/neg|-status|\/ip-allocated-from-pool|\/vipHost)$/,
];

/** By the ending of the key, since each cloud has its own prefix. */
const NAMES_ONE = [
  /(balancer|lb|pip|pls|dns-label)[-._]?(name|id|uuid)$/i,
  /\/(name|id|port-id)$/,
  /([-./_]|balancer)(e?ips?|ipv[46]|address(es)?|e?ip-ids?|eip-allocations|hostname|fqdn|sharing-key)$/i,
];

/**
 * The main Service's annotations that a Gateway's Service gets too. An unknown one is copied, since it may be what
 * keeps a load balancer internal. One that names a single address, DNS name or load balancer is not.
 */
export function inheritedAnnotations(annotations: Record<string, string> = {}): Record<string, string> {
  const isInherited = ([key, value]: [string, string]): boolean => {
    const isSwitch = /^(true|false)$/i.test(value);
    return ![...BOOKKEEPING, ...(isSwitch ? [] : NAMES_ONE)].some((pattern) => pattern.test(key));
  };
  return Object.fromEntries(Object.entries(annotations).filter(isInherited));
}
