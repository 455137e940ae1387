import type { ObjectRef } from "../../base/objects.ts";
import type { Host } from "../../sources/ingress/hosts.ts";
import { Builder, type Fragment, type RenderInputs } from "./builder.ts";

export class HostBuilder extends Builder {
  /** Whether any of its Ingresses lists the host under `spec.tls`. */
  hasTls = false;
  /** The path of the host's own certificate. */
  certificate: string | undefined;
  /** Words for the host's line in the certificate list, such as `ca-file` and its path. */
  readonly tlsOptions: string[] = [];
  /** Every route of the host answers 503. */
  isClosed: boolean;

  constructor(
    inputs: RenderInputs,
    object: ObjectRef,
    readonly host: Host,
    fragment?: Fragment,
  ) {
    super(inputs, object, fragment);
    this.isClosed = host.policy.closed === true;
  }
}
