import { CLASS_ANNOTATION, type Kind } from "../base/objects.ts";
import { singleLine } from "../base/parser.ts";
import { defineFeature, key } from "./declare.ts";

/** For a dialect that `namesClass`. */
export const classFeature = (...on: Kind[]) =>
  defineFeature({
    title: "Class",
    on,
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
