// The variables that lead ingress-nginx to its OpenTelemetry collector, as the chart's `agent.extraEnv`.
import { looksSecret, NOT_SHOWN, withoutUrlCredentials } from "../../../../shared/base/confidential.ts";
import { entryOf } from "../../entries.ts";
import type { Controller } from "../../installations/controller.ts";
import type { Note } from "../../report.ts";
import { becomes, differs, type Handover, mergeInto, type Values } from "../handover.ts";

type Variable = Controller["container"]["env"][number];

/** The chart gives the agent these, and a second one of the same name would be refused. */
const OF_THE_CHART = ["POD_NAME", "POD_NAMESPACE", "POD_IP"];
const YOURSELF = "Add it to agent.extraEnv yourself";

/** The variable and those that it is made of. The kubelet expands only earlier ones. */
function withParts(variable: Variable, env: readonly Variable[]): Variable[] {
  const earlier = env.slice(0, env.indexOf(variable));
  const parts = new Set([variable]);
  for (const one of earlier.toReversed()) {
    const isUsed = [...parts].some(({ value }) => value?.includes(`$(${one.name})`));
    if (isUsed && !OF_THE_CHART.includes(one.name)) parts.add(one);
  }
  return [...parts];
}

function holdsSecret({ name, value }: Variable): boolean {
  if (!value) return false;
  const keys = value.match(/[^,=]+(?==)/g) ?? [];
  return name.endsWith("HEADERS") || [name, ...keys].some(looksSecret) || withoutUrlCredentials(value) !== value;
}

/** Why a variable with these parts cannot be printed, if it cannot. */
function obstacleIn(parts: readonly Variable[]): string | undefined {
  if (parts.some(({ name }) => /^OTEL_.*_(CERTIFICATE|CLIENT_KEY)$/.test(name)))
    return "names a file that hawser's agent lacks, so it is left out.";
  if (parts.some(holdsSecret)) return `may hold a secret, so it is left out. ${YOURSELF}, from a Secret.`;
  const isUnread = ({ valueFrom }: Variable): boolean => !!valueFrom && !Object.values(valueFrom).some(Boolean);
  return parts.some(isUnread) ? `has a source that hawser's pods lack. ${YOURSELF}.` : undefined;
}

function noteOn({ valueFrom }: Variable): Note {
  const { secretKeyRef, configMapKeyRef } = valueFrom ?? {};
  const source = secretKeyRef ? `Secret ${secretKeyRef.name}` : configMapKeyRef && `ConfigMap ${configMapKeyRef.name}`;
  return source
    ? differs(`is unset until you copy the ${source} into hawser's namespace.`)
    : becomes("the chart's agent.extraEnv");
}

/** A Secret or ConfigMap that is not there yet must not keep the pod from starting. */
function valuesOf({ name, value, valueFrom }: Variable): Values {
  const { fieldRef, secretKeyRef, configMapKeyRef } = valueFrom ?? {};
  const optional = (ref?: object) => ref && { ...ref, optional: true };
  const source = { fieldRef, secretKeyRef: optional(secretKeyRef), configMapKeyRef: optional(configMapKeyRef) };
  return mergeInto({}, { name, value, valueFrom: source });
}

export function handOverCollectorVariables(handover: Handover, { container }: Controller): void {
  const { env, envFrom } = container;
  const { configMap, ref } = handover.installation;
  const { annotations, notes } = handover.partOf(ref);
  const wanted = new Set<Variable>();
  for (const variable of env.filter(({ name }) => name.startsWith("OTEL_"))) {
    const parts = withParts(variable, env);
    const obstacle = obstacleIn(parts);
    if (obstacle) annotations.push(entryOf(`$${variable.name}`, NOT_SHOWN, [differs(obstacle)]));
    else for (const part of parts) wanted.add(part);
  }
  const carried = env.filter((one) => wanted.has(one));
  annotations.push(...carried.map((one) => entryOf(`$${one.name}`, one.value ?? "", [noteOn(one)])));
  mergeInto(handover.values, { agent: { extraEnv: carried.map(valuesOf) } });
  if (envFrom.length > 0 && configMap?.data?.["enable-opentelemetry"] !== undefined)
    notes.push(differs("Its envFrom is not read. Add the OTEL_ variables from there to agent.extraEnv."));
}
