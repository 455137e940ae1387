// What a kubeconfig's cluster and user mean for one request.
import { readFileSync } from "node:fs";
import type { OutgoingHttpHeaders } from "node:http";
import type { RequestOptions } from "node:https";
import { isIP } from "node:net";
import { checkServerIdentity, type SecureContextOptions } from "node:tls";
import { attempt } from "../../base/attempt.ts";
import type { Target } from "./kubeconfig.ts";
import type { ClusterEntry, UserEntry } from "./kubeconfig-file.ts";

export type Access = Omit<RequestOptions & SecureContextOptions, "headers" | "ca"> & {
  headers?: OutgoingHttpHeaders;
  ca?: Buffer;
};

function pem<Key extends string>(entry: { [K in Key | `${Key}-data`]?: string }, key: Key): Buffer | undefined {
  const [file, data] = [entry[key], entry[`${key}-data`]];
  if (file && data) throw new Error(`the kubeconfig has both ${key} and ${key}-data. Remove one.`);
  if (file) return readFileSync(file);
  return data ? Buffer.from(data, "base64") : undefined;
}

function trustIn(cluster: ClusterEntry): Access {
  const { "insecure-skip-tls-verify": isInsecure, "tls-server-name": name } = cluster;
  const ca = pem(cluster, "certificate-authority");
  if (ca && isInsecure) throw new Error("the kubeconfig has an authority and insecure-skip-tls-verify. Remove one.");
  // As in Go, an intermediate authority is enough.
  const trust = { ca, rejectUnauthorized: !isInsecure, allowPartialTrustChain: true };
  if (!name) return trust;
  if (!isIP(name)) return { ...trust, servername: name };
  // SNI cannot carry an address.
  return { ...trust, servername: "", checkServerIdentity: (_, peer) => checkServerIdentity(name, peer) };
}

function impersonation(user: UserEntry): OutgoingHttpHeaders {
  const extras = Object.entries(user["as-user-extra"] ?? {});
  const wanted: [string, string[]][] = [
    ["user", user.as ? [user.as] : []],
    ["uid", user["as-uid"] ? [user["as-uid"]] : []],
    ["group", user["as-groups"] ?? []],
    ...extras.map(([key, values]): [string, string[]] => [`extra-${encodeURIComponent(key)}`, values]),
  ];
  // Node writes headers as Latin-1, and the API server reads UTF-8.
  const asBytes = (value: string): string => Buffer.from(value).toString("latin1");
  return Object.fromEntries(wanted.map(([name, values]) => [`impersonate-${name}`, values.map(asBytes)]));
}

/** kubectl renews the token and saves it. A second renewer could spend a refresh token that works only once. */
function providedToken({ name, config }: NonNullable<UserEntry["auth-provider"]>): string {
  if (name !== "oidc") throw new Error(`kubectl no longer has the auth-provider ${name}. Use its exec plugin.`);
  const token = config?.["id-token"] ?? "";
  const expiry = attempt(() => JSON.parse(Buffer.from(token.split(".")[1] ?? "", "base64url").toString()).exp);
  if (expiry * 1000 > Date.now()) return token;
  throw new Error("the kubeconfig's id-token has expired. Run `kubectl version`, which renews it.");
}

function tokenOf({ token, tokenFile, "auth-provider": provider }: UserEntry): string | undefined {
  if (!tokenFile) return token || (provider && providedToken(provider));
  const read = (): string => readFileSync(tokenFile, "utf8").trim();
  return token ? attempt(read) || token : read();
}

const basic = (name: string, password = ""): string => `Basic ${Buffer.from(`${name}:${password}`).toString("base64")}`;

/** All but what a plugin gives. As kubectl does, it sends a user's credentials only over TLS. */
export function accessTo({ server, cluster, user }: Target): Access {
  const headers = impersonation(user);
  if (server.username)
    headers.authorization = basic(decodeURIComponent(server.username), decodeURIComponent(server.password));
  if (server.protocol === "http:") return { headers };
  const token = tokenOf(user);
  if (token) headers.authorization ??= `Bearer ${token}`;
  if (user.username) headers.authorization ??= basic(user.username, user.password);
  return { ...trustIn(cluster), cert: pem(user, "client-certificate"), key: pem(user, "client-key"), headers };
}
