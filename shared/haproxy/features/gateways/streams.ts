import { digest } from "../../../base/digest.ts";
import type { Backend, Stream } from "../../../routing/model.ts";
import type { Builder } from "../../builders/builder.ts";
import { groupOf } from "../routing/groups.ts";
import { storeList } from "../source-ranges.ts";
import { addHost } from "./scope.ts";

/** A host's group to `route|allowlist`. */
export const STREAM_MAP = "gateway-streams.map";

export function streamBackend({ endsTls }: Pick<Stream, "endsTls">, { name }: Backend): string {
  return endsTls ? `${name}:opened` : name;
}

/** Only a connection that was opened here can be encrypted anew. */
function request(builder: Builder, backend: Backend, endsTls: boolean): string {
  const { balance, viaClusterIp, sendsProxyProtocol, protocol, backendTls } = backend.policy;
  const policy = { balance, viaClusterIp, sendsProxyProtocol, ...(endsTls && { protocol, backendTls }) };
  const name = streamBackend({ endsTls }, backend);
  return builder.requestBackend({ ...backend, name, policy, routeOwner: builder.object, mode: "tcp" });
}

/** The route of a name on a port that relays connections. gateways.lua follows it. */
export function renderStream(builder: Builder, { scope, name, rules, endsTls }: Stream): void {
  const [group, { object }] = [groupOf({ name, scope }), builder];
  const key = `${object.namespace}_${object.name}_${digest([object.kind, group]).slice(0, 16)}`;
  const choices = rules.map(({ conditions, backends, policy }) => {
    const sides = backends.map((backend) => ({ backend: request(builder, backend, endsTls), weight: backend.weight }));
    return { chance: conditions?.chance, sides: policy.closed ? [] : sides };
  });
  builder.luaValue(`${key}|rules`, choices);
  const { allowedSources, deniedSources } = rules[0]?.policy ?? {};
  storeList(builder, `${key}|relay-allow`, allowedSources);
  storeList(builder, `${key}|relay-deny`, deniedSources);
  builder.entry(STREAM_MAP, group, `${key}|${allowedSources ? "allowlist" : "open"}`);
  addHost(builder, scope, name, group);
}
