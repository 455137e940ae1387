import { STAND_IN_BACKEND } from "../../annotations/custom/expand.ts";
import type { Carrier } from "../../annotations/custom/scope.ts";
import type { Code } from "../../base/printer.ts";
import { Builder } from "../../haproxy/builders/builder.ts";
import type { Cluster } from "../cluster.ts";
import { type Entry, entriesFor } from "./block.ts";
import { carrierOf } from "./rules.ts";

/** These sort after every other slot, so that the lines have the last word, as they would in the backend's section. */
export function slotsOf(lines: readonly Code[]): Record<string, Code> {
  return Object.fromEntries(lines.map((line, position) => [`~custom ${String(position).padStart(4, "0")}`, line]));
}

/** Directives that mean the same in `defaults` as in a backend, also for a backend that is added at runtime. */
const INHERITED = new RegExp(
  "^(timeout (connect|server|server-fin|tunnel|queue|check|tarpit|http-request|http-keep-alive)|retries|retry-on|" +
    "balance|hash-type|http-reuse|fullconn|maxconn|http-request|http-response|http-after-response|acl|" +
    "(no )?option (forwardfor|originalto|redispatch|abortonclose|prefer-last-server|http-server-close|" +
    "http-keep-alive|httpclose|http-pretend-keepalive|http-buffer-request|http-no-delay|srvtcpka))( |$)",
);

export function controllerCarrier({ cluster }: Builder): Carrier[] {
  const map = cluster.objects.ConfigMap.get(cluster.options.configMap ?? "");
  return map?.metadata.annotations ? [carrierOf(map)] : [];
}

export function directiveLines(entries: readonly Entry[]): Code[] {
  return entries.flatMap(({ lines }) => lines).filter(({ code }) => !code.startsWith("#"));
}

/** The directives that the ConfigMap gives every backend of a namespace, if `defaults` can hold them all. */
export function sharedLines(cluster: Cluster, owner: Builder, namespace?: string): Code[] {
  const trial = new Builder(owner.inputs, owner.object);
  const target = { section: "backend" as const, names: [""], namespace, label: "", variables: STAND_IN_BACKEND };
  const lines = directiveLines(entriesFor(cluster, trial, controllerCarrier(owner), target));
  const isInherited = ({ code }: Code): boolean =>
    INHERITED.test(code) && !/\b(set-retries|\S*bandwidth-limit)\b/.test(code);
  return lines.every(isInherited) ? lines : [];
}

/** The slots for each result of `sharedLines` that a new backend may come to. */
export function sharedSlots(cluster: Cluster, builder: Builder): Record<string, Code>[] {
  if (controllerCarrier(builder).length === 0) return [];
  const namespaces = [...cluster.customRules.get().rules.values()].flatMap(({ scope }) => scope.namespaces);
  const sets = [undefined, ...new Set(namespaces)].map((namespace) => sharedLines(cluster, builder, namespace));
  return sets.filter(({ length }) => length > 0).map(slotsOf);
}

export function directivesKey(lines: readonly Code[]): string {
  return lines.map(({ code }) => code).join("\n");
}
