import { byText } from "../base/digest.ts";
import { describeObject, type Finding, finding } from "../base/findings.ts";
import type { Graph, Table } from "../base/incremental/graph.ts";
import { type AnyObject, keyOf, type ObjectRef } from "../base/objects.ts";
import type { ClusterReader } from "./cluster-reader.ts";
import type { Routing, Source, TcpListener } from "./model.ts";

/** The ports that one object asks for. */
export interface PortClaims extends Pick<Routing, "findings" | "publishes"> {
  owner: ObjectRef;
  /** Empty for the admin's own, which so count as the oldest. */
  created: string;
  /** A claim without a listener keeps its port closed, and from others. */
  claims: { port: number; field: Finding["field"]; listener?: TcpListener }[];
}

type Claimant = Pick<PortClaims, "owner" | "created">;

function isOlder(a: Claimant, b: Claimant): boolean {
  return (byText(a.created, b.created) || byText(keyOf(a.owner), keyOf(b.owner))) < 0;
}

/** Gives each TCP port to the oldest object that asks for it, from whichever source. */
export class Ports {
  /** Has its one key while a listener sends to Nodes. */
  readonly nodeUsers: Table<true[]>;
  readonly #claimants: Table<Claimant[]>;

  constructor(graph: Graph, tables: Table<PortClaims>[]) {
    this.#claimants = graph.group(tables, ({ owner, created, claims }) =>
      claims.map(({ port }) => [String(port), { owner, created }]),
    );
    this.nodeUsers = graph.group(tables, ({ claims }) =>
      claims.some(({ listener }) => listener?.backend.policy.viaNodes) ? [["", true]] : [],
    );
  }

  isClaimed(port: number): boolean {
    return this.#claimants.get(String(port)) !== undefined;
  }

  /** The listeners that the object gets. */
  grant(own: PortClaims): Routing {
    const { owner, publishes } = own;
    const [listeners, findings] = [[] as TcpListener[], [...own.findings]];
    for (const { port, field, listener } of own.claims) {
      const rivals = (this.#claimants.get(String(port)) ?? []).filter(
        (other) => describeObject(other.owner) !== describeObject(owner),
      );
      const holder = rivals.reduce((oldest, other) => (isOlder(other, oldest) ? other : oldest), own);
      // Admission stops a tenant from taking a port, but the admin may.
      for (const rival of own.created === "" ? rivals : []) {
        const details = { field, cause: `takes port ${port} from ${describeObject(rival.owner)}` };
        findings.push(finding("warning", "PortConflict", owner, { ...details, remedy: "Move one of them." }));
      }
      if (holder !== own) {
        const details = { field, cause: `port ${port} belongs to ${describeObject(holder.owner)}` };
        findings.push(finding("error", "PortConflict", owner, { ...details, remedy: "Choose another port." }));
      } else if (listener) listeners.push(listener);
    }
    return { owner, listeners, findings, publishes: publishes && listeners.length > 0 };
  }
}

/** A source whose objects ask only for ports. `claimsOf` gives nothing for an object that is not the source's. */
export function portSource(
  cluster: ClusterReader,
  portClaims: Table<PortClaims>,
  claimsOf: (object: AnyObject) => PortClaims | undefined,
): Source {
  return {
    portClaims,
    compile: (use) => [cluster.graph.derive(portClaims, (claims) => use(cluster.ports.grant(claims)))],
    judge(object) {
      const claims = claimsOf(object);
      return claims ? cluster.ports.grant(claims).findings : [];
    },
  };
}
