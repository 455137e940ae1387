// A value that many routes have is stored once, so each further route adds few entries, and a change of it one for each.
import { expect, test } from "vitest";
import { configMap, controllerMap, nginxIngress, secret, service } from "../lab/objects.js";
import { desiredUnder } from "./model.js";

const many = (count, textOf) => Array.from({ length: count }, (_, number) => textOf(number));
const networks = (count) => many(count, (number) => `10.${number >> 6}.${(number % 64) * 4}.0/23`).join();
const headers = (count, value) => Object.fromEntries(many(count, (number) => [`X-Header-${number}`, value]));
const snippet = (count, value) =>
  many(count, (number) => `more_set_headers "X-Header-${number}: ${value}";`).join("\n");
const addHeaders = (count, value) => ({
  keys: { "add-headers": "hawser/added" },
  objects: [configMap("added", headers(count, value), { namespace: "hawser" })],
});

/** Each gives the keys of the ConfigMap, annotations and other objects for a value with so many members. */
const CASES = {
  "whitelist-source-range": (count) => ({ keys: { "whitelist-source-range": networks(count) } }),
  "denylist-source-range": (count) => ({ keys: { "denylist-source-range": networks(count) } }),
  "limit-whitelist": (count) => ({ nginx: { "limit-rps": "5", "limit-whitelist": networks(count) } }),
  "cors-allow-origin": (count) => ({
    nginx: { "enable-cors": "true", "cors-allow-origin": many(count, (number) => `https://${number}.test`).join() },
  }),
  "fixed add-headers": (count) => addHeaders(count, "fixed"),
  "add-headers with a variable": (count) => addHeaders(count, "$host"),
  "location-snippet": (count) => ({ keys: { "location-snippet": `${snippet(count, "$host")} set $a b;` } }),
  "configuration-snippet": (count) => ({ nginx: { "configuration-snippet": snippet(count, "$host") } }),
  "auth-secret": (count) => ({
    nginx: { "auth-type": "basic", "auth-secret": "users" },
    objects: [secret("users", { auth: many(count, (number) => `user-${number}:{PLAIN}secret`).join("\n") })],
  }),
};

function storedBytes({ keys = {}, nginx, objects = [] }, routes) {
  const ingresses = many(routes, (number) => nginxIngress(`site-${number}`, { nginx }));
  const { items } = desiredUnder(controllerMap({}, keys), [service("web"), objects, ingresses]);
  const entries = [...items.values()].filter(({ kind }) => kind === "entry");
  return entries.reduce((sum, { key, value }) => sum + key.length + value.length, 0);
}

test.each(Object.entries(CASES))("%s costs each further route as much, however long it is", (_, sized) => {
  const [short, long] = [1, 100].map((count) => [1, 11].map((routes) => storedBytes(sized(count), routes)));
  const [ofShort, ofLong] = [short, long].map(([one, eleven]) => (eleven - one) / 10);
  expect(long[0] - short[0], "the value is in effect").toBeGreaterThan(1000);
  expect(ofLong).toBeLessThan(ofShort + 100);
});
