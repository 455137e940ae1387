import { DNS_LABEL } from "../../../base/objects.ts";
import type { Functions } from "../../../base/template/functions.ts";
import { concat, fieldOf, isTrue, TemplateError, textOf, toJsonValue, trusted } from "../../../base/template/values.ts";
import { FEATURES, LAST_FEATURES } from "../../features/index.ts";
import { mapPath } from "../../runtime.ts";
import { addEntries, readEntries } from "../map-lines.ts";
import type { Output } from "../output.ts";
import { declareBackend } from "./backend.ts";
import { manyOf, matching, portOf, portOrName, recordOf } from "./record.ts";

const NOTHING = trusted("");

/** The helpers that declare something beside the snippet's text. */
export function effectHelpers(output: Output): Functions {
  return {
    backend(record) {
      output.items.push(...declareBackend(record));
      return NOTHING;
    },

    registerMap(file, lines, options = new Map()) {
      const name = matching(file, /^\w[\w.-]{0,100}$/, "a map's file name");
      if ([...FEATURES, ...LAST_FEATURES].some(({ maps }) => maps?.[name]))
        throw new TemplateError(`${name} is one of hawser's own maps`);
      const isOrdered = isTrue(recordOf("registerMap", options, ["ordered"]).ordered ?? true);
      if (!isOrdered) output.items.push({ kind: "map", name, role: "values" });
      addEntries(output, name, readEntries(concat(manyOf(lines), trusted("\n")).pieces), isOrdered);
      return trusted(mapPath(name));
    },

    statusPatch(object, status) {
      const field = (name: string): unknown => fieldOf(object, name) ?? fieldOf(fieldOf(object, "metadata"), name);
      const fields = toJsonValue(status);
      if (!fields || typeof fields !== "object" || Array.isArray(fields)) throw new TemplateError("a status is a dict");
      output.items.push({
        kind: "statusPatch",
        apiVersion: matching(field("apiVersion") ?? "", /^([a-z0-9.-]+\/)?\w+$/, "an apiVersion"),
        resourceKind: matching(field("kind") ?? "", /^\w+$/, "a kind"),
        namespace: textOf(field("namespace") ?? ""),
        name: matching(field("name") ?? "", /^\w[\w.:-]*$/, "an object's name"),
        status: { ...fields },
      });
      return NOTHING;
    },

    servicePort(record) {
      const spec = recordOf("servicePort", record, ["name", "port", "targetPort", "protocol"], ["name", "port"]);
      const protocol = matching(spec.protocol ?? "TCP", /^(TCP|UDP|SCTP)$/, "TCP, UDP or SCTP");
      output.items.push({
        kind: "servicePort",
        name: matching(spec.name, DNS_LABEL, "a port's name"),
        port: portOf(spec.port),
        targetPort: portOrName(spec.targetPort ?? spec.port),
        protocol: protocol as "TCP" | "UDP" | "SCTP",
      });
      return NOTHING;
    },
  };
}
