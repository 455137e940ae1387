import { digest } from "../../base/digest.ts";
import type { Finding } from "../../base/findings.ts";
import type { Table } from "../../base/incremental/graph.ts";
import type { Fragment } from "../../haproxy/builders/builder.ts";
import type { Item } from "../../haproxy/items.ts";
import type { Cluster } from "../cluster.ts";
import { customFindings } from "./rules.ts";

export function fragmentOf(findings: Finding[]): Fragment | undefined {
  if (findings.length === 0) return undefined;
  return { items: findings.map((finding): Item => ({ kind: "finding", finding })), backends: [] };
}

/** What admission would say about each object's custom annotations, whether or not a backend uses them. */
export function customReports(cluster: Cluster): Table<Fragment>[] {
  const { graph, objects, options } = cluster;
  return [
    graph.derive(objects.Service, (service) => fragmentOf(customFindings(cluster, service))),
    graph.derive(cluster.ingresses, (ingress) => fragmentOf(customFindings(cluster, ingress))),
    graph.single((): Fragment => {
      const map = objects.ConfigMap.get(options.configMap ?? "");
      const items = (map && fragmentOf(customFindings(cluster, map)))?.items ?? [];
      const { prefix, spec } = cluster.customRules.get();
      if (prefix === undefined) return { items, backends: [] };
      const message = `ValidationRules ${options.customValidationRules} accepted and set [${prefix}]`;
      return { items: [...items, { kind: "logLine", name: digest(spec), level: "info", message }], backends: [] };
    }),
  ];
}
