// The ValidationRules object and the ConfigMap's own annotations, as the chart's `customAnnotations`.
import { parseKey } from "../../../../shared/annotations/custom/scope.ts";
import { keyOf } from "../../../../shared/base/objects.ts";
import { boolean, tryParse } from "../../../../shared/base/parser.ts";
import type { Reader } from "../flags.ts";
import { becomes, mergeInto } from "../handover.ts";

export const validationRules: Reader = (key, handover) => {
  const { objects, values, installation, custom } = handover;
  const rules = objects.filter((one) => one.kind === "ValidationRules").find(({ metadata }) => keyOf(metadata) === key);
  if (!rules) {
    const message =
      "names a ValidationRules object that was not found, and its rules may be guards. Add it to the inputs.";
    return [{ verdict: "blocking", code: "NotSeen", message }];
  }
  const global = Object.entries(installation.configMap?.metadata.annotations ?? {}).filter(([name]) => parseKey(name));
  if (global.length > 0) custom.annotations = Object.fromEntries(global);
  custom.options = { ...custom.options, customValidationRules: key };
  mergeInto(values, { customAnnotations: { global: custom.annotations } });
  // Merging would leave out an empty list, which a rule may mean.
  values.customAnnotations = { ...Object(values.customAnnotations), rules: rules.spec ?? {} };
  return [becomes("the chart's customAnnotations.rules")];
};

export const onIngresses: Reader = (value, { values, custom }) => {
  if (!tryParse(boolean, value)) return [];
  custom.options = { ...custom.options, enableCustomAnnotationsOnIngress: true };
  mergeInto(values, { customAnnotations: { onIngress: true } });
  return [becomes("the chart's customAnnotations.onIngress")];
};
