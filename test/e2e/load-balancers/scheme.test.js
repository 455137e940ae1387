import { expect, test } from "vitest";
import { AWS, loadBalancer } from "../../lab/load-balancers.js";
import { hawser } from "../../lab/suite.js";
import { granted, useBalancers } from "./support.js";

const unsaid = { "nlb-target-type": "ip", scheme: undefined };
const lab = useBalancers({
  objects: ({ pods: { a } }) => [
    ...loadBalancer("unsaid", 7000, a, { aws: unsaid }),
    ...loadBalancer("public", 7001, a, { aws: { ...unsaid, scheme: "internet-facing" } }),
    ...loadBalancer("plain", 7002, a),
  ],
});
const answers = () => Promise.all([7000, 7001, 7002].map((port) => lab.answer(port)));

test("AWS's annotations without a scheme mean internal, so the port opens only on an internal installation", async () => {
  expect(await answers()).toEqual(["", "a", "a"]);
  expect(await lab.proxy.finding("InvalidAnnotation", "default/unsaid")).toContain(`${AWS}scheme: is missing`);
  await lab.proxy.apply(granted({ internal: true }));
  await expect.poll(answers).toEqual(["a", "a", "a"]);
});

const aws = { type: "external", "nlb-target-type": "ip", "eip-allocations": "eipalloc-0123456789abcdef0" };
const [onAws] = loadBalancer("db", 7000, [], { aws, spec: { loadBalancerClass: undefined } });
const run = (...args) => hawser([...args, "-"], { input: JSON.stringify([granted(), onAws]) });

test("a missing scheme refuses no Service that AWS serves", () => {
  expect(run("check")).toMatchObject({ status: 0 });
});

test("migrate names a Service that the move would close", () => {
  const { objects } = JSON.parse(run("migrate", "--load-balancers", "--format=json").stdout);
  const { verdict, notes } = objects.find(({ name }) => name === "db");
  expect([verdict, notes[0].message]).toEqual(["blocking", expect.stringContaining("scheme: is missing")]);
});
