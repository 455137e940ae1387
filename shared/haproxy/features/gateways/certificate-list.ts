import { wildcardOver } from "../../../base/addresses.ts";
import { append } from "../../../base/multimap.ts";
import { keyOf } from "../../../base/objects.ts";
import { namesOver } from "../../../routing/listener-names.ts";
import type { GatewayPort } from "../../../routing/model.ts";
import { keyPairOf } from "../../../routing/secrets/certificates.ts";
import type { Builder } from "../../builders/builder.ts";
import { secretPath, secretRef } from "../certificates/render.ts";

type Listener = GatewayPort["listeners"][number];

/** HAProxy refuses a line of more than 2,048 words or 64 KiB, and with it every listener's on the port. */
const MOST_FILTERS = 2000;
const LONGEST_LINE = 65_000;

function lineOf(path: string, filters: readonly string[]): string {
  const line = [path, ...filters.slice(0, MOST_FILTERS)].join(" ");
  return line.length > LONGEST_LINE ? line.slice(0, line.lastIndexOf(" ", LONGEST_LINE)) : line;
}

/** One line for each certificate. A wildcard there stands for one label, so the certificate's own names are added. */
function linesFor(
  builder: Builder,
  { hostname, certificates }: Listener,
  hostnames: ReadonlySet<string>,
  below: ReadonlyMap<string, string[]>,
): string[] {
  const isOwn = (name: string): boolean => namesOver(name).find((one) => hostnames.has(one)) === hostname;
  return certificates.flatMap((secret, position) => {
    const [pair, path] = [keyPairOf(builder.cluster.objects.Secret.get(keyOf(secret))), secretPath(secret)];
    if ("fault" in pair || !builder.file({ path, type: "certificate", content: pair.pem }, secretRef(secret)))
      return [];
    const names = pair.names.filter((name) => /^(\*\.)?[\w.-]+$/.test(name) && isOwn(name));
    const isDefault = position === 0 || names.length === 0;
    const own = [...new Set([...(isDefault ? [hostname] : []), ...names])];
    // An ECDSA wildcard would otherwise come before another listener's RSA certificate for the very name.
    const hidden = own.flatMap((name) => below.get(name) ?? []).filter((name) => !own.includes(name));
    return lineOf(path, [...own, ...hidden.map((name) => `!${name}`)]);
  });
}

/** Writes the list for some of a port's listeners, and gives its path. A new certificate takes no reload, and a new list does. */
export function certificateList(builder: Builder, port: GatewayPort, mode: Listener["mode"]): string | undefined {
  const hostnames = new Set(port.listeners.map(({ hostname }) => hostname));
  const below = new Map<string, string[]>();
  for (const name of hostnames) if (name.includes(".")) append(below, wildcardOver(name), name);
  const lines = port.listeners
    .filter((listener) => listener.mode === mode && !listener.isClosed)
    .flatMap((listener) => linesFor(builder, listener, hostnames, below));
  if (lines.length === 0) return undefined;
  const path = `certificates/gateway-${port.podPort}-${mode}.list`;
  return builder.file({ path, type: "plain", content: `${lines.join("\n")}\n` }) ? path : undefined;
}
