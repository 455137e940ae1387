// npm run bench -- [part...] [--routes 5000] [--cycles 20000] [--rounds 11] [--seconds 1] [--requests 200000] [--scenario NAME]
import { cpus, totalmem } from "node:os";
import { parseArgs } from "node:util";

/** Each part's module exports `run(options)`. */
const PARTS = {
  cluster: "./cluster/beside-traefik.js",
  large: "./cluster/large.js",
  isolation: "./cluster/isolation.js",
  gateway: "./cluster/gateway.js",
  metrics: "./cluster/metrics.js",
  requests: "./features/requests.js",
  churn: "./churn.js",
  features: "./features/main.js",
  check: "./check.js",
};

const NUMBERS = { routes: 5000, cycles: 20_000, rounds: 11, seconds: 1, requests: 200_000 };

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    ...Object.fromEntries(Object.keys(NUMBERS).map((name) => [name, { type: "string" }])),
    scenario: { type: "string", multiple: true },
  },
});
const unknown = positionals.find((name) => !Object.hasOwn(PARTS, name));
if (unknown) throw new Error(`No part is named ${unknown}. There are: ${Object.keys(PARTS).join(", ")}.`);
const numbers = Object.entries(NUMBERS).map(([name, usual]) => [name, Number(values[name] ?? usual)]);

console.log(`${cpus().length} x ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`);
for (const part of positionals.length > 0 ? positionals : Object.keys(PARTS)) {
  console.log(`\n== ${part}\n`);
  await (await import(PARTS[part])).run({ ...values, ...Object.fromEntries(numbers) });
}
