// How ingress-nginx is recognised, and what it serves today.
import { nginx } from "../../../shared/annotations/nginx/dialect.ts";
import { CLASS_ANNOTATION } from "../../../shared/base/objects.ts";
import { argumentsOf, type Controller, flagsIn, isOn } from "./controller.ts";
import { classFieldOf, fieldMismatch, scopeIn } from "./installation.ts";
import { allowsCrossNamespace, isTooRisky } from "./nginx-permissions.ts";
import type { Original } from "./original.ts";

const USUAL_CLASS = "nginx";
const PROGRAM = /(^|\/)nginx-ingress-controller$/;
const IMAGE = /(ingress-nginx[/-]controller(-chroot)?|nginx-ingress-controller)([:@]|$)/;
const SWITCHES = /^(enable-|disable-|update-status|report-|metrics-per-|watch-ingress-|ingress-class-by-name)/;

/** It follows the first into another namespace always, and the others only if its ConfigMap allows that. */
const REFERENCES = [
  "custom-headers",
  "auth-secret",
  "auth-proxy-set-headers",
  "auth-tls-secret",
  "fastcgi-params-configmap",
  "proxy-ssl-secret",
].map((name) => nginx.prefix + name);

/** The value of `kubernetes.io/ingress.class` that it takes. */
function ownClassOf({ flags }: Controller): string {
  return flags.get("ingress-class") || USUAL_CLASS;
}

function takesClassless(controller: Controller): boolean {
  return isOn(controller, "watch-ingress-without-class");
}

function prefixOf({ flags }: Controller): string {
  const given = flags.get("annotations-prefix");
  return given ? `${given}/` : nginx.prefix;
}

export const INGRESS_NGINX: Original = {
  profile: "ingress-nginx",
  title: "ingress-nginx",
  usualClass: USUAL_CLASS,
  dialect: nginx,
  selectorFlag: "--nginx-configmap",
  unseenFlags:
    "--controller-class and --ingress-class decide its classes, --watch-ingress-without-class the setting defaultClass, --enable-ssl-passthrough nginx.sslPassthrough, --default-ssl-certificate tls.defaultSecret, --default-backend-service nginx.defaultBackendService, and --tcp-services-configmap the chart's tcpServices. What --udp-services-configmap names cannot move.",
  versions: { image: /[:-]v?([01])\.(\d+)\.\d+[^/]*$/, label: /^v?([01])\.(\d+)\./ },
  ownClassOf,
  takesClassless,

  flagsOf(container, expand) {
    const words = argumentsOf(container, PROGRAM, IMAGE.test(container.image ?? ""));
    return words && new Map(flagsIn(words.map(expand), SWITCHES));
  },

  looksLikeItsMap({ metadata: { name, labels } }) {
    const isLabelled = labels?.["app.kubernetes.io/name"] === "ingress-nginx" && name.endsWith("controller");
    return isLabelled || /(ingress-nginx-controller|nginx-ingress-controller|^nginx-configuration)$/.test(name);
  },

  portsOf: (controller) => ({
    http: Number(controller?.flags.get("http-port")) || 80,
    https: Number(controller?.flags.get("https-port")) || 443,
  }),

  scopeOf: ({ flags }) => scopeIn(flags),

  accepts: (controller, name, declaredFor) =>
    declaredFor === (controller.flags.get("controller-class") || "k8s.io/ingress-nginx") ||
    (isOn(controller, "ingress-class-by-name") && name === ownClassOf(controller)),

  // The field counts before the annotation.
  classMismatch(installation, ingress, defaultClass) {
    const field = classFieldOf(ingress, defaultClass);
    if (field !== undefined) return fieldMismatch(installation, field);
    const [annotation, own] = [ingress.metadata.annotations?.[CLASS_ANNOTATION], ownClassOf(installation.controller)];
    if (annotation !== undefined)
      return annotation === own ? undefined : `its --ingress-class is ${own}, and the annotation says ${annotation}`;
    return takesClassless(installation.controller) ? undefined : "it lacks --watch-ingress-without-class";
  },

  refusalOf(installation, ingress) {
    if (ingress.spec?.defaultBackend && isOn(installation.controller, "disable-catch-all"))
      return "--disable-catch-all rules out spec.defaultBackend";
    const prefix = prefixOf(installation.controller);
    const own = Object.entries(ingress.metadata.annotations ?? {}).filter(([key]) => key.startsWith(prefix));
    const risky = own.find(([key]) => isTooRisky(installation, key.slice(prefix.length)));
    if (risky) return `${risky[0]} is above its annotations-risk-level`;
    const words = installation.configMap?.data?.["annotation-value-word-blocklist"]?.split(",") ?? [];
    const blocked = own.find(([, value]) => words.some((word) => word.trim() && value.includes(word.trim())));
    return blocked && `${blocked[0]} holds a word of its annotation-value-word-blocklist`;
  },

  misreadingsOf({ controller }, { metadata }) {
    const prefix = prefixOf(controller);
    const isOfEither = (key: string): boolean => key.startsWith(prefix) || key.startsWith(nginx.prefix);
    if (prefix === nginx.prefix || !Object.keys(metadata.annotations ?? {}).some(isOfEither)) return [];
    const message = `Today only annotations under ${prefix} count, and hawser reads only those under ${nginx.prefix}.`;
    return [{ message, mayGuard: true }];
  },

  referencesOf: (installation) =>
    installation && allowsCrossNamespace(installation) ? REFERENCES : REFERENCES.slice(0, 1),
};
