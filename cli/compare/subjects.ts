// The two views of one release: what the old proxy does today, and what hawser is set to do.
import { classAnnotationOf, classNamedBy } from "../../shared/annotations/classes.ts";
import type { Cluster } from "../../shared/app/cluster.ts";
import { matchesAny } from "../../shared/base/globs.ts";
import { type Ingress, keyOf } from "../../shared/base/objects.ts";
import { serves, takesToday } from "../migrate/continuity.ts";
import { onlyRelease, planMove } from "../migrate/plan.ts";
import { buildRelease } from "../migrate/releases.ts";
import type { Source } from "../migrate/source.ts";

function withClass(ingress: Ingress, name: string): Ingress {
  const { [classAnnotationOf(ingress) ?? ""]: _, ...annotations } = ingress.metadata.annotations ?? {};
  return {
    ...ingress,
    metadata: { ...ingress.metadata, annotations },
    spec: { ...ingress.spec, ingressClassName: name },
  };
}

/** The questions come from `today`, or nothing that the release has lost would be asked about. */
export function clustersOf(source: Source): { today: Cluster; after: Cluster } {
  const plan = planMove(source);
  const chosen = onlyRelease(plan);
  const release = buildRelease(source, plan, chosen);
  const { installation } = chosen;
  if (!installation) return { today: release.cluster, after: release.cluster };

  const isOld = (name: string): boolean => installation.classes.includes(name) || plan.classes.chosen.has(name);
  const classes = new Map([...chosen.classes].filter(([name]) => isOld(name)));
  const [first] = classes.keys();
  // The original finds the class in other ways than hawser, so each of its Ingresses names it outright.
  const objects = source.objects.map((object) => {
    if (object.kind !== "Ingress" || !takesToday(release, object, plan.classes.defaultClass)) return object;
    const name = object.spec?.ingressClassName ?? classNamedBy(object) ?? first ?? "";
    const isExcluded = matchesAny(source.options.exclude ?? [], keyOf(object.metadata)) && !serves(release, object);
    return classes.has(name) && !isExcluded ? withClass(object, name) : object;
  });
  const original = { ...source, objects, optionsFor: () => ({ ...source.options, settings: undefined }) };
  return {
    today: buildRelease(original, plan, { ...chosen, classes, own: undefined }).cluster,
    after: release.cluster,
  };
}
