import { pino } from "pino";
import { Registry } from "prom-client";
import { expect, onTestFinished, test } from "vitest";
import { ApiError } from "../../../shared/io/kube/client.ts";
import { connect } from "../../../shared/io/kube/connection.ts";
import { watch } from "../../../shared/io/kube/watch.ts";
import {
  certificate,
  contour,
  delegation,
  namespace,
  service,
  tlsSecret,
  useCluster,
} from "../../lab/cluster-suite.js";
import { route } from "./support.js";

const lab = useCluster({ agent: [], webhook: [] });
const CRD = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: "tlscertificatedelegations.projectcontour.io" },
  spec: {
    group: "projectcontour.io",
    scope: "Namespaced",
    names: { kind: "TLSCertificateDelegation", plural: "tlscertificatedelegations" },
    versions: [
      {
        name: "v1",
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
      },
    ],
  },
};

const own = (name, values, options) => route(name, values, { className: "hawser", ...options });
const tryOut = (object) => lab.kubernetes.submit(object, "--dry-run=server");

/** Watches delegations with the agent's account, and notes each call. */
async function noteWatch({ refuses }) {
  const options = { kubeconfig: await lab.kubernetes.kubeconfigFor("hawser-agent"), watchTimeout: 1000 };
  const connection = connect(options, pino({ level: "silent" }), new Registry());
  onTestFinished(connection.close);
  const [calls, keys, open] = [[], [], connection.client.open.bind(connection.client)];
  connection.client.open = async (method, path, call) => {
    const resource = path.split("/").at(-1);
    calls.push(`${call.query.watch ? "watch" : "list"} ${resource}`);
    if (resource === refuses) throw new ApiError(403, "forbidden");
    return open(method, path, call);
  };
  await watch(connection, { kind: "TLSCertificateDelegation" }, (key) => keys.push(key));
  return { keys, count: (call) => calls.filter((one) => one === call).length };
}

test("admission goes by Contour's class annotation, and judges Services too", async () => {
  const bad = { "response-timeout": "soon" };
  const refusal = async (object) => (await tryOut(object)).text;
  await expect
    .poll(() => refusal(own("a", { ...bad, "ingress.class": "hawser" }, { className: "other" })))
    .toContain("not a time");
  expect(await refusal(own("b", { ...bad, "ingress.class": "other" }))).toMatch(/^ingress.*created/);
  expect(await refusal(service("c", [], { annotations: contour({ "max-requests": "many" }) })[0])).toContain(
    "not a whole number",
  );
});

test("an absent CRD is asked for once, and a delegation is honoured from when it appears until deleted", async () => {
  const { kubernetes, agent } = lab;
  const [entitled, confined] = [await noteWatch({}), await noteWatch({ refuses: "customresourcedefinitions" })];
  const lent = (name) => own(name, { "tls-cert-namespace": "certs" }, { tls: "wild" });
  const serves = (isLent) =>
    agent.until(`the certificate to be ${isLent ? "lent" : "the default"}`, async () => {
      const { status, certificate: served } = await agent.request("https://lent.test");
      return status === 200 && (served.subject.CN === "lent.test") === isLent;
    });
  await kubernetes.apply(
    namespace("certs"),
    tlsSecret("wild", certificate("lent.test"), { namespace: "certs" }),
    lent("lent"),
  );
  await serves(false);
  expect((await tryOut(lent("next"))).text).toContain("is not delegated");
  await expect.poll(() => confined.count("list tlscertificatedelegations")).toBeGreaterThan(2);
  expect(confined.count("list customresourcedefinitions")).toBe(1);
  expect(entitled.count("list tlscertificatedelegations")).toBe(1);

  await kubernetes.apply(CRD);
  const path = "/apis/projectcontour.io/v1/namespaces/certs/tlscertificatedelegations";
  await agent.until("the CRD", () => kubernetes.api("POST", path, delegation("certs", "wild", ["default"])));
  await serves(true);
  await expect.poll(() => [entitled.keys, confined.keys]).toEqual([["certs/wild"], ["certs/wild"]]);
  await expect.poll(async () => (await tryOut(lent("next"))).text).toMatch(/^ingress.*created/);

  await kubernetes.api("DELETE", `${path}/wild`);
  await serves(false);
});

test("an account that may not list delegations starts without them, and says so", async () => {
  await lab.kubernetes.api("POST", "/api/v1/namespaces/hawser/serviceaccounts", { metadata: { name: "bare" } });
  const lines = [];
  const log = pino({}, { write: (line) => lines.push(line) });
  const options = { kubeconfig: await lab.kubernetes.kubeconfigFor("bare"), watchTimeout: 30_000 };
  const connection = connect(options, log, new Registry());
  await watch(connection, { kind: "TLSCertificateDelegation" }, () => {});
  connection.close();
  expect(lines.join()).toContain("may not list");
});
