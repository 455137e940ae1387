// Which labels and annotations of the installation's objects belong on hawser's.
import { isIP } from "node:net";

/** They say which release or tool an object belongs to, or what a cloud has made for it. */
const BOOKKEEPING = [
  /^(app|chart|component|heritage|k8s-app|name|release|version)$|^checksum\/|^prometheus\.io\//,
  /(^|\.)(app\.kubernetes\.io|kubectl\.kubernetes\.io|helm\.sh|argoproj\.io|fluxcd\.io|cattle\.io|k14s\.io|pulumi\.com)\//,
  /^(addonmanager\.kubernetes\.io|k8slens-edit|kubernetes\.io\/cluster-service)/,
  /^service\.kubernetes\.io\/(.*-rule|backend-service|healthcheck)|neg-status$|ip-allocated-from-pool$/,
];

/** A DNS name, a reserved address, or a load balancer that exists already. */
const CLAIMS = [
  /external-dns|^dns\.gardener|dns-label|hostname$/,
  /(load-?balancer|nodebalancer|elb|pls|pip|port|ip)[-.](ids?|name|address|ipv[46])(-ipv6)?$|lbid$/,
  /\/(id|name|ipv[46](-address)?|neg)$|shared-ip$|sharing-key$|eip-allocations$/,
  /^(?!.*(allow|white|deny|source|acl|trusted)).*(ips|-addresses)$/,
];

type Marks = Readonly<Record<string, string>>;

export function withoutBookkeeping(marks: Marks = {}, isLeftOut: (key: string) => boolean = () => false): Marks {
  const isKept = (key: string): boolean => !BOOKKEEPING.some((pattern) => pattern.test(key)) && !isLeftOut(key);
  return Object.fromEntries(Object.entries(marks).filter(([key]) => isKept(key)));
}

/** Each cloud has keys of its own, so a value that is one of the Service's present addresses counts too. */
export function claimsAddress(key: string, value: string, addresses: readonly string[]): boolean {
  const names = value.split(",").map((name) => name.trim());
  const isAddress = (name: string): boolean => addresses.includes(name) || (isIP(name) > 0 && /[-/.]ip$/i.test(key));
  return CLAIMS.some((pattern) => pattern.test(key.toLowerCase())) || names.some(isAddress);
}
