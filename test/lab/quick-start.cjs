// Node loads this before each program that a test starts, to spare hawser the work that every start repeats.
// The chart's pods run without it, so their tests show a start as it is in the image.
const { readFileSync, writeFileSync } = require("node:fs");
const { join } = require("node:path");

const { LAB_QUICK_START: folder, LAB_WARM_UP: isWarmUp } = process.env;
const [, program = "", command] = process.argv;

/** Each default certificate is still issued anew, but for the same key. */
function reuseKey() {
  const { promisify } = require("node:util");
  const crypto = require("node:crypto");
  const generate = crypto.generateKeyPair;
  const pair = async () => JSON.parse(readFileSync(join(folder, "key.json"), "utf8"));
  crypto.generateKeyPair = Object.assign((...args) => generate(...args), { [promisify.custom]: pair });
}

/** Node 20 has no compile cache. */
function reuseBytecode() {
  const vm = require("node:vm");
  const [bundle, bytecode] = [join(__dirname, "../../dist/agent.js"), join(folder, "agent.bytecode")];
  vm.Script = class extends vm.Script {
    constructor(source, options) {
      const isAgent = options?.filename === bundle;
      super(source, isAgent && !isWarmUp ? { ...options, cachedData: readFileSync(bytecode) } : options);
      if (isAgent && isWarmUp) process.on("exit", () => writeFileSync(bytecode, this.createCachedData()));
    }
  };
}

/** The agent trades time for a small heap, which only a long life repays. V8 also ties bytecode to its flags. */
function leaveHeapAlone() {
  require("node:v8").setFlagsFromString = () => {};
  require("node:inspector").Session.prototype.post = (_method, done) => done();
}

if (folder && /\/hawser(\.js)?$/.test(program)) {
  if (["agent", "render", "explain", "compare"].includes(command)) reuseKey();
  if (command === "agent") reuseBytecode();
  if (["agent", "webhook"].includes(command)) leaveHeapAlone();
}
