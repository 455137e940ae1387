// What a custom resource sets, and what can take its place. Only names are told, since a value may be a secret.
import { isGroup } from "../../../shared/settings/read.ts";
import { someOf } from "../../report/sheet.ts";
import type { CustomResource, UnservedKind } from "./resource.ts";

const ALTERNATIVES: Record<UnservedKind, string> = {
  Backend:
    "Use annotations such as haproxy.org/load-balance, check-http and timeout-server, and a custom annotation for the rest.",
  Defaults: "Use ConfigMap keys such as timeout-client and log-format, and templateSnippets for the rest.",
  Frontend: "Use the ConfigMap key frontend-config-snippet, or templateSnippets.",
  Global: "Use ConfigMap keys such as maxconn, nbthread and syslog-server, and global-config-snippet for the rest.",
  TCP: "Put a plain port into the chart's tcpServices. For TLS or a list of addresses, use a Gateway with a TLSRoute or TCPRoute.",
};

/** `v1` and older have the section under `config`, and its lists beside it. */
function fieldsOf(spec: unknown): string[] {
  const { config, ...rest } = isGroup(spec) ? spec : {};
  return Object.keys({ ...(isGroup(config) && config), ...rest }).filter((name) => name !== "name");
}

/** The binds are a list in `v1`, and have names in `v3`. */
function relaysOf({ spec, namespace }: CustomResource): string[] {
  return (Array.isArray(spec) ? spec : []).flatMap((item: unknown) => {
    const { frontend, service } = Object(item);
    const ports = new Set(Object.values(Object(frontend?.binds)).flatMap((bind) => Object(bind).port ?? []));
    return [...ports].map((port) => `${port} to ${namespace}/${service?.name}:${service?.port}`);
  });
}

export function alternativeTo(resource: CustomResource): string {
  const [verb, parts] = resource.kind === "TCP" ? ["relays", relaysOf(resource)] : ["sets", fieldsOf(resource.spec)];
  const told = parts.length > 12 ? someOf(parts) : parts.join(", ");
  return `${told ? `It ${verb} ${told}. ` : ""}${ALTERNATIVES[resource.kind]}`;
}
