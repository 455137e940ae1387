import { X509Certificate } from "node:crypto";
import { setImmediate as yieldTurn } from "node:timers/promises";
import { Gauge, type Registry } from "prom-client";
import type { Item } from "../shared/haproxy/items.ts";
import type { RunningProxy } from "./haproxy/proxy.ts";

interface HeldCertificate {
  /** Of its Secret. Both are empty for the default certificate. */
  namespace: string;
  name: string;
  /** Seconds since the epoch. */
  expiry: number;
  serial: bigint;
}

const known = new WeakMap<Item, HeldCertificate>();

/** Worked out when scraped, once for each certificate, so that no change of routes waits for it. */
export async function describeCertificate(file: Item<"file">): Promise<HeldCertificate> {
  let held = known.get(file);
  if (held) return held;
  const [, namespace = "", name = ""] = /([^/_]+)_([^_]+)_/.exec(file.path) ?? [];
  const { validTo, serialNumber } = new X509Certificate(await yieldTurn(file.content));
  held = { namespace, name, expiry: Date.parse(validTo) / 1000, serial: BigInt(`0x${serialNumber.replace("-", "")}`) };
  known.set(file, held);
  return held;
}

export function reportExpiries(proxy: RunningProxy, registry: Registry): void {
  new Gauge({
    name: "hawser_certificate_expiry_timestamp_seconds",
    help: "When a certificate that HAProxy holds expires.",
    labelNames: ["secret"],
    registers: [registry],
    async collect() {
      const all: HeldCertificate[] = [];
      for (const item of proxy.running.items.values()) {
        if (item.kind === "file" && item.type === "certificate") all.push(await describeCertificate(item));
      }
      this.reset();
      for (const { namespace, name, expiry } of all)
        this.set({ secret: name ? `${namespace}/${name}` : "default" }, expiry);
    },
  });
}
