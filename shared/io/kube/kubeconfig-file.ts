import { readFileSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { z } from "zod";
import { withoutNulls } from "../../api/manifests.ts";
import { decodeText } from "../../base/decode.ts";
import { documentsIn } from "../../base/yaml/documents.ts";
import { positionsIn } from "../../base/yaml/places.ts";

const text = z.string();
const fields = <S extends z.ZodRawShape>(shape: S) => z.object(shape).partial();

function named<S extends z.ZodRawShape>(shape: S) {
  return z
    .array(z.object({ name: text.default("") }).and(z.object(shape)))
    .refine((all) => new Set(all.map(({ name }) => name)).size === all.length, "a name stands twice in one file")
    .default([]);
}

/** Paths count from the folder of the file that holds them. */
function schemaFor(folder: string) {
  const path = text.transform((written) => written && resolve(folder, written));
  const exec = z.object({
    apiVersion: text.default(""),
    // A bare name is looked up in PATH.
    command: text.default("").transform((name) => (basename(name) === name ? name : resolve(folder, name))),
    args: z.array(text).default([]),
    env: z.array(z.object({ name: text, value: text.default("") })).default([]),
    installHint: text.optional(),
    provideClusterInfo: z.boolean().optional(),
    interactiveMode: text.optional(),
  });
  const cluster = fields({
    server: text,
    "certificate-authority": path,
    "certificate-authority-data": text,
    "insecure-skip-tls-verify": z.boolean(),
    "tls-server-name": text,
    "proxy-url": text,
    "disable-compression": z.boolean(),
    extensions: z.array(fields({ name: text, extension: z.unknown() })),
  });
  const user = fields({
    "client-certificate": path,
    "client-certificate-data": text,
    "client-key": path,
    "client-key-data": text,
    token: text,
    tokenFile: path,
    username: text,
    password: text,
    as: text,
    "as-uid": text,
    "as-groups": z.array(text),
    "as-user-extra": z.record(text, z.array(text)),
    "auth-provider": fields({ name: text, config: fields({ "id-token": text }) }),
    exec,
  });
  return z.object({
    "current-context": text.optional(),
    clusters: named({ cluster: cluster.default({}) }),
    users: named({ user: user.default({}) }),
    contexts: named({ context: fields({ cluster: text, user: text, namespace: text }).default({}) }),
  });
}

export type Kubeconfig = z.output<ReturnType<typeof schemaFor>>;
export type ClusterEntry = Kubeconfig["clusters"][number]["cluster"];
export type UserEntry = Kubeconfig["users"][number]["user"];

/** Its errors never quote the file, which holds tokens. */
export function readKubeconfig(file: string): Kubeconfig {
  const content = decodeText(readFileSync(file));
  const document = [...documentsIn(content)].find((one) => "fault" in one || one.value);
  if (document && "fault" in document) {
    const { line } = positionsIn(content)(document.offset + document.fault.at);
    throw new Error(`${file}, line ${line}: ${document.fault.message}`);
  }
  const { data, error } = schemaFor(dirname(resolve(file))).safeParse(withoutNulls(document?.value ?? {}));
  if (data) return data;
  const faults = error.issues.map(({ path, message }) => [path.join("."), message].filter(Boolean).join(": "));
  throw new Error(`${file}: ${faults.join("; ")}`);
}
