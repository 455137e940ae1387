import { isUsualTopLevelDomain } from "../../api/cluster-names.ts";
import type { ClusterReader } from "../cluster-reader.ts";
import { follow, type Target } from "./targets.ts";

/**
 * Adds what the name means under each search domain, for when DNS has no address for it as it stands.
 * Each meaning is judged as if it had been written out, so a search reaches nothing that the full name would not.
 */
export function withSearch(cluster: ClusterReader, target: Target, domains: readonly string[]): Target {
  const { host, use, isOpenEnded, otherwise } = target;
  if (!isOpenEnded) return target;
  const { clusterDomain } = cluster.configuration.get().settings.dns;
  const labels = host.split(".");
  const looksPublic = labels.length > 1 && isUsualTopLevelDomain(labels.at(-1) ?? "");
  // The pod's own search domains of the cluster begin with hawser's namespace, which means nothing to a tenant.
  const outside = domains.filter((domain) => !`.${domain}`.endsWith(`.${clusterDomain}`));
  const mayBeService = !otherwise && !looksPublic && (labels.length === 2 || labels.length === 3);
  const suffixes = [...(mayBeService ? [`svc.${clusterDomain}`] : []), ...outside];
  const meanings = [otherwise ?? [], suffixes.map((suffix) => follow(cluster, `${host}.${suffix}.`, use))].flat();
  // An outage of DNS must not send the requests for a public name to another server.
  return [target, ...meanings.filter(({ refusal }) => !refusal)].reduceRight((next, one) => ({
    ...one,
    otherwise: next,
    needsDenial: one.needsDenial || looksPublic,
  }));
}
