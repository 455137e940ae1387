// Services of type LoadBalancer, their Nodes, and clients that speak plain TCP or TLS.
import { connect, createServer } from "node:net";
import { connect as connectTls } from "node:tls";
import { CLIENT } from "./addresses.js";
import { service } from "./objects.js";

export const AWS = "service.beta.kubernetes.io/aws-load-balancer-";
export const RANGES = "service.beta.kubernetes.io/load-balancer-source-ranges";
export const ARN = "arn:aws:acm:eu-west-1:111122223333:certificate/";

/**
 * A Service of hawser's class with one port, and its EndpointSlices. `aws` holds annotations without their prefix.
 * With any, it is internet-facing unless they name a scheme; `scheme: undefined` leaves it without one.
 */
export function loadBalancer(name, port, pods = [], { aws = {}, annotations, spec, namespace, created } = {}) {
  const isOwn = !spec || !("loadBalancerClass" in spec);
  const needsScheme = isOwn && Object.keys(aws).length > 0 && !("internal" in aws);
  const written = Object.entries({ ...(needsScheme && { scheme: "internet-facing" }), ...aws });
  const prefixed = Object.fromEntries(
    written.flatMap(([key, value]) => (value === undefined ? [] : [[AWS + key, value]])),
  );
  const objects = service(name, pods, {
    namespace,
    annotations: { ...prefixed, ...annotations },
    spec: { type: "LoadBalancer", loadBalancerClass: "hawser.dev/haproxy", ports: [{ name: "http", port }], ...spec },
  });
  if (created) objects[0].metadata.creationTimestamp = created;
  return objects;
}

export function node({ name, address }, labels = {}, ready = "True") {
  const status = { addresses: [{ type: "InternalIP", address }], conditions: [{ type: "Ready", status: ready }] };
  return { apiVersion: "v1", kind: "Node", metadata: { name, labels }, status };
}

/** Says its name to each client, and again for whatever it then gets. */
export function namer(name) {
  return createServer((socket) => {
    socket.on("error", () => {}).on("data", () => socket.write(name));
    socket.write(name);
  });
}

/** Resolves with the open socket once the other side has spoken, or with `said: ""` once the connection has failed. */
export function call(host, port, { from = CLIENT, tls, preface } = {}) {
  const options = { host, port, localAddress: host.includes(":") ? undefined : from };
  const socket = tls ? connectTls({ ...options, rejectUnauthorized: false, ...tls }) : connect(options);
  if (preface) socket.write(preface);
  return new Promise((resolve) => {
    socket.on("error", () => {}).on("close", () => resolve({ socket, said: "" }));
    socket.once("data", (bytes) => resolve({ socket, said: bytes.toString(), bytes }));
  });
}

/** Who answers on a port, or "" if nobody does. */
export async function answerOn(host, port, options) {
  const { socket, said } = await call(host, port, options);
  socket.destroy();
  return said;
}
