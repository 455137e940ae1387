// Server-side applies over kept-alive connections, so that the client adds little to what is timed.
import { Agent } from "node:https";
import { send } from "../../lab/http.js";

const PLURALS = { Ingress: "ingresses", IngressClass: "ingressclasses", GatewayClass: "gatewayclasses" };

function pathOf({ apiVersion, kind, metadata: { namespace, name } }) {
  const group = `/${apiVersion.includes("/") ? "apis" : "api"}/${apiVersion}`;
  return `${group}${namespace ? `/namespaces/${namespace}` : ""}/${PLURALS[kind] ?? `${kind.toLowerCase()}s`}/${name}`;
}

/** Runs `work` on every item, this many at a time. */
export async function inParallel(items, width, work) {
  const queue = items[Symbol.iterator]();
  const worker = async () => {
    for (const item of queue) await work(item);
  };
  await Promise.all(Array.from({ length: width }, worker));
}

export function connectTo({ address, port, token }) {
  const agent = new Agent({ keepAlive: true });
  const call = async (method, path, type, object) => {
    const headers = { authorization: `Bearer ${token}`, "content-type": type };
    const body = JSON.stringify(object);
    const { status, text } = await send(address, `https://localhost${path}`, { port, agent, method, headers, body });
    if (status >= 300) throw new Error(`${method} ${path}: ${text}`);
  };
  const apply = (object, query = "") =>
    call("PATCH", `${pathOf(object)}?fieldManager=bench&force=true${query}`, "application/apply-patch+yaml", object);
  const create = (object) => call("POST", pathOf(object).replace(/\/[^/]+$/, ""), "application/json", object);
  return {
    apply,
    dryRun: (object) => apply(object, "&dryRun=All"),
    createAll: (objects) => inParallel(objects, 16, create),
    putStatus: (object, status) => call("PUT", `${pathOf(object)}/status`, "application/json", { ...object, status }),
    remove: (object) => call("DELETE", pathOf(object), "application/json"),
    close: () => agent.destroy(),
  };
}
