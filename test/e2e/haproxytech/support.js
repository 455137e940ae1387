import { controllerMap, haproxyOrg, ingress, service } from "../../lab/suite.js";
import { useBackends } from "../backends/support.js";

export { appOf, appsOf, openSession, repeat } from "../backends/support.js";

/** The controller ConfigMap, with the class `haproxy` and these of its keys. */
export function settings(keys = {}, more = {}, nginxKeys = {}) {
  const prefixed = Object.entries(keys).map(([key, value]) => [`haproxy.${key}`, String(value)]);
  const classes = { hawser: "standard", "hawser-nginx": "ingress-nginx", haproxy: "haproxytech" };
  return controllerMap(
    { reload: { minInterval: "1ms" }, classes, ...more },
    { ...nginxKeys, ...Object.fromEntries(prefixed) },
  );
}

/** An Ingress of the class `haproxy`. */
export function route(name, values = {}, options = {}) {
  return ingress(name, { className: "haproxy", annotations: haproxyOrg(values), ...options });
}

export function annotated(name, values, pods) {
  return service(name, pods, { annotations: haproxyOrg(values) });
}

export function useHaproxytech({ objects = () => [], more, ...options } = {}) {
  const lab = useBackends({ ...options, objects: async (one) => [settings({}, more), ...(await objects(one))] });
  lab.seen = async (url, how) => (await lab.proxy.request(url, how)).echo;
  lab.statuses = (url, ...hows) => Promise.all(hows.map((how) => lab.proxy.status(url, how)));
  return lab;
}

export const basic = (user, password) => ({ headers: { authorization: `Basic ${btoa(`${user}:${password}`)}` } });

/** From `openssl passwd -1 -salt abc secret`, with the line break that a shell leaves. */
export const HASH = "$1$abc$iCQ2D3nhptRYi27fDYv2s1\n";
