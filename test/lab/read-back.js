// What a running HAProxy holds, from its own listings. It shares no code with the agent, which it judges.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ask } from "./proxy.js";

/** Written at runtime by the scripts or the agent. */
const SCRATCH = /(generation|incidents|auth-cache|auth-recall|backend-stand-ins|dead-addresses|worker)\.map$/;
/** In these the first match wins. */
const ORDERED = /regex\.map$/;

const linesOf = (text) => text.split("\n").filter((line) => line.trim() && !line.startsWith("#"));
const byName = async (names, read) =>
  Object.fromEntries(await Promise.all(names.map(async (name) => [name, await read(name)])));

async function mapsOf(show) {
  const listed = (await show("map")).flatMap((line) => /\((maps\/\S+)\).* entry_cnt=[1-9]/.exec(line)?.[1] ?? []);
  return byName(
    listed.filter((path) => !SCRATCH.test(path)),
    async (path) => {
      const entries = (await show(`map ${path}`)).map((line) => line.replace(/^0x\w+ /, ""));
      return ORDERED.test(path) ? entries : entries.sort();
    },
  );
}

/** A stand-in is listed under the name that it serves for. */
async function backendsOf(show) {
  const standIns = (await show("map maps/backend-stand-ins.map")).map((line) => line.split(" ").slice(1));
  const [names, states] = [await show("backend"), (await show("servers state")).map((line) => line.split(" "))];
  const serversOf = (backend) =>
    states
      .filter((fields) => fields[1] === backend)
      .map(([, , , name, address, , state, weight, ...more]) => {
        const use = state & 1 ? "maint" : state & 8 ? "drain" : "ready";
        return `${name} ${address}:${more[10]} ${use} weight=${weight} ssl=${more[12]}`;
      })
      .sort();
  const nameOf = (backend) => {
    if (standIns.some(([replaced]) => replaced === backend)) return `${backend}, replaced`;
    return standIns.find(([, standIn]) => standIn === backend)?.[0] ?? backend;
  };
  return Object.fromEntries(names.map((backend) => [nameOf(backend), serversOf(backend)]));
}

/** HAProxy loads a wanted file at a start only if something names it, so an unused one counts only as a leftover. */
async function storeOf(show, store, stateDir) {
  const paths = (await show(`ssl ${store}`)).flatMap((line) => /^certificates\/\S+/.exec(line) ?? []);
  const named = ["haproxy.cfg", "certificates/crt-list"]
    .map((name) => readFileSync(join(stateDir, name), "utf8"))
    .join();
  return byName(
    paths.filter((path) => named.includes(path) || !existsSync(join(stateDir, path))),
    async (path) => (await show(`ssl ${store} ${path}`)).filter((line) => /^(SHA1|Serial)/.test(line)),
  );
}

export async function readBack({ stateDir }) {
  // One at a time, as the socket takes ten connections.
  let last = Promise.resolve();
  const show = (what) => (last = last.then(() => ask(join(stateDir, "admin.sock"), `show ${what}`).then(linesOf)));
  return {
    maps: await mapsOf(show),
    backends: await backendsOf(show),
    certificates: await storeOf(show, "cert", stateDir),
    authorities: await storeOf(show, "ca-file", stateDir),
    revocations: await storeOf(show, "crl-file", stateDir),
    names: (await show("ssl crt-list certificates/crt-list")).sort(),
  };
}
