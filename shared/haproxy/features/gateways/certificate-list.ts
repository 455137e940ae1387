import { wildcardOver } from "../../../base/addresses.ts";
import { keyOf } from "../../../base/objects.ts";
import { namesOver } from "../../../routing/listener-names.ts";
import type { GatewayPort } from "../../../routing/model.ts";
import { keyPairOf } from "../../../routing/secrets/certificates.ts";
import type { Builder } from "../../builders/builder.ts";
import { secretPath, secretRef } from "../certificates/render.ts";

type Listener = GatewayPort["listeners"][number];

/** HAProxy reads 2,048 words of a line. */
const MOST_FILTERS = 2000;

/** One line for each certificate. A wildcard there stands for one label, so the certificate's own names are added. */
function linesFor(builder: Builder, { hostname, certificates }: Listener, hostnames: ReadonlySet<string>): string[] {
  const isOwn = (name: string): boolean => namesOver(name).find((one) => hostnames.has(one)) === hostname;
  return certificates.flatMap((secret, position) => {
    const [pair, path] = [keyPairOf(builder.cluster.objects.Secret.get(keyOf(secret))), secretPath(secret)];
    if ("fault" in pair || !builder.file({ path, type: "certificate", content: pair.pem }, secretRef(secret)))
      return [];
    const names = pair.names.filter((name) => /^(\*\.)?[\w.-]+$/.test(name) && isOwn(name));
    const isDefault = position === 0 || names.length === 0;
    const own = [...new Set([...(isDefault ? [hostname] : []), ...names])];
    // An ECDSA wildcard would otherwise come before another listener's RSA certificate for the very name.
    const hidden = [...hostnames].filter(
      (name) => !own.includes(name) && name.includes(".") && own.includes(wildcardOver(name)),
    );
    const filters = hidden.map((name) => `!${name}`);
    return [path, ...[...own, ...filters].slice(0, MOST_FILTERS)].join(" ");
  });
}

/** Writes the list for some of a port's listeners, and gives its path. A new certificate takes no reload, and a new list does. */
export function certificateList(builder: Builder, port: GatewayPort, mode: Listener["mode"]): string | undefined {
  const hostnames = new Set(port.listeners.map(({ hostname }) => hostname));
  const lines = port.listeners
    .filter((listener) => listener.mode === mode && !listener.isClosed)
    .flatMap((listener) => linesFor(builder, listener, hostnames));
  if (lines.length === 0) return undefined;
  const path = `certificates/gateway-${port.podPort}-${mode}.list`;
  return builder.file({ path, type: "plain", content: `${lines.join("\n")}\n` }) ? path : undefined;
}
