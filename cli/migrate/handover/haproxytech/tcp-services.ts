// The ConfigMap of `--configmap-tcp-services`, whose entries may end in `:ssl`.
import { refOf } from "../../../../shared/base/objects.ts";
import { entryOf } from "../../entries.ts";
import type { Note } from "../../report.ts";
import { type Reader, takeTcpServices, unseen } from "../flags.ts";
import { cannotMove, dropped } from "../handover.ts";

const ENTRY = /^([a-z0-9-]+\/[a-z0-9-]+):(\d+)(?::([^:]*).*)?$/;

/** The entry as hawser writes it, if it can move. */
function read(port: string, value: string): { entry?: string; notes: Note[] } {
  if (port === "log-format-tcp") return { notes: [dropped("hawser's TCP services have a log format of their own.")] };
  const [, service, number, option] = ENTRY.exec(value) ?? [];
  if (!service || !/^[1-9]\d*$/.test(port)) {
    const message = "relays nothing today, as it is not a port with namespace/service:number. It is left out.";
    return { notes: [{ verdict: "dropped", code: "Dormant", message }] };
  }
  if (option === "ssl") {
    const remedy = "Use a Gateway's TLS listener in Terminate mode with a TLSRoute, or end TLS in the pods.";
    return { notes: [cannotMove(`A TCP service of hawser's cannot end TLS, so it is left out. ${remedy}`)] };
  }
  const ignored = option ? [dropped(`:${option} does nothing today, and is left out.`)] : [];
  return { entry: `${service}:${number}`, notes: ignored };
}

export const tcpServices: Reader = (key, handover) => {
  const map = handover.configMap(key);
  if (!map) return [unseen("its ports are unknown")];
  const entries: Record<string, string> = {};
  for (const [port, value] of Object.entries(map.data ?? {})) {
    const { entry, notes } = read(port, value.trim());
    if (entry) entries[port] = entry;
    handover.partOf(refOf(map)).annotations.push(entryOf(port, value, notes));
  }
  return takeTcpServices(key, entries, handover);
};
