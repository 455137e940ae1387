import { findItem, type ItemSet } from "../../shared/haproxy/items.ts";
import { DEFAULT_CERTIFICATE, type Runtime } from "../../shared/haproxy/runtime.ts";
import { describeCertificate } from "../expiries.ts";
import { controllerLabels, NGINX_PREFIX } from "./namings.ts";
import { printHead, printLabels } from "./tally.ts";

const [HASH, EXPIRY] = [`${NGINX_PREFIX}config_hash`, `${NGINX_PREFIX}ssl_expire_time_seconds`];

/** What ingress-nginx's dashboards query beside the requests. */
export async function* printNginxGauges(running: ItemSet, pod: Runtime["pod"]): AsyncGenerator<string> {
  const controller = controllerLabels(pod);
  yield printHead(HASH, "gauge", "Always 1. Dashboards find the controller's pods by it.");
  yield `${HASH}{${printLabels(controller)}} 1\n`;
  yield printHead(EXPIRY, "gauge", "When a host's certificate expires.");
  const hosts = new Map([["_", DEFAULT_CERTIFICATE]]);
  for (const item of running.values()) if (item.kind === "sni") hosts.set(item.host, item.certificate);
  for (const [host, path] of hosts) {
    const file = findItem(running, "file", path);
    if (!file) continue;
    const { namespace, name, serial, expiry } = await describeCertificate(file);
    const labels = { class: controller.controller_class, host, identifier: `-${serial}`, namespace, secret_name: name };
    yield `${EXPIRY}{${printLabels(labels)}} ${expiry}\n`;
  }
}
