import { wildcardOver } from "../../../base/addresses.ts";
import type { Fragment } from "../../builders/builder.ts";
import { type Item, isKind } from "../../items.ts";

/*
 * HAProxy takes an ECDSA certificate for `*.example.com` before an RSA one for `shop.example.com`, and with it the
 * wildcard's ciphers and client authority. So the wildcard's line must name the hosts that it leaves alone.
 */

/** A line must fit in one Runtime API command. */
const LONGEST_EXCEPTIONS = 12_000;

/** A fragment's lines of the certificate list that could hide others or be hidden, by their wildcard. */
export function rivalLines({ items }: Fragment): [wildcard: string, Item<"sni">][] {
  return items.flatMap((item) => (isKind(item, "sni") && item.keyType ? [[wildcardOver(item.host), item]] : []));
}

/** The wildcard's line with its exceptions, if it needs any. */
export function exceptHiddenHosts(lines: readonly Item<"sni">[], wildcard: string): Fragment | undefined {
  const line = lines.find(({ host }) => host === wildcard);
  if (line?.keyType !== "ec") return undefined;
  let length = 0;
  const hidden = lines
    .filter(({ keyType }) => keyType !== "ec")
    .sort((a, b) => b.options.length - a.options.length)
    .map(({ host }) => host);
  // The rare spellings with a final dot get the room that is left.
  const except = [...hidden, ...hidden.map((host) => `${host}.`)].filter((host) => {
    length += host.length + 2;
    return length <= LONGEST_EXCEPTIONS;
  });
  return except.length > 0 ? { items: [{ ...line, except }], backends: [] } : undefined;
}
