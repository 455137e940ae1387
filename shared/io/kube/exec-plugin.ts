// Kubernetes' protocol for programs that give credentials, such as `aws eks get-token` and `kubelogin`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { isatty } from "node:tty";
import { z } from "zod";
import { errorText } from "../../base/findings.ts";
import { documentsIn } from "../../base/yaml/documents.ts";
import type { ClusterEntry, UserEntry } from "./kubeconfig-file.ts";

type Plugin = NonNullable<UserEntry["exec"]>;

const GROUP = "client.authentication.k8s.io";
const [V1, V1_BETA] = [`${GROUP}/v1`, `${GROUP}/v1beta1`];

export interface PluginCredential {
  token?: string;
  cert?: string;
  key?: string;
  /** In milliseconds since 1970. */
  expiresAt: number;
}

/** A pipe on standard input is never the plugin's: it may carry manifests. */
function mayPrompt({ apiVersion, interactiveMode }: Plugin): boolean {
  const mode = interactiveMode || (apiVersion === V1_BETA ? "IfAvailable" : "");
  if (!["Never", "IfAvailable", "Always"].includes(mode))
    throw new Error("needs an interactiveMode of Never, IfAvailable or Always in the kubeconfig");
  if (mode === "Always" && !isatty(0)) throw new Error("must prompt, and standard input is not a terminal");
  return mode !== "Never" && isatty(0);
}

function clusterInfo(cluster: ClusterEntry, authority: Buffer | undefined): object {
  const { extensions, "certificate-authority": _file, ...told } = cluster;
  const given = Object.entries({ ...told, "certificate-authority-data": authority?.toString("base64") });
  const config = extensions?.find(({ name }) => name === `${GROUP}/exec`)?.extension ?? null;
  return { ...Object.fromEntries(given.filter(([, value]) => value)), config };
}

async function outputOf(plugin: Plugin, cluster: object): Promise<string> {
  const { apiVersion, command, args, env, installHint, provideClusterInfo } = plugin;
  if (apiVersion !== V1 && apiVersion !== V1_BETA) throw new Error(`needs the apiVersion ${V1} or ${V1_BETA}`);
  const interactive = mayPrompt(plugin);
  const info = { kind: "ExecCredential", apiVersion, spec: { ...(provideClusterInfo && { cluster }), interactive } };
  const own = Object.fromEntries(env.map(({ name, value }) => [name, value]));
  const child = spawn(command, args, {
    env: { ...process.env, ...own, KUBERNETES_EXEC_INFO: JSON.stringify(info) },
    stdio: [interactive ? "inherit" : "ignore", "pipe", "inherit"],
  });
  const [output, [status, signal]] = await Promise.all([text(child.stdout), once(child, "close")]).catch((error) => {
    const cause = error.code === "ENOENT" ? "is not installed" : `cannot be started: ${errorText(error)}`;
    throw new Error(installHint ? `${cause}.\n${installHint.trim()}` : cause);
  });
  if (status !== 0) throw new Error(signal ? `was ended by ${signal}` : `failed with exit status ${status}`);
  return output;
}

/** The output is never quoted, since it may hold a token. */
function credentialIn(output: string, apiVersion: string): PluginCredential {
  const field = z.string().nullish();
  const status = z.object({
    token: field,
    clientCertificateData: field,
    clientKeyData: field,
    expirationTimestamp: field,
  });
  const [document] = documentsIn(output);
  const written = document && "value" in document ? document.value : undefined;
  const answer = z.object({ apiVersion: z.literal(apiVersion), status }).safeParse(written).data;
  if (!answer) throw new Error(`printed no ExecCredential of ${apiVersion}`);
  const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp } = answer.status;
  if (!cert !== !key || !(token || cert)) throw new Error("gave neither a token nor a certificate with its key");
  const expiresAt = expirationTimestamp ? Date.parse(expirationTimestamp) : Number.POSITIVE_INFINITY;
  return { ...(token && { token }), ...(cert && key && { cert, key }), expiresAt };
}

/** What the plugin writes to standard error, such as a prompt, goes to the user. */
export async function runPlugin(plugin: Plugin, cluster: ClusterEntry, authority?: Buffer): Promise<PluginCredential> {
  try {
    return credentialIn(await outputOf(plugin, clusterInfo(cluster, authority)), plugin.apiVersion);
  } catch (error) {
    throw new Error(`the credential plugin ${plugin.command} ${errorText(error)}`);
  }
}
