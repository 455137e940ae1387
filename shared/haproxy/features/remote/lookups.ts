import { nameserverAddress } from "../../../base/addresses.ts";
import { cfg, words } from "../../../base/printer.ts";
import type { TrafficFeature } from "../../feature.ts";
import { ownSocket } from "../../runtime.ts";

/** HAProxy's resolver gives one address at a time. That of 3.4 gives each in turn. */
const TURNS = [1, 2, 3, 4, 5, 6, 7, 8];

/** What lib/dns.lua needs. Scripts have no UDP, so for a name server without TCP it asks this frontend. */
export const lookups: TrafficFeature = {
  snippets: ({ runtime }) => ({
    "frontends-910-dns": cfg`
      frontend hawser-dns from hawser
      bind ${ownSocket(runtime, "dns")} mode 600
      no log
      ${TURNS.map(
        (turn) =>
          cfg`http-request do-resolve(txn.address_${turn},dns,ipv4) req.hdr(x-name) ${turn > 1 && cfg`if { var(txn.address_${turn - 1}) -m found }`}`,
      )}
      http-request return status 200 content-type text/plain lf-string "${words(...TURNS.map((turn) => cfg`%[var(txn.address_${turn})]`))} "`,
  }),
  global(builder) {
    const { nameservers, cacheTime } = builder.settings.dns;
    builder.luaValue("dns", {
      nameservers: nameservers.map(nameserverAddress),
      cacheTime,
      socket: ownSocket(builder.runtime, "dns"),
      folder: builder.runtime.stateDir,
    });
  },
};
