// The snippets of the controller ConfigMap, which hold for every route.
import { InvalidValue } from "../../../base/parser.ts";
import { Recent } from "../../../base/recent.ts";
import type { GlobalPolicy } from "../../../routing/policy.ts";
import type { DerivedVariable } from "../../../routing/program.ts";
import type { Remark } from "../../declare.ts";
import { builtInVariable } from "../variables.ts";
import { initialSteps, localsOf } from "./locals.ts";
import { definedName, definitionOf, isDefinition } from "./maps.ts";
import { programOf, type Reading, readSnippet, translateReading } from "./reading.ts";
import type { Scope, Surroundings } from "./scope.ts";
import { allOf, type Directive } from "./syntax.ts";
import { remarkOn, type SnippetTranslation } from "./translate.ts";

type Level = Scope["level"];
export type AdminTexts = Partial<Record<Level, string>>;

export interface AdminSnippets extends Required<Pick<GlobalPolicy, "programs" | "variables">> {
  translations: Record<Level, SnippetTranslation>;
  /** The variables that they define or set. */
  names: ReadonlySet<string>;
}

/** These configure nothing that an Ingress's request passes through. */
const APART = new Map([
  [
    "server",
    [
      "is a server of its own",
      "For a redirect to HTTPS, use force-ssl-redirect; for anything else, a template snippet.",
    ],
  ],
  ["upstream", ["names servers that only a proxy_pass could use", "Use an ExternalName Service."]],
]);

/** A definition that reads a broken one is broken too, so that no guard decides by an empty value. */
function define(
  directives: readonly Directive[],
  locals: ReadonlySet<string>,
  remarks: Remark[],
): Record<string, DerivedVariable> {
  const names = new Set([...locals, ...directives.map(definedName)]);
  const variables: [string, DerivedVariable][] = [];
  for (const directive of directives) {
    try {
      variables.push([definedName(directive), definitionOf(directive, { defines: (name) => names.has(name) })]);
    } catch (error) {
      if (!(error instanceof InvalidValue)) throw error;
      remarks.push(remarkOn(directive, "error", error.message, error.remedy));
      return define(
        directives.filter((one) => one !== directive),
        locals,
        remarks,
      );
    }
  }
  return Object.fromEntries(variables);
}

function whyApart(directive: Directive): Remark | undefined {
  const name = isDefinition(directive) ? definedName(directive) : "";
  // Nearly every guide to WebSockets has people define this one again.
  const isOwn = builtInVariable(name) && name !== "connection_upgrade";
  const [cause, remedy] = isOwn
    ? [`$${name} keeps its usual meaning`, "Choose a name of your own."]
    : (APART.get(directive.name) ?? []);
  return cause === undefined ? undefined : remarkOn(directive, "skipped", `${cause}, so it is skipped`, remedy);
}

function translateAll(texts: AdminTexts): AdminSnippets {
  const [all, server, location] = [readSnippet(texts.http), readSnippet(texts.server), readSnippet(texts.location)];
  const remarks = all.directives.flatMap((one) => whyApart(one) ?? []);
  const kept = all.directives.filter((one) => !whyApart(one));
  const http: Reading = { ...all, directives: kept.filter((one) => !isDefinition(one)) };
  const directives = allOf([http, server, location].flatMap((one) => one.directives));
  const locals = new Set(localsOf(directives));
  const variables = define(kept.filter(isDefinition), locals, remarks);
  const names = new Set([...locals, ...Object.keys(variables)]);
  const around: Surroundings = {
    followsNginx: true,
    isAdmins: true,
    directives,
    locals,
    defines: (name) => names.has(name),
    routes: () => [],
    clusterDomain: "",
  };
  const translations = {
    http: translateReading(http, "http", around),
    server: translateReading(server, "server", around),
    location: translateReading(location, "location", around),
  };
  translations.http.remarks.unshift(...remarks);
  translations.http.block.steps.unshift(...initialSteps(around));
  const programs = {
    outer: programOf(translations.http),
    host: programOf(translations.server),
    route: programOf(translations.location),
  };
  // No Ingress's guard may decide by a value that was never worked out.
  const lost = new Set(Object.values(translations).flatMap((one) => one.lostVariables));
  return { translations, programs, variables, names: new Set([...names].filter((name) => !lost.has(name))) };
}

const known = new Recent<AdminSnippets>(4);

/** Every Ingress asks, so the answer is kept. */
export function adminSnippetsOf(texts: AdminTexts): AdminSnippets {
  const key = [texts.http, texts.server, texts.location].join("\0");
  return known.get(key) ?? known.keep(key, translateAll(texts));
}
