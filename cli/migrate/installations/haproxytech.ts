// How HAProxy Technologies' controller is recognised, and what it serves today.
import { allNamesOf, DECLARATIONS } from "../../../shared/annotations/catalog.ts";
import { haproxytech } from "../../../shared/annotations/haproxytech/dialect.ts";
import { CLASS_ANNOTATION, type Ingress, NAMESPACE_NAME_LABEL } from "../../../shared/base/objects.ts";
import { argumentsOf, type Container, type Controller, flagsIn, isOn } from "./controller.ts";
import { classFieldOf, fieldMismatch, type Installation } from "./installation.ts";
import type { Original, Running } from "./original.ts";

export const CONTROLLER_NAME = "haproxy.org/ingress-controller";
const USUAL_CLASS = "haproxy";

const PROGRAM = /(^|\/)haproxy-ingress-controller$|^\/start\.sh$/;
const IMAGE = /(haproxytech[/-]kubernetes-ingress|hapee-ingress)[\w-]*([:@]|$)/;
/** jcmoraisjr/haproxy-ingress has a program of the same name, and none of these. They tell a renamed image. */
const OWN_FLAGS =
  /(^|\s)--(ingress\.class|empty-ingress-class|configmap-(tcp-services|errorfiles|patternfiles)|https?-bind-port)\b/;
const SWITCHES =
  /^(disable-(?!config-snippets)|enable-|with-|empty-ingress-class|external|pprof|prometheus|job-check-crd|[ehptv]$)/;
/** These may be given several times. Their values stand apart by spaces. */
const LISTS = /^namespace-(white|black)list$/;

/** Since v3.2 it reads no class annotation, and only its own prefixes. */
const FIELD_ONLY_SINCE = 302;

/** The name of the controller's key that an annotation spells. */
export function keyNameOf(annotation: string): string | undefined {
  const { feature, key } = DECLARATIONS.get(annotation) ?? {};
  return feature?.dialect === haproxytech ? key?.name : undefined;
}

function isIts({ image = "", command, args }: Container): boolean {
  return (
    IMAGE.test(image) || (/haproxy|kubernetes-ingress/.test(image) && OWN_FLAGS.test([...command, ...args].join(" ")))
  );
}

function takesClassless(controller: Controller): boolean {
  return !controller.flags.get("ingress.class") || isOn(controller, "empty-ingress-class");
}

/** Why an older release passes over an Ingress with a class annotation. Null if the annotation decides nothing. */
function annotationMismatch(
  { controller: { flags, version } }: Running,
  { metadata }: Ingress,
): string | undefined | null {
  const written = Object.entries(metadata.annotations ?? {}).find(([key]) => /^([^/]*\/)?ingress\.class$/.test(key));
  const own = flags.get("ingress.class");
  // Of an unknown version, whichever reading serves the Ingress is assumed.
  if (!written?.[1] || (version ?? 0) >= FIELD_ONLY_SINCE) return null;
  if (written[1] === own) return undefined;
  return version === undefined
    ? null
    : `its --ingress.class is ${own || "not given"}, and the annotation says ${written[1]}`;
}

export const HAPROXYTECH: Original = {
  profile: "haproxytech",
  title: "haproxytech/kubernetes-ingress",
  usualClass: USUAL_CLASS,
  dialect: haproxytech,
  selectorFlag: "--installation",
  unseenFlags:
    "--ingress.class decides its classes, --empty-ingress-class the setting defaultClass, --default-ssl-certificate tls.defaultSecret, --default-backend-service nginx.defaultBackendService, --configmap-errorfiles errorPages, --configmap-patternfiles haproxytech.patternFiles, --custom-validation-rules the chart's customAnnotations, and --configmap-tcp-services its tcpServices.",
  versions: { image: /:v?([1-9])\.(\d+)[^/]*$/, label: /^v?([1-9])\.(\d+)/ },
  takesClassless,

  flagsOf(container, expand) {
    const given = isIts(container) ? argumentsOf(container, PROGRAM, true) : undefined;
    // Its start script splits each argument at spaces.
    const words = given?.flatMap((word) => expand(word).trim().split(/\s+/));
    const flags = new Map<string, string>();
    for (const [name, value] of flagsIn(words ?? [], SWITCHES))
      flags.set(name, LISTS.test(name) && flags.has(name) ? `${flags.get(name)} ${value}` : value);
    // In these modes it serves no traffic.
    return words && !flags.has("job-check-crd") && !flags.has("proxy-server-mode") ? flags : undefined;
  },

  looksLikeItsMap: ({ metadata: { name, labels } }) =>
    name.endsWith("kubernetes-ingress") &&
    (name.includes("haproxy") || labels?.["app.kubernetes.io/name"] === "kubernetes-ingress"),

  // v1.11 moved them. Where no tag tells the version, the container's ports do.
  portsOf(controller) {
    const declared = controller?.container.ports.map(({ containerPort }) => containerPort) ?? [];
    const seemsOld = declared.some((port) => port === 80 || port === 443) && !declared.includes(8080);
    const isOld = controller?.version === undefined ? seemsOld : controller.version < 111;
    return {
      http: Number(controller?.flags.get("http-bind-port")) || (isOld ? 80 : 8080),
      https: Number(controller?.flags.get("https-bind-port")) || (isOld ? 443 : 8443),
    };
  },

  scopeOf({ flags }) {
    const [allowed, values] = ["white", "black"].map((one) => flags.get(`namespace-${one}list`)?.match(/[^\s,]+/g));
    if (allowed) return { watchNamespace: [...allowed] };
    if (!values) return {};
    const others = { key: NAMESPACE_NAME_LABEL, operator: "NotIn" as const, values: [...values] };
    return { watchNamespaceSelector: { matchLabels: {}, matchExpressions: [others] } };
  },

  // It needs no class at all, and hawser needs a name that is no other controller's.
  ownClassOf: ({ flags }, classes) =>
    flags.get("ingress.class") ||
    ((classes.controllerOf(USUAL_CLASS) ?? CONTROLLER_NAME) === CONTROLLER_NAME ? USUAL_CLASS : "haproxytech"),

  accepts: ({ flags }, _, declaredFor) =>
    declaredFor === [CONTROLLER_NAME, flags.get("ingress.class")].filter(Boolean).join("/"),

  // The suffix is often forgotten, and the annotation worked without it.
  isMeantBy: (declaredFor) => declaredFor === CONTROLLER_NAME,

  classMismatch(installation, ingress, defaultClass) {
    const { controller } = installation;
    const ofAnnotation = annotationMismatch(installation, ingress);
    if (ofAnnotation !== null) return ofAnnotation;
    const field = classFieldOf(ingress, defaultClass);
    if (field !== undefined) return fieldMismatch(installation, field);
    const hasClass = Boolean(controller.flags.get("ingress.class"));
    if (hasClass ? takesClassless(controller) : defaultClass === undefined) return undefined;
    if (defaultClass !== undefined && installation.accepted.includes(defaultClass)) return undefined;
    if (ingress.metadata.annotations?.[CLASS_ANNOTATION]) return "it goes by spec.ingressClassName alone";
    return hasClass ? "it lacks --empty-ingress-class" : `the default class ${defaultClass} is another's`;
  },

  // Older releases took a key under any prefix.
  misreadingsOf({ controller: { version = FIELD_ONLY_SINCE } }, { metadata: { annotations = {} } }) {
    return (version < FIELD_ONLY_SINCE ? Object.keys(annotations) : []).flatMap((annotation) => {
      const meant = annotation.replace(/^.*?\//, haproxytech.prefix);
      const { key } = DECLARATIONS.get(meant) ?? {};
      const isRead = DECLARATIONS.has(annotation) || allNamesOf(meant).some((name) => Object.hasOwn(annotations, name));
      if (!key || key.noEffect || isRead || key.name === "ingress.class") return [];
      const message = `Today ${annotation} counts as ${meant}, and hawser does not read it. Rename it.`;
      return { message, mayGuard: Boolean(key.guard) };
    });
  },

  referencesOf: () =>
    ["auth-secret", "server-ca", "server-crt"].flatMap((name) => allNamesOf(haproxytech.prefix + name)),
};

export function isHaproxytech(installation: Installation | undefined): boolean {
  return installation?.original === HAPROXYTECH;
}
