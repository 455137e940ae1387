// Which cluster and user kubectl would choose, by its rules for finding and merging kubeconfig files.
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { hostAndPort } from "../../base/addresses.ts";
import { attempt } from "../../base/attempt.ts";
import { errorText } from "../../base/findings.ts";
import { type ClusterEntry, type Kubeconfig, readKubeconfig, type UserEntry } from "./kubeconfig-file.ts";

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

export interface Target {
  /** A pod has none. */
  contextName?: string;
  namespace?: string;
  /** It may hold a password. */
  server: URL;
  cluster: ClusterEntry;
  user: UserEntry;
}

function filesToMerge(): string[] {
  const { KUBECONFIG } = process.env;
  // A container's user may have no home.
  const listed = KUBECONFIG ? KUBECONFIG.split(delimiter) : (attempt(() => [join(homedir(), ".kube/config")]) ?? []);
  return listed.filter((file) => existsSync(file));
}

function podTarget(): Target | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port, POD_NAMESPACE } = process.env;
  const tokenFile = `${SERVICE_ACCOUNT}/token`;
  if (!host || !port || !existsSync(tokenFile)) return undefined;
  const authority = `${SERVICE_ACCOUNT}/ca.crt`;
  return {
    namespace: POD_NAMESPACE || attempt(() => readFileSync(`${SERVICE_ACCOUNT}/namespace`, "utf8").trim()),
    server: new URL(`https://${hostAndPort(host, Number(port))}`),
    cluster: existsSync(authority) ? { "certificate-authority": authority } : {},
    user: { tokenFile },
  };
}

function serverOf(cluster: ClusterEntry, user: UserEntry): URL | undefined {
  const { server = "" } = cluster;
  const wantsTls = Object.entries({ ...cluster, ...user }).some(
    ([key, value]) => value && /certificate|^insecure/.test(key),
  );
  const url = URL.parse(server.includes("://") ? server : `${wantsTls ? "https" : "http"}://${server}`);
  return url && /^https?:$/.test(url.protocol) ? url : undefined;
}

/** The first file that has a name gives its whole entry. */
function targetIn(files: readonly Kubeconfig[], wanted: string | undefined): Target | undefined {
  const contextName = wanted || files.find((file) => file["current-context"])?.["current-context"];
  if (!contextName) return undefined;
  const contexts = files.flatMap((file) => file.contexts);
  const context = contexts.find(({ name }) => name === contextName)?.context;
  if (!context) {
    const names = [...new Set(contexts.map(({ name }) => name))].join(", ");
    throw new Error(`it has no context ${contextName}${names && `, only: ${names}`}`);
  }
  const cluster = files.flatMap((file) => file.clusters).find(({ name }) => name === context.cluster)?.cluster;
  if (!cluster) throw new Error(`it has no cluster ${context.cluster ?? ""}, which context ${contextName} names`);
  const user = files.flatMap((file) => file.users).find(({ name }) => name === context.user)?.user ?? {};
  const server = serverOf(cluster, user);
  if (!server) throw new Error(`the server of cluster ${context.cluster} is not an http or https URL`);
  return { contextName, namespace: context.namespace, server, cluster, user };
}

/** A pod's service account counts only where no kubeconfig chooses a context. */
export function findTarget(file: string | undefined, context: string | undefined): Target {
  const paths = file ? [file] : filesToMerge();
  const pod = podTarget();
  try {
    const target = targetIn(paths.map(readKubeconfig), context);
    if (target) return { ...target, namespace: target.namespace || pod?.namespace };
  } catch (error) {
    throw new Error(`The kubeconfig cannot be read: ${errorText(error)}`);
  }
  if (pod) return pod;
  const remedy =
    paths.length > 0 ? `No context is current in ${paths.join(", ")}.` : "Run in a pod, or give --kubeconfig.";
  throw new Error(`No cluster is configured. ${remedy}`);
}
