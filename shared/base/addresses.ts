import ipaddr from "ipaddr.js";
import { InvalidValue, type Parser } from "./parser.ts";

/** A network, with its host bits cleared. */
export interface Cidr {
  address: string;
  prefix: number;
}

/** Refuses the octal and hexadecimal IPv4 forms, which programs read in different ways. */
export function parseAddress(text: string): ipaddr.IPv4 | ipaddr.IPv6 | undefined {
  const isValid = ipaddr.IPv4.isValidFourPartDecimal(text) || (ipaddr.IPv6.isValid(text) && !text.includes("%"));
  return isValid ? ipaddr.parse(text) : undefined;
}

export const cidr: Parser<Cidr> = {
  accepts: "an IPv4 or IPv6 address or CIDR",
  parse(text) {
    const match = /^([^/]+)(?:\/(\d{1,3}))?$/.exec(text);
    const written = parseAddress(match?.[1] ?? "");
    if (!match || !written) throw new InvalidValue("not an address or a CIDR");
    const bits = written.kind() === "ipv4" ? 32 : 128;
    const length = Number(match[2] ?? bits);
    if (length > bits) throw new InvalidValue(`longer than the ${bits} bits of its address`);
    // HAProxy sees an IPv4-mapped client as IPv4.
    const isMapped = written instanceof ipaddr.IPv6 && written.isIPv4MappedAddress() && length >= 96;
    const address = isMapped ? written.toIPv4Address() : written;
    const prefix = isMapped ? length - 96 : length;
    const family = address.kind() === "ipv4" ? ipaddr.IPv4 : ipaddr.IPv6;
    return { address: family.networkAddressFromCIDR(`${address}/${prefix}`).toString(), prefix };
  },
};

export function formatCidr({ address, prefix }: Cidr): string {
  return `${address}/${prefix}`;
}

export function hostAndPort(address: string, port: number): string {
  return address.includes(":") ? `[${address}]:${port}` : `${address}:${port}`;
}

/** An IPv6 address as a URL writes it, without its brackets. Any other host stays as it is. */
export function withoutBrackets(host: string): string {
  return host.replace(/^\[|\]$/g, "");
}

/** An entry of `dns.nameservers`, with its port. */
export function nameserverAddress(text: string): string {
  return /^(\[.+\]|[^:]+):\d+$/.test(text) ? text : hostAndPort(text, 53);
}

/** Where EC2 has its metadata service, and EKS the credentials of pods, under IPv6. */
const AWS_LOCAL_SERVICES = "fd00:ec2::/64";

/** Loopback, unspecified and link-local networks, and their like, which a tenant's target may not reach. */
export const LOCAL_NETWORKS = [
  ...["127.0.0.0/8", "0.0.0.0/8", "169.254.0.0/16"],
  ...["::1/128", "::/128", "fe80::/10", AWS_LOCAL_SERVICES],
];

export const PRIVATE_NETWORKS = ["10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"];

export function isWithin(networks: readonly string[], host: string): boolean {
  if (!ipaddr.isValid(host)) return false;
  const address = ipaddr.process(host);
  return networks
    .map((network) => ipaddr.parseCIDR(network))
    .some((network) => network[0].kind() === address.kind() && address.match(network));
}

export function isLocalTarget(host: string): boolean {
  return /(^|\.)localhost\.?$/i.test(host) || isWithin(LOCAL_NETWORKS, host);
}

export function isPrivateAddress(host: string): boolean {
  return isWithin(PRIVATE_NETWORKS, host);
}

const LABEL = "[a-z0-9_](?:[a-z0-9_-]{0,61}[a-z0-9_])?";
const HOSTNAME = new RegExp(`^${LABEL}(?:\\.${LABEL})*$`);

export function isHostname(text: string): boolean {
  return text.length <= 253 && HOSTNAME.test(text);
}

export function isHostPattern(text: string): boolean {
  return isHostname(text.replace(/^\*\./, ""));
}

/** Whether a name, or a wildcard for one label, covers a host. */
export function coversHost(pattern: string, host: string): boolean {
  return pattern === host || (pattern.startsWith("*.") && host.replace(/^[^.]+/, "*") === pattern);
}

export function wildcardOver(host: string): string {
  return host.replace(/^[^.]*/, "*");
}

/** The wildcard that could serve this name. Patterns, wildcards and names of one label have none. */
export function wildcardAbove(name: string): string | undefined {
  return /^[^~*].*\./.test(name) ? wildcardOver(name) : undefined;
}

/** `0.0.0.0/0` is how people write "everyone", with or without `::/0`. */
export function admitsEveryone(networks: readonly Cidr[]): boolean {
  return networks.some(({ address, prefix }) => prefix === 0 && !address.includes(":"));
}
