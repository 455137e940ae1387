// The file that a rendered object came from, where Helm or Kustomize says so.
import { withoutUrlCredentials } from "../base/confidential.ts";
import { documentsIn } from "../base/yaml/documents.ts";

/** Among the comments that open a document. The path begins with the chart's name. */
export function helmSource(document: string): string | undefined {
  const opening = document.slice(0, /^(?!---)[ \t]*[^#\s]/m.exec(document)?.index);
  return /^# Source: (\S+\/(?:templates|crds)\/.*\S)/m.exec(opening)?.[1];
}

/** From the folder that was built. A generated object has its generator's file, and a remote one its repository. */
export function kustomizeSource(object: Record<string, unknown>): string | undefined {
  const origin: unknown = Object(object.metadata).annotations?.["config.kubernetes.io/origin"];
  const [document] = typeof origin === "string" ? documentsIn(origin) : [];
  if (!document || "fault" in document) return undefined;
  const { repo, configuredIn, path = configuredIn }: Record<string, unknown> = Object(document.value);
  if (typeof path !== "string") return undefined;
  return typeof repo === "string" ? `${withoutUrlCredentials(repo)}//${path}` : path;
}
