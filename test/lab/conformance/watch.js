import { once } from "node:events";
import { get } from "node:https";
import { createInterface } from "node:readline";

/** Calls `onChange(object, isGone)` for each object at `path`, now and whenever it changes, until `signal` aborts. */
export async function watch(kubernetes, path, signal, onChange) {
  const { address, port, token } = kubernetes;
  const options = { host: address, port, headers: { authorization: `Bearer ${token}` }, rejectUnauthorized: false };
  try {
    const { items, metadata } = await kubernetes.api("GET", path);
    for (const object of items) onChange(object, false);
    let version = metadata.resourceVersion;
    // The API server may end a watch at any time.
    for (;;) {
      const query = `watch=true&allowWatchBookmarks=true&resourceVersion=${version}`;
      const request = get({ ...options, path: `${path}?${query}`, signal }).on("error", () => {});
      const [input] = await once(request, "response");
      for await (const line of createInterface({ input })) {
        const { type, object } = JSON.parse(line);
        if (!object || type === "ERROR") throw new Error(`The watch of ${path} failed: ${line}`);
        version = object.metadata.resourceVersion;
        if (type !== "BOOKMARK") onChange(object, type === "DELETED");
      }
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  }
}
