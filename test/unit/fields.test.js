// Which key sets which field, as denials, conflicts and `explain` rely on it.
import { isDeepStrictEqual } from "node:util";
import { expect, test } from "vitest";
import { FEATURES, fieldsOf, LISTED } from "../../shared/annotations/catalog.ts";
import { defineFeature, key } from "../../shared/annotations/declare.ts";
import { FeatureReading } from "../../shared/annotations/reading.ts";
import { translate } from "../../shared/annotations/translate.ts";
import { judge } from "../../shared/app/judge.ts";
import { integer } from "../../shared/base/parser.ts";
import { FIELD_NAMES, fieldOf, valueAt } from "../../shared/routing/fields.ts";
import { DEFAULT_SETTINGS } from "../../shared/settings/schema.ts";
import { chance } from "../lab/generated/chance.js";
import { clusterOf, Tenant } from "../lab/generated/tenants.js";
import { CONTOUR, ingress, NGINX, service } from "../lab/objects.js";
import { runs, timeLimit } from "../lab/seed.js";

const configuration = (configMap = {}) => ({ settings: DEFAULT_SETTINGS, configMap });
const settersOf = (field, options, configMap) =>
  translate(ingress("a", options), configuration(configMap))
    .setBy.filter((one) => one.field === field)
    .map(({ from, key: name }) => `${from} ${name.replace(NGINX, "")}`);

test("a value knows the key that set it, under the name that was written", () => {
  const configMap = { "whitelist-source-range": "10.0.0.0/8", "proxy-body-size": "1m" };
  expect(settersOf("allowedSources", {})).toEqual([]);
  expect(settersOf("allowedSources", {}, configMap)).toEqual(["config-map whitelist-source-range"]);
  const nginx = { "whitelist-source-range": "10.1.0.0/16", "proxy-body-size": "bad" };
  expect(settersOf("allowedSources", { nginx }, configMap)).toEqual(["annotation whitelist-source-range"]);
  expect(settersOf("bodyLimit", { nginx }, configMap)).toEqual(["config-map proxy-body-size"]);
});

test("a key that is overridden, or lacks what it needs, set nothing", () => {
  const nginx = { satisfy: "any", "configuration-snippet": "satisfy all;", "cors-max-age": "5" };
  expect(settersOf("satisfyAny", { nginx })).toEqual(["annotation configuration-snippet"]);
  expect(settersOf("cors.maxAge", { nginx })).toEqual([]);
});

test("an annotation changes no field that it or a key of its feature has not declared", {
  timeout: timeLimit(90_000),
}, () => {
  const [tenant, cluster] = [new Tenant(chance()), clusterOf()];
  const translated = (object, profile) => translate(object, cluster.configuration.get(), profile);
  const [undeclared, seen, turns] = [new Set(), new Set(), new Map()];
  for (const object of [...tenant.some(runs(60)), ...tenant.rest()]) {
    const profile = cluster.profileOf(object);
    const whole = translated(object, profile);
    for (const annotation of Object.keys(object.metadata.annotations)) {
      // The objects for the rare annotations repeat the common ones many times over.
      turns.set(annotation, (turns.get(annotation) ?? 0) + 1);
      if (turns.get(annotation) > runs(12)) continue;
      const { [annotation]: _value, ...annotations } = object.metadata.annotations;
      const rest = translated({ ...object, metadata: { ...object.metadata, annotations } }, profile);
      const setters = [...whole.setBy, ...rest.setBy];
      const own = [
        ...fieldsOf(annotation),
        ...setters.filter((one) => one.key === annotation).map(({ field }) => field),
      ];
      for (const field of FIELD_NAMES.filter(
        (one) => !isDeepStrictEqual(valueAt(whole.policy, one), valueAt(rest.policy, one)),
      )) {
        // A key may also switch another on or off, which then answers for its own field.
        const isOthers = setters.some((one) => fieldOf(one.field) === field && one.key !== annotation);
        if (own.map(fieldOf).includes(field)) seen.add(annotation);
        else if (!isOthers && !field.endsWith("closed") && field !== "canary") undeclared.add(`${annotation} ${field}`);
      }
    }
  }
  expect([...undeclared]).toEqual([]);
  expect(seen.size).toBeGreaterThan(120);
});

test("only keys that hold many things, or that are about no traffic, declare no field", () => {
  const silent = LISTED.filter(({ annotation, key: one }) => !one.noEffect && fieldsOf(annotation).length === 0);
  const names = silent.filter(({ feature }) => feature.title !== "AWS's own resources").map(({ key: one }) => one.name);
  expect(names.sort()).toEqual([
    "backend-config-snippet",
    "configuration-snippet",
    "ingress.class",
    "ingress.class",
    "internal",
    "scheme",
    "server-snippet",
    "target-group-attributes",
  ]);
});

test("a key can go on several kinds", () => {
  const definition = defineFeature({
    title: "Both",
    on: ["Ingress", "Service"],
    keys: { time: key("time", integer(1), "A timeout.") },
    sets: "timeouts.server",
    translate: ({ time }) => ({ timeouts: { server: time } }),
  });
  const feature = { ...definition, dialect: FEATURES[0].dialect };
  const spellings = new Map([[feature.keys.time, [{ annotation: "time", value: "5" }]]]);
  for (const object of [ingress("a"), service("a")[0]]) {
    const { policy, setBy } = new FeatureReading({ ...configuration(), object, spellings }, feature).translate();
    expect([policy, setBy.map(({ field }) => field)]).toEqual([{ timeouts: { server: 5 } }, ["timeouts.server"]]);
  }
  const annotations = { [`${CONTOUR}ingress.class`]: "contour" };
  const codesOn = (object) => judge(clusterOf(), object).map(({ code }) => code);
  expect(codesOn(ingress("a", { annotations }))).toEqual([]);
  expect(codesOn({ kind: "HTTPProxy", metadata: { name: "a", namespace: "a", annotations } })).toEqual(["NotServed"]);
  expect(judge(clusterOf(), service("a", [], { annotations })[0])[0].message).toContain("Ingress or the HTTPProxy");
});

test("a bad value of a new key closes what its field would have guarded", () => {
  const { keys } = defineFeature({
    title: "New",
    keys: Object.fromEntries(["route", "host", "plain"].map((name) => [name, key(name, integer(1), "New.")])),
    sets: { route: "clientLimits.connections", host: "host.clientCertificate", plain: "bodyLimit" },
  });
  expect(Object.values(keys).map(({ guard }) => guard)).toEqual(["route", "host", undefined]);
});
