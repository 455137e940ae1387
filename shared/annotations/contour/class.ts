import { CLASS_ANNOTATION } from "../../base/objects.ts";
import { singleLine } from "../../base/parser.ts";
import { defineFeature, key } from "../declare.ts";

export const ingressClass = defineFeature({
  title: "Class",
  on: ["Ingress", "HTTPProxy"],
  keys: {
    name: key("ingress.class", singleLine, `Names the class, ahead of \`${CLASS_ANNOTATION}\` and the spec's field.`),
  },
  sets: { name: [] },
  translate({ name }, context) {
    const other = name && context.object.metadata.annotations?.[CLASS_ANNOTATION];
    if (other && other !== name) {
      context.report("warning", "AmbiguousClass", "name", {
        cause: `overrides ${CLASS_ANNOTATION}, though other controllers may go by that and serve the Ingress too`,
        remedy: "Remove one.",
      });
    }
    return {};
  },
});
