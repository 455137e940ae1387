import type { Dialect } from "../../../shared/annotations/declare.ts";
import type { ConfigMap, Ingress } from "../../../shared/base/objects.ts";
import type { LabelSelector } from "../../../shared/base/selector.ts";
import type { ProfileName } from "../../../shared/settings/profiles.ts";
import type { Classes } from "../classes.ts";
import type { Container, Controller } from "./controller.ts";
import type { Installation } from "./installation.ts";

export interface Scope {
  watchNamespace?: string[];
  watchNamespaceSelector?: LabelSelector;
}

export interface Ports {
  http: number;
  https: number;
}

/** An installation whose workload was seen. */
export type Running = Installation & { controller: Controller };

/** A controller that hawser can replace: how it is recognised, and what it serves today. */
export interface Original {
  /** The profile that mirrors it. */
  profile: ProfileName;
  /** As a sentence names it. */
  title: string;
  usualClass: string;
  dialect: Dialect;
  /** The flag of `migrate` that the report suggests for choosing an installation. */
  selectorFlag: string;
  /** What its flags would have told, where only its ConfigMap was seen. */
  unseenFlags: string;
  /** The flags of the container, or undefined if it runs something else. `expand` fills in its variables. */
  flagsOf(container: Container, expand: (word: string) => string): Map<string, string> | undefined;
  /** Each captures the major and the minor version, from the image or from the label. */
  versions: { image: RegExp; label: RegExp };
  /** By the names and labels that its chart and its manifests give it. */
  looksLikeItsMap(map: ConfigMap): boolean;
  /** The ports on which the pods take HTTP and HTTPS. */
  portsOf(controller: Controller | undefined): Ports;
  scopeOf(controller: Controller): Scope;
  /** The class that it has without an IngressClass. */
  ownClassOf(controller: Controller, classes: Classes): string;
  /** Whether it takes the IngressClass of this name and `spec.controller`. */
  accepts(controller: Controller, name: string, declaredFor: unknown): boolean;
  /** Whether its own class is still its own, where an IngressClass of that name has this `spec.controller`. */
  isMeantBy?(declaredFor: string | undefined): boolean;
  /** Whether it takes an Ingress without a class, where no IngressClass is the default. */
  takesClassless(controller: Controller): boolean;
  /** Why the Ingress is not of its classes, if it is not. */
  classMismatch(installation: Running, ingress: Ingress, defaultClass: string | undefined): string | undefined;
  /** Why it passes over an Ingress of its own, if it does. */
  refusalOf?(installation: Running, ingress: Ingress): string | undefined;
  /** The annotations of the Ingress that only one of it and hawser would read. */
  misreadingsOf(installation: Running, ingress: Ingress): { message: string; mayGuard: boolean }[];
  /** The annotations that it follows into another namespace. */
  referencesOf(installation: Installation | undefined): readonly string[];
}
