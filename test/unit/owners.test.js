import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { OwnersKeeper } from "../../agent/owners.ts";
import { Cluster } from "../../shared/app/cluster.ts";
import { readConfiguration } from "../../shared/app/controller-map.ts";
import { Desired } from "../../shared/app/desired.ts";
import { UNCONFIGURED } from "../../shared/app/in-force.ts";
import { MOST_MARKS, parseRecord, printRecord, withinLimit } from "../../shared/app/owners-record.ts";
import { wildcardOver } from "../../shared/base/addresses.ts";
import { isError } from "../../shared/base/findings.ts";
import { finish } from "../../shared/base/work.ts";
import { isServing } from "../../shared/sources/ingress/names.ts";
import { verdictOn } from "../../webhook/verdict.ts";
import { anObject } from "../lab/arbitraries.js";
import { backend, ingress, nginxIngress } from "../lab/objects.js";
import { runs } from "../lab/seed.js";
import { RUNTIME, store } from "./model.js";

const SHARED = { security: { sharedHosts: [{ hosts: ["*"] }] } };
const site = (namespace, created, options) =>
  nginxIngress(options?.name ?? "site", { namespace, created, host: "shop.test", ...options });

/** The agent's passes, without HAProxy. Replicas that are given the same `stored` share their record. */
function replica(settings = {}, stored = {}, options = {}) {
  const desired = new Desired(new Cluster(options), RUNTIME);
  const { cluster } = desired;
  const configure = (next) =>
    cluster.configuration.set(readConfiguration({ "settings.yaml": JSON.stringify(next) }, {}).configuration);
  configure(settings);
  const save = (print) => Object.assign(stored, { text: print() ?? stored.text });
  const keeper = new OwnersKeeper(cluster, { load: () => stored.text, save }, {});
  return {
    desired,
    cluster,
    settings,
    stored,
    configure,
    recorded: () => parseRecord(stored.text).marks.length,
    apply(...objects) {
      store(cluster, ...objects);
      keeper.load();
      desired.settle();
      finish(keeper.note());
      keeper.save();
    },
    routes: (name = "shop.test") =>
      cluster.ingresses.hosts
        .get(name)
        .routes.filter(({ target }) => target)
        .map(({ path, ingress: { ref } }) => `${path} ${ref.namespace}`),
    speaker: (name = "shop.test") => cluster.ingresses.hosts.get(name).owners[0]?.ref.namespace,
  };
}

describe("a claim that served nothing earns no turn:", () => {
  test.each([
    ["a canary", { nginx: { canary: "true" } }],
    ["a TLS entry", { host: "", spec: { tls: [{ hosts: ["shop.test"] }] } }],
    ["an alias of a host that is another's", { host: "taken.test", nginx: { "server-alias": "shop.test" } }],
  ])("%s", (_, dormant) => {
    const agent = replica();
    agent.apply(site("first", "2000", { host: "taken.test" }), site("rival", "2010", dormant));
    agent.apply(site("shop", "2020"));
    agent.apply(site("rival", "2010"));
    expect(agent.routes()).toEqual(["/ shop"]);
  });
});

test("a namespace keeps its host while it moves it to a new Ingress", () => {
  const agent = replica();
  agent.apply(site("shop", "2020"));
  agent.apply(site("rival", "2010"), site("shop", "2030", { name: "next" }));
  agent.apply(site("shop", "2020", { host: "old.test" }));
  expect(agent.routes()).toEqual(["/ shop"]);
});

test("without a record, a rule that lost to an alias does not block the rule of the alias's namespace", () => {
  const agent = replica();
  const main = site("shop", "2010", { name: "main", host: "main.test", nginx: { "server-alias": "shop.test" } });
  agent.apply(main, site("rival", "2020"), site("shop", "2030", { paths: ["/own"] }));
  expect(agent.routes()).toEqual(["/own shop"]);
});

test("an edit takes neither the certificate of a name nor the default backend from rules without a host", () => {
  const hostless = (namespace, created, spec) => site(namespace, created, { host: "", paths: [`/${namespace}`], spec });
  const spec = { tls: [{ hosts: ["shop.test"] }], defaultBackend: backend("web") };
  const agent = replica();
  agent.apply(hostless("rival", "2010"), hostless("shop", "2020", spec));
  agent.apply(hostless("rival", "2010", spec));
  expect([agent.speaker(), agent.routes("*").at(-1)]).toEqual(["shop", "/ shop"]);
});

describe("below a wildcard", () => {
  const APP = "app.shop.test";
  const wild = site("shop", "2020", { host: "*.shop.test" });
  const asRule = { host: APP };
  const asAlias = { host: "main.test", nginx: { "server-alias": APP } };
  const asWww = { host: `www.${APP}`, nginx: { "from-to-www-redirect": "true" } };
  const WAYS = Object.entries({ "a rule": asRule, "an alias": asAlias, "a www name": asWww });
  const PAIRS = WAYS.flatMap(([own, how]) => WAYS.map(([other, theirs]) => [own, other, how, theirs])).filter(
    ([, , how, theirs]) => how === asRule || how !== theirs,
  );
  const solver = (namespace) =>
    site(namespace, "2000", { name: "cm-acme-http-solver-a", host: APP, paths: ["/.well-known/acme-challenge/a"] });
  const conflicts = ({ cluster }) =>
    cluster.ingresses.hosts.get(APP).findings.filter(({ code }) => code === "HostConflict");

  /** The edit passes the webhook and gives `speaker` the name: at once, once recorded, and for an agent that missed it. */
  function expectAfter(agent, edit, previous, speaker) {
    const late = replica(agent.settings, { ...agent.stored });
    expect(verdictOn(agent.cluster, "", edit, previous).filter(isError)).toEqual([]);
    for (const one of [agent, late]) {
      one.apply(
        agent.cluster.objects.Ingress.entries().map(([, object]) => object),
        edit,
      );
      for (let pass = 0; pass < 3; pass += 1) {
        expect(one.speaker(APP), `pass ${pass}`).toBe(speaker);
        one.apply();
      }
    }
  }

  function waiting(owner, claim, settings) {
    const agent = replica(settings);
    agent.apply(owner);
    agent.apply(site("attic", "2010", claim));
    agent.apply();
    return agent;
  }

  test.each(PAIRS)("the owner adds %s where %s was refused", (_own, _other, how, theirs) => {
    expectAfter(waiting(wild, theirs), site("shop", "2030", { name: "app", ...how }), undefined, "shop");
  });

  test.each(PAIRS)("the owner narrows it to %s where %s was refused", (_own, _other, how, theirs) => {
    expectAfter(waiting(wild, theirs), site("shop", "2020", how), wild, "shop");
  });

  test.each(PAIRS)("the owner widens %s where %s was refused", (_own, _other, how, theirs) => {
    const narrow = site("shop", "2020", how);
    expectAfter(waiting(narrow, theirs), wild, narrow, undefined);
  });

  test("a namespace that waited for the wildcard gets it without the name that the owner kept", () => {
    const agent = waiting(wild, { host: "*.shop.test" });
    expectAfter(agent, site("shop", "2020", asRule), wild, "shop");
    expect(agent.speaker("*.shop.test")).toBe("attic");
  });

  test("the owner keeps a name's certificate when it drops the wildcard for rules without a host", () => {
    const hostless = (path) => ({ host: "", paths: [path], spec: { tls: [{ hosts: [APP] }] } });
    expectAfter(waiting(wild, hostless("/a")), site("shop", "2020", hostless("/b")), wild, "shop");
  });

  test("the owner's new name has its aliases and its solver, and the refused namespace has neither", () => {
    const agent = waiting(wild, { host: APP, nginx: { "server-alias": "theirs.test" } });
    const app = site("shop", "2030", { name: "app", host: APP, nginx: { "server-alias": "ours.test" } });
    agent.apply(app, solver("attic"), solver("shop"));
    const { hosts } = agent.cluster.ingresses;
    expect([agent.speaker("ours.test"), hosts.get("theirs.test")]).toEqual(["shop", undefined]);
    expect(hosts.get(APP).challenges.map(({ ingress: { ref } }) => ref.namespace)).toEqual(["shop"]);
  });

  test("a refused claim does not block a namespace that the admin invited, whose name the owner cannot take", () => {
    const agent = waiting(wild, asRule, { security: { sharedHosts: [{ hosts: [APP], namespaces: ["team"] }] } });
    expectAfter(agent, site("team", "2030", asRule), undefined, "team");
    agent.apply(site("shop", "2020", asRule));
    expect(agent.routes(APP)).toEqual(["/ team"]);
  });

  test.each([
    ["exclusive", {}, ["/ shop"]],
    ["shared", { profiles: { "ingress-nginx": { hostOwnership: "shared" } } }, ["/x attic", "/ shop"]],
  ])("without a record, the owner speaks for a name that is %s", (_, settings, routes) => {
    const agent = replica(settings);
    const refused = site("attic", "2025", { host: APP, paths: ["/", "/x"] });
    for (const objects of [[wild, refused, site("shop", "2030", { name: "app", host: APP })], [], []]) {
      agent.apply(objects);
      expect([agent.speaker(APP), agent.routes(APP)]).toEqual(["shop", routes]);
    }
    agent.cluster.set("Ingress", "shop/site", undefined);
    agent.apply();
    expect(agent.speaker(APP)).toBe("shop");
  });

  test.each([
    ["an alias", { "server-alias": "ours.test" }, "ours.test"],
    ["a www redirect", { "from-to-www-redirect": "true" }, `www.${APP}`],
  ])("a refused claim does not get %s", (_, nginx, name) => {
    const agent = waiting(wild, { host: APP, nginx });
    expect(agent.cluster.ingresses.hosts.get(name)).toBeUndefined();
    agent.apply(site("shop", "2030", { name: "app", host: name, nginx: { "server-alias": "more.test" } }));
    expect([agent.routes(name), agent.routes("more.test")]).toEqual([["/ shop"], ["/ shop"]]);
  });

  test("nor does one that an alias refuses, and a wildcard can be the alias of a name below it", () => {
    const owner = site("shop", "2020", { host: APP, nginx: { "server-alias": "ours.test, *.shop.test" } });
    const agent = waiting(owner, { host: "ours.test", nginx: { "server-alias": "theirs.test" } });
    expect([agent.speaker("ours.test"), agent.speaker("*.shop.test")]).toEqual(["shop", "shop"]);
    expect(agent.cluster.ingresses.hosts.get("theirs.test")).toBeUndefined();
  });

  test("every refused namespace is told of the wildcard", () => {
    const agent = waiting(wild, asRule);
    agent.apply(site("cellar", "2015", asRule));
    const told = expect.stringContaining("*.shop.test in Ingress shop/site");
    expect(conflicts(agent).map(({ message }) => message)).toEqual([told, told]);
  });
});

describe("on a shared host", () => {
  const [speaker, guest] = [site("speaker", "2010"), site("guest", "2020", { paths: ["/api"] })];

  test("neither the speaker nor an earlier guest takes a later guest's path, also after a restart", () => {
    const agent = replica(SHARED);
    agent.apply(speaker, guest, site("early", "2015", { paths: ["/early"] }));
    const restarted = replica(SHARED, agent.stored);
    restarted.apply(
      site("speaker", "2010", { paths: ["/", "/api"] }),
      site("early", "2015", { paths: ["/api/"] }),
      guest,
    );
    expect(restarted.routes()).toEqual(["/api guest", "/ speaker"]);
  });

  test("a guest does not come to speak through an older Ingress, and the webhook lets it join", () => {
    const [apart, joined] = ["own.test", "shop.test"].map((host) =>
      site("guest", "2000", { name: "elder", host, paths: ["/x"] }),
    );
    const agent = replica(SHARED);
    agent.apply(speaker, guest, apart);
    expect(verdictOn(agent.cluster, "", joined, apart)).toEqual([]);
    agent.apply(joined);
    expect([agent.speaker(), agent.routes()]).toEqual(["speaker", ["/api guest", "/x guest", "/ speaker"]]);
  });
});

test("a replica that saw another order follows the record", () => {
  const [leader, follower] = [replica(), replica()];
  follower.apply(site("rival", "2010"));
  leader.apply(site("shop", "2020"));
  follower.stored.text = leader.stored.text;
  follower.apply(site("shop", "2020"));
  expect(follower.routes()).toEqual(["/ shop"]);
});

test.each([undefined, "damaged", "2 from a-later-release"])("with the record %j, age decides", (text) => {
  const agent = replica({}, { text });
  agent.apply(site("shop", "2020"), site("elder", "2010"));
  expect(agent.routes()).toEqual(["/ elder"]);
});

test("a time without usable settings costs nobody a host", () => {
  const agent = replica();
  agent.apply(site("shop", "2020"));
  agent.apply(site("rival", "2010"));
  const configuration = agent.cluster.configuration.get();
  for (const next of [UNCONFIGURED, configuration]) {
    agent.cluster.configuration.set(next);
    agent.apply();
    agent.apply();
  }
  expect(agent.routes()).toEqual(["/ shop"]);
});

describe("a namespace that is not served for a moment", () => {
  const NO_CLASS = { classes: { other: "standard" } };
  const unserved = (options) => site("shop", "2020", { className: "other", ...options });
  const speakerOf = ({ cluster }, name) => cluster.ingresses.hosts.get(name)?.owners[0]?.ref.namespace;
  const inTurn = (agent, ...steps) => {
    for (const objects of steps) for (const batch of [objects, []]) agent.apply(batch);
    return agent;
  };

  /** Returns the agent that ran throughout, and one that started during the moment. */
  function across({ settings = {}, options, steps, meanwhile = settings, begin = [], end = [] }) {
    const running = inTurn(replica(settings, {}, options), ...steps);
    running.configure(meanwhile);
    inTurn(running, begin);
    const restarted = inTurn(replica(meanwhile, { ...running.stored }, options), [...steps.flat(), ...begin]);
    for (const agent of [running, restarted]) agent.configure(settings);
    return [running, restarted].map((agent) => inTurn(agent, end));
  }

  test.each([
    ["a rule", {}],
    ["a wildcard", { host: "*.shop.test" }, "*.shop.test"],
    ["an alias", { host: "main.test", nginx: { "server-alias": "shop.test" } }],
    ["a www name", { host: "www.shop.test", nginx: { "from-to-www-redirect": "true" } }],
  ])("keeps %s while its class is missing", (_, claim, host = "shop.test") => {
    const steps = [[site("shop", "2020", claim)], [site("attic", "2010", { host })]];
    expect(across({ steps, meanwhile: NO_CLASS }).map((agent) => agent.speaker(host))).toEqual(["shop", "shop"]);
  });

  test("keeps the names below its wildcard, a certificate and the default backend", () => {
    const spec = { tls: [{ hosts: ["shop.test"] }], defaultBackend: backend("web") };
    const hostless = (namespace, created, spec) =>
      site(namespace, created, { host: "", paths: [`/${namespace}`], spec });
    const steps = [
      [
        hostless("attic", "2010"),
        hostless("shop", "2020", spec),
        site("shop", "2020", { name: "w", host: "*.w.test" }),
      ],
      [hostless("attic", "2010", spec), site("attic", "2010", { name: "w", host: "a.w.test" })],
    ];
    for (const agent of across({ steps, meanwhile: NO_CLASS })) {
      expect([agent.speaker(), agent.routes("*").at(-1), agent.routes("a.w.test")]).toEqual(["shop", "/ shop", []]);
    }
  });

  const defaultClass = (isDefault) => ({
    kind: "IngressClass",
    metadata: { name: "nginx", annotations: { "ingressclass.kubernetes.io/is-default-class": String(isDefault) } },
  });
  const labelled = (labels) => ["shop", "attic"].map((name) => ({ kind: "Namespace", metadata: { name, labels } }));
  test.each([
    {
      cause: "there is no default class",
      settings: { classes: { nginx: "ingress-nginx", other: "standard" } },
      claim: { className: null },
      begin: [defaultClass(false)],
      end: [defaultClass(true)],
    },
    {
      cause: "the selector leaves it out",
      options: { watchNamespaceSelector: { matchLabels: { on: "yes" }, matchExpressions: [] } },
      begin: labelled({}),
      end: labelled({ on: "yes" }),
    },
    { cause: "a policy denies the host", meanwhile: { policies: [{ name: "p", hosts: ["else.test"] }] } },
  ])("keeps its host while $cause", ({ claim, ...moment }) => {
    const steps = [[...(moment.end ?? []), site("shop", "2020", claim)], [site("attic", "2010", claim)]];
    expect(across({ steps, ...moment }).map((agent) => agent.speaker())).toEqual(["shop", "shop"]);
  });

  test.each([
    ["its class", NO_CLASS],
    ["the invitation", {}],
  ])("keeps its path on a shared host while %s is missing", (_, meanwhile) => {
    const early = (...paths) => site("early", "2015", { paths });
    const steps = [
      [site("speaker", "2010"), early("/e"), site("guest", "2020", { paths: ["/api"] })],
      [early("/e", "/api")],
    ];
    for (const agent of across({ settings: SHARED, steps, meanwhile })) {
      expect(agent.routes()).toEqual(["/api guest", "/e early", "/ speaker"]);
    }
  });

  test.each([
    ["its name", "shop.test", "shop.test", "shop.test"],
    ["a name below its wildcard", "*.shop.test", "a.shop.test", "a.shop.test"],
    ["a wildcard above its name", "a.shop.test", "*.shop.test", "*.shop.test"],
  ])("blocks nobody, and does not come back to take %s", (_, own, host, name) => {
    const steps = [[site("shop", "2020", { host: own })], [unserved({ host: own })], [site("next", "2030", { host })]];
    const running = inTurn(replica(), ...steps.slice(0, 2));
    const restarted = inTurn(replica({}, { ...running.stored }), steps.flat());
    expect(verdictOn(running.cluster, "", steps[2][0])).toEqual([]);
    for (const agent of [inTurn(running, steps[2]), restarted]) {
      expect(agent.recorded()).toBe(1);
      inTurn(agent, steps[0]);
      expect(agent.speaker(name)).toBe("next");
      if (!own.startsWith("*")) expect(speakerOf(agent, own)).not.toBe("shop");
    }
  });

  test("does not come back to take a path that another has spelt differently since", () => {
    const api = { paths: ["/api"] };
    const speaker = (...paths) => [site("speaker", "2010", { paths })];
    const guest = [site("shop", "2020", api)];
    const agent = inTurn(replica(SHARED), speaker("/"), guest, [unserved(api)], speaker("/", "/api/"), guest);
    expect(agent.routes()).toEqual(["/api/ speaker", "/ speaker"]);
  });

  test("has a turn only if it was served, and only while it names the host", () => {
    const agent = inTurn(replica(), [unserved()]);
    expect(agent.recorded()).toBe(0);
    expect(inTurn(agent, [site("shop", "2020")], [unserved()]).recorded()).toBe(1);
    expect(inTurn(agent, [unserved({ host: "else.test" })]).recorded()).toBe(0);
    inTurn(agent, [site("shop", "2020")], [unserved()]).cluster.set("Ingress", "shop/site", undefined);
    expect(inTurn(agent, []).recorded()).toBe(0);
  });

  test("finds every route as it was, whatever the objects", () => {
    const batches = fc.array(fc.array(anObject, { minLength: 1, maxLength: 12 }), { minLength: 1, maxLength: 4 });
    fc.assert(
      fc.property(fc.constantFrom({}, SHARED), batches, (settings, steps) => {
        const { items } = inTurn(replica(settings), ...steps).desired;
        const agents = across({ settings, steps, meanwhile: { classes: { unused: "standard", idle: "standard" } } });
        for (const { desired } of agents) expect(desired.items).toEqual(items);
      }),
      { numRuns: runs(8) },
    );
  });
});

test("recording what is served changes nothing, and a new replica gets the same from the record", () => {
  const batches = fc.array(fc.array(anObject, { minLength: 1, maxLength: 12 }), { minLength: 1, maxLength: 4 });
  const routing = ({ desired }) => new Map([...desired.items].filter(([, { kind }]) => kind !== "finding"));
  fc.assert(
    fc.property(fc.constantFrom({}, SHARED), batches, (settings, changes) => {
      const agent = replica(settings);
      for (const objects of changes) {
        agent.apply(objects);
        const served = routing(agent);
        agent.apply();
        expect(routing(agent)).toEqual(served);
      }
      const fresh = replica(settings, { ...agent.stored });
      fresh.apply(...changes);
      expect(fresh.desired.items).toEqual(agent.desired.items);
    }),
    { numRuns: runs(8) },
  );
});

test("no edit takes a name from another namespace", () => {
  const NAMES = ["a.shop.test", "b.shop.test", "*.shop.test", "www.a.shop.test"];
  const ways = (host) => [
    { host },
    { host, className: "other" },
    { host, nginx: { canary: "true" } },
    { host, nginx: { "from-to-www-redirect": "true" } },
    { host, nginx: { "server-alias": NAMES[1] } },
    { host: "", spec: { tls: [{ hosts: [host] }] } },
  ];
  const anEdit = fc.tuple(fc.constantFrom("x", "y", "z"), fc.nat(1), fc.constantFrom(...NAMES.flatMap(ways)));
  fc.assert(
    fc.property(fc.array(anEdit, { minLength: 10, maxLength: 10 }), (edits) => {
      const agent = replica();
      const speakerOf = (name) => [agent.cluster.ingresses.hosts.get(name)].find(isServing)?.owners[0].ref.namespace;
      const holders = () => NAMES.map((name) => speakerOf(name) ?? speakerOf(wildcardOver(name)));
      for (const [namespace, number, how] of edits) {
        const created = String(2000 + edits.findIndex(([other, at]) => other === namespace && at === number));
        const before = holders();
        agent.apply(site(namespace, created, { name: `site-${number}`, ...how }));
        agent.apply();
        const after = holders();
        expect(before.map((holder, at) => (holder && holder !== namespace ? holder : after[at]))).toEqual(after);
      }
    }),
    { numRuns: runs(60) },
  );
});

test("a new host, and the record that follows, cost the same whatever the number below a shared wildcard", () => {
  const workFor = (size) => {
    const agent = replica(SHARED);
    const tenant = (n) => ingress("site", { namespace: `team-${n}`, host: `${n}.apps.test` });
    agent.apply(ingress("platform", { host: "*.apps.test" }), ...Array.from({ length: size }, (_, n) => tenant(n)));
    agent.apply();
    const before = agent.cluster.graph.computations;
    agent.cluster.set("Ingress", "team-0/site", undefined);
    agent.apply(tenant("new"));
    agent.apply();
    return agent.cluster.graph.computations - before;
  };
  expect(workFor(100)).toBe(workFor(5));
});

test("a full record fits a ConfigMap, and a namespace that floods it loses only its own last entries", () => {
  const marks = new Array(MOST_MARKS).fill(replica().cluster.ingresses.seniority.markOf("shop.test", "shop"));
  expect(printRecord({ salt: "s".repeat(16), marks }).length).toBeLessThan(2 ** 20);
  const held = [..."fffffffab"].map((namespace, mark) => ({ namespace, mark }));
  expect(withinLimit(held, 5).map(({ mark }) => mark)).toEqual([0, 1, 2, 7, 8]);
});
