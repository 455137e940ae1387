import type { FindingCode } from "../../base/finding-codes.ts";
import type { FindingDetails } from "../../base/findings.ts";
import { keyOf, type Service, type ServicePort } from "../../base/objects.ts";
import type { Code } from "../../base/printer.ts";
import { servicePortOf } from "../../routing/backends/endpoints.ts";
import type { Policy } from "../../routing/policy.ts";
import type { Pods, Server } from "../items.ts";
import { serverAt } from "../servers.ts";
import { type BackendRequest, Builder, type RenderInputs } from "./builder.ts";

export class BackendBuilder extends Builder {
  readonly policy: Policy;
  readonly serviceKey: string;
  readonly service: Service | undefined;
  readonly servicePort: ServicePort | undefined;
  /**
   * Lines for the shared `defaults`, by slot: a name under which a later feature replaces an earlier one's lines.
   * They are printed in the order of the slots. A new combination takes a reload.
   */
  readonly shared = new Map<string, Code>();
  /** Lines for the backend's own section. Any directive here makes each change to them a reload. */
  readonly body: Code[] = [];
  /** Words for every server. */
  readonly serverOptions: string[] = [];
  /** Words that follow those, and may hold the placeholders of servers.ts. */
  readonly podOptions: string[] = [];
  readonly podTerms: Pick<Pods, "pool" | "isReadyOnly" | "needsServer"> = {};
  /** False once the servers are anything but the Service's endpoints with the words above. */
  followsPods = true;
  #servers: Server[];
  /** The backend answers 503. */
  isClosed = false;

  constructor(
    inputs: RenderInputs,
    readonly request: BackendRequest,
  ) {
    super(inputs, request.owner);
    this.policy = request.policy;
    this.serviceKey = keyOf(request.target);
    this.service = this.cluster.objects.Service.get(this.serviceKey);
    this.servicePort = this.service && servicePortOf(this.service, request.target.port);
    this.#servers = this.cluster.endpoints(request.target).map((endpoint) => serverAt(endpoint));
  }

  get servers(): readonly Server[] {
    return this.#servers;
  }

  set servers(servers: Server[]) {
    this.#servers = servers;
    this.followsPods = false;
  }

  keepOnlyReady(): void {
    this.#servers = this.#servers.filter(({ ready }) => ready);
    this.podTerms.isReadyOnly = true;
  }

  /** For a fault that makes the backend answer 503. */
  close(code: FindingCode, details: FindingDetails): void {
    this.isClosed = true;
    this.report("error", code, details);
  }
}

export function shareLines(backend: BackendBuilder, lines: Record<string, Code>): void {
  for (const [slot, code] of Object.entries(lines)) backend.shared.set(slot, code);
}
