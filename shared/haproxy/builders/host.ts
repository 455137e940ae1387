import type { VirtualHost } from "../../routing/model.ts";
import { Builder, type Fragment, type RenderInputs } from "./builder.ts";

export class HostBuilder extends Builder {
  /** Whether TLS was asked for, or a certificate covers the host. */
  hasTls = false;
  /** The path of the host's own certificate. */
  certificate: string | undefined;
  /** Words for the host's line in the certificate list, such as `ca-file` and its path. */
  readonly tlsOptions: string[] = [];
  /** Every route of the host answers 503. */
  isClosed: boolean;

  constructor(
    inputs: RenderInputs,
    readonly host: VirtualHost,
    fragment?: Fragment,
  ) {
    super(inputs, host.owner, fragment);
    this.isClosed = host.policy.closed === true;
  }
}
