import { type Code, cfg } from "../../../base/printer.ts";
import type { ConfigContext } from "../../feature.ts";

/** Among the certificates, since it is as secret as their keys. */
export const TICKET_KEY_FILE = "certificates/ticket-keys";

/** HAProxy wants the previous, the present and the next key. */
export function ticketKeyFile(key: string): string {
  return `${key}\n`.repeat(3);
}

/** For every port that ends TLS. A ticket outlives a change of certificate, and its key opens recorded traffic. */
export function sessionSettings({ global: { tlsSessions }, builder }: ConfigContext): Code | undefined {
  if (!tlsSessions) return undefined;
  const { cached, lifetime, issuesTickets, ticketKey } = tlsSessions;
  if (ticketKey) builder.plainFile(TICKET_KEY_FILE, ticketKeyFile(ticketKey));
  return cfg`
    tune.ssl.cachesize ${cached}
    tune.ssl.lifetime ${Math.max(Math.ceil(lifetime / 1000), 1)}
    ${!issuesTickets && cfg`ssl-default-bind-options no-tls-tickets`}`;
}
