import { expect, test } from "vitest";
import { loadBalancer } from "../../lab/load-balancers.js";
import { CLIENT } from "../../lab/suite.js";
import { useBalancers } from "./support.js";

const groups = { "security-groups": "sg-1" };
const lab = useBalancers({
  objects: ({ pods: { a } }) => [
    ...loadBalancer("groups", 7000, a, { aws: groups }),
    ...loadBalancer("prefixes", 7001, a, { aws: { "security-group-prefix-lists": "pl-1" } }),
    ...loadBalancer("misspelt", 7002, a, { aws: { "source-ranges": "192.0.2.0/24" } }),
    ...loadBalancer("replaced", 7003, a, { aws: groups, spec: { loadBalancerSourceRanges: [`${CLIENT}/32`] } }),
    ...loadBalancer("empty", 7004, a, { aws: { "security-groups": "" } }),
  ],
});

test("a list of clients that hawser cannot enforce closes the ports, unless source ranges stand beside it", async () => {
  const answers = await Promise.all([7000, 7001, 7002, 7003, 7004].map((port) => lab.answer(port)));
  expect(answers).toEqual(["", "", "", "a", "a"]);
  expect(await lab.proxy.finding("InvalidAnnotation", "default/groups")).toContain("loadBalancerSourceRanges");
});
