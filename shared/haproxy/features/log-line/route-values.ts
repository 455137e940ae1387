import { cfg, queryEscape } from "../../../base/printer.ts";
import { type RouteValue, routeValues } from "../../../routing/text.ts";
import { routeValue } from "../../feature.ts";
import type { Line } from "./line.ts";

/** A route's key, to its values. */
export const ROUTE_VALUES_MAP = "logged-routes.map";

const NO_ROUTE = routeValues({ namespace: "", name: "" }, undefined, "", "_");
const FIELDS = Object.keys(NO_ROUTE) as RouteValue[];
/** The others are made of the names of objects. */
const FREE_TEXTS: RouteValue[] = ["routePath", "routeHost"];
/** An entry of a map has a limit. */
const LONGEST = 1000;

export function recordOf(values: Record<RouteValue, string>): string {
  return FIELDS.map((field) => queryEscape(values[field].slice(0, LONGEST))).join("|");
}

export function routeItem(line: Line, field: RouteValue): string {
  const lookUp = cfg`set-var(txn.line_route) ${routeValue(ROUTE_VALUES_MAP)}`;
  line.run("arrival", cfg`set-var(txn.line_route) ${`str(${recordOf(NO_ROUTE)})`}`);
  // Twice, since a route can go while its request runs, and a rewrite can lead to another.
  line.run("routed", lookUp);
  line.run("response", lookUp);
  const value = `var(txn.line_route),field(${FIELDS.indexOf(field) + 1},|)`;
  return FREE_TEXTS.includes(field) ? line.text("response", `${value},url_dec(1)`) : `%{-M}[${value}]`;
}
