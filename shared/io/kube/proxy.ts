// Which proxy leads to the API server. The rules are Go's, and so kubectl's and every other controller's.
import ipaddr from "ipaddr.js";
import { parseAddress, withoutBrackets } from "../../base/addresses.ts";

function variable(name: string): string {
  return process.env[name] || process.env[name.toLowerCase()] || "";
}

function addressIn(text: string): ipaddr.IPv4 | ipaddr.IPv6 | undefined {
  return parseAddress(text) && ipaddr.process(text);
}

/** An entry of NO_PROXY is `*`, a CIDR, or an address or domain with an optional port. */
function covers(entry: string, host: string, port: string): boolean {
  if (entry === "*") return true;
  const address = addressIn(host);
  if (ipaddr.isValidCIDR(entry)) {
    const network = ipaddr.parseCIDR(entry);
    return address?.kind() === network[0].kind() && address.match(network);
  }
  const [, bracketed, plain, wantedPort] = /^(?:\[(.+)\]|([^:]+)):(\d*)$/.exec(entry) ?? [];
  if (wantedPort && wantedPort !== port) return false;
  const name = bracketed ?? plain ?? entry;
  if (address) return addressIn(name)?.toString() === address.toString();
  // With a leading dot, it stands only for the names below.
  const domain = name.replace(/^\*\./, ".");
  return domain.startsWith(".") ? host.endsWith(domain) : `.${host}`.endsWith(`.${domain}`);
}

function isExempt({ hostname, port, protocol }: URL): boolean {
  const host = withoutBrackets(hostname);
  if (host === "localhost" || addressIn(host)?.range() === "loopback") return true;
  const entries = variable("NO_PROXY").toLowerCase().split(",");
  const usualPort = protocol === "https:" ? "443" : "80";
  return entries.some((entry) => entry.trim() !== "" && covers(entry.trim(), host, port || usualPort));
}

function parseProxy(text: string, origin: string): URL {
  const url = URL.parse(text.includes("://") ? text : `http://${text}`);
  if (url && /^(https?|socks5h?):$/.test(url.protocol)) return url;
  // The value may hold a password.
  throw new Error(`${origin} is not an http, https or socks5 URL.`);
}

/** A cluster's `proxy-url` holds for every address, whatever the environment says. */
export function proxyFor(server: URL, proxyUrl: string | undefined): URL | undefined {
  if (proxyUrl) return parseProxy(proxyUrl, "The kubeconfig's proxy-url");
  const name = server.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  return variable(name) && !isExempt(server) ? parseProxy(variable(name), name) : undefined;
}
