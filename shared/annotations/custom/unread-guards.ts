import { type Finding, finding } from "../../base/findings.ts";
import { isIngressOrRoute } from "../../base/objects.ts";
import { isSlipOf } from "../config-map-guards.ts";
import type { RuleSet } from "./rule-set.ts";
import { type Carrier, parseKey, type Section } from "./scope.ts";

export interface UnreadGuard {
  section: Section;
  finding: Finding;
}

const SECTIONS: readonly Section[] = ["backend", "frontend"];
const CLOSES = "so what it would guard answers 503";

/** The annotations that ask for a guard and would be passed over: misspelt, or on an Ingress that is not read. */
export function unreadGuardsOf(carrier: Carrier, { rules, guards }: RuleSet, readsIngresses = false): UnreadGuard[] {
  const { ref, annotations } = carrier;
  const ids = Object.keys(guards).filter((id) => rules.get(id)?.isGuard ?? true);
  if (ids.length === 0) return [];
  const keys = SECTIONS.flatMap((section) => ids.map((id) => `${section}.${id}`));
  return Object.entries(annotations).flatMap(([annotation, value]): UnreadGuard[] => {
    const id = parseKey(annotation)?.id ?? "";
    const isKnown = rules.has(id) || Object.hasOwn(guards, id);
    const meant = keys.find((key) => (isKnown ? key === annotation : isSlipOf(annotation, key)));
    const isRead = isKnown ? !isIngressOrRoute(ref) || readsIngresses : annotations[meant ?? ""]?.trim();
    if (!meant || isRead || value.trim() === "") return [];
    const details = isKnown
      ? {
          cause: `is a guard, and custom annotations are not read from Ingresses, ${CLOSES}`,
          remedy: "Move it to the Service, or ask the admin for --enable-custom-annotations-on-ingress.",
        }
      : { cause: `is a misspelt guard, ${CLOSES}`, remedy: `Did you mean ${meant}?` };
    const section = (ref.kind === "ConfigMap" && parseKey(meant)?.section) || "backend";
    return [{ section, finding: finding("error", "InvalidAnnotation", ref, { annotation, ...details }) }];
  });
}
