import { type Finding, finding } from "../../base/findings.ts";
import { type ConfigMap, refOf } from "../../base/objects.ts";
import { InvalidValue, integer, NO_NOTES } from "../../base/parser.ts";

/** One entry of ingress-nginx's `tcp-services` ConfigMap. */
export interface TcpService {
  port: number;
  target: { namespace: string; name: string; port: number | string };
  acceptsProxyProtocol: boolean;
  sendsProxyProtocol: boolean;
}

const ENTRY = /^([a-z0-9-]{1,63})\/([a-z0-9-]{1,63}):([a-z0-9-]{1,63})(?::(PROXY)?(?::(PROXY)?)?)?$/i;
const portNumber = integer(1, 65_535);

function parseEntry(key: string, value: string, reserved: readonly number[]): TcpService {
  if (!/^[1-9]\d*$/.test(key) || Number(key) > 65_535) {
    throw new InvalidValue("the key is not a port", "Use a number from 1 to 65535.");
  }
  const port = Number(key);
  if (reserved.includes(port)) throw new InvalidValue(`hawser itself listens on port ${port}`, "Choose another port.");
  const [, namespace, name, servicePort, accepts, sends] = ENTRY.exec(value.trim()) ?? [];
  if (!namespace || !name || !servicePort) throw new InvalidValue("malformed");
  return {
    port,
    target: {
      namespace,
      name,
      port: /^\d+$/.test(servicePort) ? portNumber.parse(servicePort, NO_NOTES) : servicePort,
    },
    acceptsProxyProtocol: accepts !== undefined,
    sendsProxyProtocol: sends !== undefined,
  };
}

/** A bad entry costs only its own port. */
export function readTcpServices(
  map: ConfigMap,
  reserved: readonly number[],
): { services: TcpService[]; findings: Finding[] } {
  const services: TcpService[] = [];
  const findings: Finding[] = [];
  for (const [key, value] of Object.entries(map.data ?? {})) {
    try {
      services.push(parseEntry(key, value, reserved));
    } catch (error) {
      if (!(error instanceof InvalidValue)) throw error;
      const remedy =
        error.remedy ?? "Write namespace/service:port, and then :PROXY, :PROXY:PROXY or ::PROXY if needed.";
      const details = { field: ["data", key], value, cause: error.message, remedy };
      findings.push(finding("error", "InvalidTcpService", refOf(map), details));
    }
  }
  return { services, findings };
}
