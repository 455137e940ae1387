export type Labels = Readonly<Record<string, string>>;

interface Requirement {
  key: string;
  operator: "In" | "NotIn" | "Exists" | "DoesNotExist";
  values: string[];
}

export interface LabelSelector {
  matchLabels: Labels;
  matchExpressions: Requirement[];
}

const KEY = String.raw`(?:[a-z0-9.-]+/)?[A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?`;
const PRESENCE = new RegExp(String.raw`^(!?)\s*(${KEY})$`);
const EQUALITY = new RegExp(String.raw`^(${KEY})\s*(==?|!=)\s*([\w.-]*)$`);
const MEMBERSHIP = new RegExp(String.raw`^(${KEY})\s+(in|notin)\s*\((\s*[\w.-]*\s*(?:,\s*[\w.-]+\s*)*)\)$`);

function requirementIn(text: string): Requirement | undefined {
  const [, negation, present] = PRESENCE.exec(text) ?? [];
  if (present) return { key: present, operator: negation ? "DoesNotExist" : "Exists", values: [] };
  const [, key, operator, values = ""] = EQUALITY.exec(text) ?? MEMBERSHIP.exec(text) ?? [];
  if (!key) return undefined;
  const isNegated = operator === "!=" || operator === "notin";
  return { key, operator: isNegated ? "NotIn" : "In", values: values.split(",").map((value) => value.trim()) };
}

/** Reads a selector as `kubectl get -l` does: `a=b,c!=d,e in (f,g),h,!i`. Undefined if it is none. */
export function parseSelector(text: string): LabelSelector | undefined {
  const requirements = text.split(/,(?![^(]*\))/).map((part) => requirementIn(part.trim()));
  const matchExpressions = requirements.filter((one) => one !== undefined);
  return matchExpressions.length === requirements.length ? { matchLabels: {}, matchExpressions } : undefined;
}

export function selects({ matchLabels, matchExpressions }: LabelSelector, labels: Labels): boolean {
  const meets = ({ key, operator, values }: Requirement): boolean => {
    const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
    const holds = value !== undefined && (!operator.endsWith("In") || values.includes(value));
    return holds === (operator === "In" || operator === "Exists");
  };
  return Object.entries(matchLabels).every(([key, value]) => labels[key] === value) && matchExpressions.every(meets);
}
