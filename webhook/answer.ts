import { describeObject, type Finding, isError, oneLine } from "../shared/base/findings.ts";
import type { Mutation } from "./mutation.ts";
import type { Answer } from "./review.ts";

/** Past 4,096 characters in all, the API server cuts each warning short. Other webhooks need some room too. */
const WARNING_BUDGET = 3700;
const LONGEST_WARNING = 1000;
const LISTED_ERRORS = 200;

function warningsOf(findings: Finding[]): string[] {
  // kubectl shows equal warnings only once, so each names its object.
  const texts = findings.map(({ object, message }) => oneLine(`${describeObject(object)}: ${message}`));
  const all = [...new Set(texts.map((text) => [...text].slice(0, LONGEST_WARNING).join("")))];
  let room = WARNING_BUDGET;
  const shown = all.filter(({ length }) => {
    room -= length;
    return room >= 0;
  });
  const left = all.length - shown.length;
  return left > 0 ? [...shown, `${left} more warnings do not fit here. Run \`hawser check\` to see them all.`] : shown;
}

function refusalOf(errors: Finding[]): string {
  const lines = errors.slice(0, LISTED_ERRORS).map(({ code, message }) => `- [${code}] ${message}`);
  if (errors.length > LISTED_ERRORS) lines.push(`- and ${errors.length - LISTED_ERRORS} more`);
  const count = errors.length === 1 ? "1 error" : `${errors.length} errors`;
  return [`${errors[0] && describeObject(errors[0].object)} has ${count}:`, ...lines].join("\n");
}

/** Infos are left to Events and `hawser check`, since `kubectl --warnings-as-errors` would fail on them. */
export function answerFor(findings: Finding[]): Answer {
  const errors = findings.filter(isError);
  const warnings = warningsOf(findings.filter(({ severity }) => severity === "warning"));
  return {
    allowed: errors.length === 0,
    ...(errors.length > 0 && { status: { code: 400, message: refusalOf(errors) } }),
    ...(warnings.length > 0 && { warnings }),
  };
}

/** The API server has given a NodePort Service a traffic policy by now, which no other type may have. */
const TO_CLUSTER_IP = [
  { op: "replace", path: "/spec/type", value: "ClusterIP" },
  { op: "remove", path: "/spec/externalTrafficPolicy" },
];

function annotationPatch(added: Mutation["annotations"], hasAnnotations: boolean): object[] {
  const path = "/metadata/annotations";
  const each = Object.entries(added).map(([key, value]) => ({
    op: "add",
    path: `${path}/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`,
    value,
  }));
  return hasAnnotations || each.length === 0 ? each : [{ op: "add", path, value: added }];
}

/** Admits the object with these changes. */
export function answerChanging({ annotations, dropsNodePorts, findings }: Mutation, hasAnnotations: boolean): Answer {
  const patch = [...annotationPatch(annotations, hasAnnotations), ...(dropsNodePorts ? TO_CLUSTER_IP : [])];
  if (patch.length === 0) return answerFor(findings);
  return {
    ...answerFor(findings),
    patchType: "JSONPatch",
    patch: Buffer.from(JSON.stringify(patch)).toString("base64"),
  };
}
