import { GATEWAY_GROUP, type GatewayObjects } from "../../base/gateway-objects.ts";
import type { KubeClient } from "./client.ts";
import { type Definition, isEstablished } from "./definitions.ts";
import { groupPath } from "./resources.ts";

export type GatewayKind = keyof GatewayObjects;

/** The versions that have the shape of `v1`, the best first. */
const VERSIONS = ["v1", "v1beta1", "v1alpha3", "v1alpha2"];

function bestOf(kind: GatewayKind, served: readonly string[]): string | undefined {
  // Its first version had other fields.
  const usable = VERSIONS.filter((one) => kind !== "BackendTLSPolicy" || one !== "v1alpha2");
  const version = usable.find((one) => served.includes(one));
  return version && `${GATEWAY_GROUP}/${version}`;
}

/** The apiVersion at which to read and write a kind. Undefined while its CRD serves none that hawser knows. */
export function versionDefinedBy(kind: GatewayKind, definition: Definition | undefined): string | undefined {
  if (!isEstablished(definition)) return undefined;
  return bestOf(kind, definition.spec?.versions?.flatMap(({ name, served }) => (served ? name : [])) ?? []);
}

/** The kinds that each version of an API group serves, the preferred version first. Discovery takes no rights. */
export async function discoverKinds(client: KubeClient, name: string): Promise<{ version: string; kinds: string[] }[]> {
  const group = await client.find<{ versions: { version: string }[] }>(`/apis/${name}`);
  return Promise.all(
    (group?.versions ?? []).map(async ({ version }) => {
      const found = await client.find<{ resources: { kind: string }[] }>(groupPath(`${name}/${version}`));
      return { version, kinds: found?.resources.map(({ kind }) => kind) ?? [] };
    }),
  );
}

/** As `versionDefinedBy`, from discovery, which cannot be watched. */
export async function discoverVersions(client: KubeClient): Promise<(kind: GatewayKind) => string | undefined> {
  const lists = await discoverKinds(client, GATEWAY_GROUP);
  return (kind) =>
    bestOf(
      kind,
      lists.flatMap(({ version, kinds }) => (kinds.includes(kind) ? version : [])),
    );
}
