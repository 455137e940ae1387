import { z } from "zod";
import type { Service } from "../base/objects.ts";
import { InvalidValue, type Parser } from "../base/parser.ts";
import { globs, namespacedName, parsed, section } from "./values.ts";

export const portRange: Parser<{ from: number; to: number }> = {
  accepts: "a port, or a range such as 7000-7999",
  parse(text) {
    const [, low, high = low] = /^(\d{1,5})(?: ?- ?(\d{1,5}))?$/.exec(text) ?? [];
    const [from, to] = [Number(low), Number(high)];
    if (!(from >= 1 && from <= to && to <= 65_535)) throw new InvalidValue("not a port or a rising range");
    return { from, to };
  },
};

const certificate = z.preprocess(
  (value) => (typeof value === "string" ? { secret: value } : value),
  z.strictObject({ secret: namespacedName, namespaces: globs.default([]) }),
);

export const loadBalancersSchema = section({
  className: z.string().min(1).default("hawser.dev/haproxy"),
  grants: z.array(z.strictObject({ namespaces: globs.min(1), ports: z.array(parsed(portRange)).min(1) })).default([]),
  internal: z.boolean().default(false),
  certificates: z.record(z.string(), certificate).default({}),
});

export function isOwnLoadBalancer({ spec }: Service, settings: { loadBalancers: { className: string } }): boolean {
  return spec?.type === "LoadBalancer" && spec.loadBalancerClass === settings.loadBalancers.className;
}
