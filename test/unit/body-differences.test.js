import { expect, test } from "vitest";
import { preview } from "../../cli/migrate/migrate.ts";
import { configMap, ingress } from "../lab/objects.js";
import { useScratch } from "../lab/scratch.js";

const { write } = useScratch();
const PLUGIN = "Include /etc/nginx/owasp-modsecurity-crs/plugins/notes-before.conf";

async function toldOf(nginx, keys = {}) {
  const objects = [
    ingress("a", { className: "nginx", nginx }),
    configMap("ingress-nginx-controller", keys, { namespace: "ingress-nginx" }),
  ];
  const report = JSON.parse((await preview([write("input.yaml", objects)], { format: "json" })).text);
  return JSON.stringify(report.objects.find(({ name }) => name === "a"));
}

test.each([
  [{ "proxy-body-size": "0" }, "reaches the pod in chunks"],
  [{ "proxy-body-size": "5g" }, "larger than 4g"],
  [{ "proxy-body-size": "0", "backend-protocol": "FCGI", "proxy-request-buffering": "off" }, "gets 411"],
])("migrate names a route whose bodies can outgrow the spool: %j", async (nginx, words) => {
  expect(await toldOf(nginx)).toContain(words);
});

test.each([
  { "proxy-body-size": "4g" },
  { "proxy-body-size": "0", "proxy-request-buffering": "off" },
  { "proxy-body-size": "0", "backend-protocol": "GRPC" },
])("and no other: %j", async (nginx) => {
  expect(await toldOf(nginx)).not.toContain("maxSpooled");
});

test("migrate says where the files of a plugin must go", async () => {
  const keys = { "enable-modsecurity": "true", "modsecurity-snippet": PLUGIN };
  expect(await toldOf({}, keys)).toContain("notes-before.conf. Mount");
  expect(await toldOf(keys)).toContain("notes-before.conf. Mount");
});

test.each([
  ["SecRuleEngine On", ["1000 arguments", "up to 64 bodies"]],
  ["SecRuleEngine On\nSecArgumentsLimit 5000", ["up to 64 bodies"]],
  ["SecRuleEngine On\nInclude /etc/nginx/modsecurity/modsecurity.conf\nSecRequestBodyAccess Off", []],
  ["SecRuleEngine DetectionOnly", []],
])("migrate names the bounds of a blocking WAF: %j", async (snippet, named) => {
  const told = await toldOf({ "enable-modsecurity": "true", "modsecurity-snippet": snippet });
  expect(["1000 arguments", "up to 64 bodies"].filter((words) => told.includes(words))).toEqual(named);
});
