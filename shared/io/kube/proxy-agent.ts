import type { Agent } from "node:http";
import { HttpProxyAgent } from "http-proxy-agent";
import { HttpsProxyAgent } from "https-proxy-agent";
import { SocksProxyAgent } from "socks-proxy-agent";
import type { Access } from "./request-options.ts";

/** As in kubectl, a SOCKS proxy resolves the server's name, and an https proxy is trusted as the server is. */
export function proxyAgent(proxy: URL, server: string, access: Access, timeout: number): Agent {
  if (proxy.protocol.startsWith("socks"))
    return new SocksProxyAgent(proxy.href.replace(/^socks5:/, "socks5h:"), { keepAlive: true });
  const options = { keepAlive: true, timeout, ca: access.ca, rejectUnauthorized: access.rejectUnauthorized ?? true };
  return server.startsWith("http:") ? new HttpProxyAgent(proxy, options) : new HttpsProxyAgent(proxy, options);
}
