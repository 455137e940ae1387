#!/usr/bin/env node
// The entry point. `check` runs on every commit and an agent's pod serves nothing until it has started, so these two
// have a bundle each. `check` also has bytecode. Another version of Node refuses it, and compiles as usual.
const { readFileSync } = require("node:fs");
const { join } = require("node:path");
const { Script } = require("node:vm");

function runAlone(command, cachedData) {
  const filename = join(__dirname, `${command}.js`);
  const script = new Script(readFileSync(filename).toString("latin1"), { filename, cachedData });
  script.runInThisContext()(require);
  return script;
}

if (require.main !== module) module.exports = { runAlone };
else if (process.argv[2] === "check") runAlone("check", readFileSync(join(__dirname, "check.bytecode")));
else if (process.argv[2] === "agent") runAlone("agent");
else import("./modules/main.js");
