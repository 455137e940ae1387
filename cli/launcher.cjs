#!/usr/bin/env node
// The entry point. `check` runs on every commit and an agent's pod serves nothing until it has started, so these two
// have a bundle each, and the other commands that people wait for share one. All but the agent's have bytecode.
// Another version of Node refuses it, and compiles as usual.
const { readFileSync } = require("node:fs");
const { join } = require("node:path");
const { Script } = require("node:vm");

const TOOLS = ["annotations", "compare", "explain", "migrate", "render"];

function runAlone(name, cachedData) {
  const filename = join(__dirname, `${name}.js`);
  const script = new Script(readFileSync(filename).toString("latin1"), { filename, cachedData });
  script.runInThisContext()(require);
  return script;
}

const runCompiled = (name) => runAlone(name, readFileSync(join(__dirname, `${name}.bytecode`)));

const [, , command] = process.argv;
if (require.main !== module) module.exports = { runAlone };
else if (command === "check") runCompiled("check");
else if (TOOLS.includes(command)) runCompiled("tools");
else if (command === "agent") runAlone("agent");
else import("./modules/main.js");
