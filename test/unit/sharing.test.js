// Objects with the same annotations share one translation, where that changes nothing.
import { expect, test } from "vitest";
import { translate as translateObject } from "../../shared/annotations/translate.ts";
import { PROFILE_NAMES } from "../../shared/settings/profiles.ts";
import { chance } from "../lab/generated/chance.js";
import { clusterOf, Tenant } from "../lab/generated/tenants.js";
import { ingress, service } from "../lab/objects.js";
import { runs } from "../lab/seed.js";

const { settings: shared, configMap } = clusterOf().configuration.get();

function translate(object, settings, profile = "ingress-nginx") {
  return translateObject(object, { settings, configMap }, settings.profiles[profile]);
}

const annotated = (object, annotations, namespace) => ({
  ...object,
  metadata: { ...object.metadata, namespace, annotations: Object.fromEntries(annotations) },
});

test("an object gets the translation that it would get alone, after another with the same annotations", () => {
  const objects = new Tenant(chance()).some(runs(30));
  for (const object of objects) {
    const other = objects.findLast(({ kind }) => kind === object.kind);
    const all = Object.entries(object.metadata.annotations);
    for (const annotations of [all, ...all.map((one) => [one])]) {
      translate(annotated(object, annotations, "first"), shared);
      const twin = annotated(other, annotations, "second");
      const alone = { ...shared, profiles: structuredClone(shared.profiles) };
      expect(translate(twin, shared), JSON.stringify(annotations)).toEqual(translate(twin, alone));
    }
  }
});

// A feature that looks at the object while none of its keys is set would end the sharing for all.
test.each(PROFILE_NAMES)("plain objects share one policy under the %s profile", (profile) => {
  const nginx = { "proxy-read-timeout": "30" };
  for (const create of [(name) => ingress(name, { nginx }), (name) => service(name)[0]]) {
    const [one, other] = ["one", "other"].map((name) => translate(create(name), shared, profile).policy);
    expect(other).toBe(one);
  }
});
