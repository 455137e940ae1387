import { attempt } from "../../shared/base/attempt.ts";
import { splitKey } from "../../shared/base/objects.ts";
import { parseRequest, type Request } from "../../shared/haproxy/explain/request.ts";
import { isServedOverTls } from "./drafts.ts";
import type { Model } from "./model.ts";
import type { Draft, Question, Scheme } from "./question.ts";

export interface Scope {
  /** Those for which both sides have an address. */
  schemes: readonly Scheme[];
  namespace?: string;
  /** No URL that holds one of these is asked. */
  skipUrl?: readonly string[];
}

export function urlOf({ scheme, authority, uri }: Request): string {
  return `${scheme}://${authority}${uri}`;
}

function schemesFor({ cluster }: Model, draft: Draft, plain: Request, ingress: string | undefined, { schemes }: Scope) {
  if (draft.schemes) return draft.schemes.filter((scheme) => schemes.includes(scheme));
  const views = [ingress, draft.from].flatMap((key) => cluster.ingresses.views.get(key ?? "") ?? []);
  const serving = views.some((view) => isServedOverTls(view, plain.host)) ? "https" : "http";
  return schemes.length > 1 ? ([serving] as const) : schemes;
}

/** Each request once, with the Ingresses that it concerns. */
export function plan(model: Model, drafts: readonly Draft[], scope: Scope): Question[] {
  const questions = new Map<string, Question>();
  const isInScope = (key: string): boolean => !scope.namespace || splitKey(key).namespace === scope.namespace;
  for (const draft of drafts) {
    const { purpose, method = "GET", headers = {}, from, isClaimed, isLogged = false } = draft;
    const plain = attempt(() => parseRequest(`http://${draft.host}${draft.uri.replace(/^\/?/, "/")}`));
    if (!plain) continue;
    const { ingress, traits } = model.locate(plain, from);
    const subjects = [ingress ?? from, isClaimed ? from : undefined].flatMap((key) => key ?? []).filter(isInScope);
    if (scope.namespace && subjects.length === 0) continue;
    for (const scheme of schemesFor(model, draft, plain, ingress, scope)) {
      const request = { ...plain, scheme };
      if (scope.skipUrl?.some((text) => urlOf(request).toLowerCase().includes(text.toLowerCase()))) continue;
      const id = JSON.stringify([method, urlOf(request), headers]);
      const known = questions.get(id);
      if (!known)
        questions.set(id, { purpose, method, headers, isLogged, request, traits, subjects: new Set(subjects) });
      else if (isClaimed) for (const subject of subjects) known.subjects.add(subject);
    }
  }
  return [...questions.values()];
}
