// Whether ingress-nginx serves an Ingress today. Only its flags can tell.
import { CLASS_ANNOTATION, type Ingress } from "../../../shared/base/objects.ts";
import { type Controller, isOn } from "./controller.ts";
import { annotationClassOf, type Installation, prefixOf, refusesCriticalRisk } from "./installation.ts";

const CRITICAL = ["auth", "configuration", "modsecurity", "server", "stream"].map((name) => `${name}-snippet`);

/** Why the Ingress is not of its classes, if it is not. The field counts before the annotation. */
export function classMismatch(
  installation: Installation,
  controller: Controller,
  { metadata, spec }: Ingress,
  defaultClass: string | undefined,
): string | undefined {
  const annotation = metadata.annotations?.[CLASS_ANNOTATION];
  // The API server gives the default class to an Ingress as it is created, and never later.
  const field = spec?.ingressClassName ?? (annotation === undefined && !metadata.uid ? defaultClass : undefined);
  if (field !== undefined)
    return installation.accepted.includes(field) ? undefined : `it takes no IngressClass named ${field}`;
  if (annotation !== undefined) {
    const own = annotationClassOf(installation);
    return annotation === own ? undefined : `its --ingress-class is ${own}, and the annotation says ${annotation}`;
  }
  return isOn(controller, "watch-ingress-without-class") ? undefined : "it lacks --watch-ingress-without-class";
}

/** Why it passes over an Ingress of its own, if it does. */
export function refusalOf(installation: Installation, controller: Controller, ingress: Ingress): string | undefined {
  if (ingress.spec?.defaultBackend && isOn(controller, "disable-catch-all"))
    return "--disable-catch-all rules out spec.defaultBackend";
  const prefix = prefixOf(installation);
  const own = Object.entries(ingress.metadata.annotations ?? {}).filter(([key]) => key.startsWith(prefix));
  const critical = own.find(([key]) => CRITICAL.includes(key.slice(prefix.length)));
  if (critical && refusesCriticalRisk(installation)) return `${critical[0]} is above its annotations-risk-level`;
  const words = installation.configMap?.data?.["annotation-value-word-blocklist"]?.split(",") ?? [];
  const blocked = own.find(([, value]) => words.some((word) => word.trim() && value.includes(word.trim())));
  return blocked && `${blocked[0]} holds a word of its annotation-value-word-blocklist`;
}
