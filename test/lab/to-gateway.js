// Runs `migrate --to gateway`, and takes apart what it prints.
import { loadAll } from "js-yaml";
import { hawser } from "./processes.js";

export const asInput = (objects) => JSON.stringify({ apiVersion: "v1", kind: "List", items: objects.flat() });

export const originOf = ({ metadata }) => metadata.annotations["hawser.dev/from-ingress"].split("/")[1];

/** Without objects it reads the cluster. `remarks` are `{name, verdict, code}`, by the name of each Ingress. */
export function toGateway(objects, ...flags) {
  const args = ["migrate", "--to", "gateway", ...flags, ...(objects ? ["-"] : [])];
  const { status, stdout, stderr } = hawser(args, { input: objects && asInput(objects), maxBuffer: 2 ** 28 });
  const remarks = [...stderr.matchAll(/^Ingress \S+\/(\S+): (\w+): .*\[(\w+)\]$/gm)].map(([, name, verdict, code]) => {
    return { name, verdict, code };
  });
  return { status, stdout, stderr, remarks, manifests: loadAll(stdout).filter(Boolean) };
}
