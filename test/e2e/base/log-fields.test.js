import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { readConfiguration } from "../../../shared/app/controller-map.ts";
import { CONVERTERS } from "../../../shared/base/samples/converters.ts";
import { readExpression } from "../../../shared/base/samples/expression.ts";
import { FETCHES } from "../../../shared/base/samples/fetches.ts";
import { CLIENT, controllerMap, HAPROXIES, ingress, nginxIngress, records, useProxy } from "../../lab/suite.js";

const findingsOn = (settings) => readConfiguration(controllerMap(settings).data, {}).findings;
const WORDS = ["1", "txn.a", "ms", "4", "256", "sha256", "", "g", "ifset", "ab", "192.0.2.1", "::1"];
const LISTS = ["", ...WORDS.flatMap((a) => [`(${a})`, ...WORDS.flatMap((b) => [`(${a},${b})`, `(${a},${b},1)`])])];
/** One of each of HAProxy's types. */
const INPUTS = ["path", "dst_port", "src", "url_ip", "ipv6(::1)", "ssl_fc", "method", "req.hdrs_bin"];

function isAccepted(expression) {
  const { fault, unchecked } = readExpression(expression);
  return !fault && !unchecked;
}

/** The spellings of digests that one might try. */
const DIGESTS = ["md5", "sha", "sha2", "sha3", "shake", "ripemd", "rmd", "blake2b", "blake2s", "sm"].flatMap((family) =>
  ["", "-"].flatMap((dash) =>
    ["", "1", "3", "sha1", "128", "160", "224", "256", "384", "512", "512-224", "512-256"].map(
      (size) => family + dash + size,
    ),
  ),
);

/** Each keyword with the first and the last arguments that it is accepted with, and each converter on each type. */
function acceptedExpressions() {
  const forms = (start) => {
    const all = LISTS.map((list) => start + list).filter(isAccepted);
    return [...new Set([all[0], all.at(-1)])].filter(Boolean);
  };
  const converted = [...CONVERTERS.keys()].flatMap((name) => forms(`path,${name}`));
  return [
    ...[...FETCHES.keys()].flatMap(forms),
    ...DIGESTS.map((name) => `path,digest(${name})`).filter(isAccepted),
    ...converted.flatMap((one) => INPUTS.map((input) => one.replace("path", input))).filter(isAccepted),
  ].filter((one) => !one.includes("+src"));
}

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const fields = {
    pod_ip: "bc_dst",
    pod_port: "bc_dst_port",
    pod: "srv_name,upper",
    pool: "be_name",
    pod_status: "server_status",
    pod_rtt: "bc_rtt(us)",
    took: "txn.timer.total",
    sent: "bytes_out",
    state: "txn.sess_term_state",
    network: "src,ipmask(32)",
    tenant: "req.hdr(X-Tenant),field(2,-),lower",
    lines: "bin(610a62)",
    endpoint: "fc_pp_tlv(0xEA),bytes(1)",
    plain_hex: "str(ab),be2hex",
    hashed: "str(ab),digest(sha512-256),length",
    newer: "str(abc),reverse",
    lacking: "src,map_ip(/no/such.map)",
  };
  const reload = { minInterval: "1ms" };
  const small = nginxIngress("small", { nginx: { "proxy-request-buffering": "off" } });
  const lab = useProxy({
    haproxy,
    objects: [controllerMap({ accessLog: { fields }, reload }), ingress("shop"), small],
  });

  test("fields of the request, the backend and the whole exchange have values; a refused one costs only itself", async () => {
    await lab.proxy.request("shop.test/cart", { headers: { "x-tenant": "team-BLUE", "x-delay-ms": 30 } });
    const record = await lab.proxy.logged({ path: "/cart" });
    expect(record).toMatchObject({
      pod_ip: lab.web.address,
      pod_port: 8080,
      plain_hex: "6162",
      hashed: 32,
      pod: "WEB",
      pool: "default_shop_svc_web_80",
      pod_status: 200,
      pod_rtt: expect.any(Number),
      sent: record.bytes_out,
      state: "--",
      network: CLIENT,
      tenant: "blue",
      lines: expect.stringMatching(/^a[\n?]b$/),
      newer: haproxy === HAPROXIES[0].haproxy ? "cba" : "",
      lacking: "",
    });
    expect(record.took).toBeGreaterThanOrEqual(29);
    expect(await lab.proxy.finding("RefusedByHAProxy")).toContain("/no/such.map");
  });

  test("the line has the user agent, the referer without its secrets, and the pod, also behind the meter", async () => {
    const headers = { "user-agent": "curl/8 (a, b)", referer: "https://ann:pw@a.test/b@c?token=1#d" };
    await lab.proxy.request("shop.test/seen", { headers });
    expect(await lab.proxy.logged({ path: "/seen" })).toMatchObject({
      user_agent: "curl/8 (a, b)",
      referer: "https://a.test/b@c",
      pod_address: lab.web.address,
    });
    await lab.proxy.request("small.test/metered", { body: ["a", "b"], headers: { referer: "/b#c" } });
    const metered = { metered_server: "web", pod_address: lab.web.address, user_agent: "", referer: "/b" };
    expect(await lab.proxy.logged({ path: "/metered" })).toMatchObject(metered);
    await lab.proxy.request("unknown.test/nowhere", { headers });
    expect(await lab.proxy.logged({ path: "/nowhere" })).toMatchObject({
      user_agent: "curl/8 (a, b)",
      pod_address: "",
    });
  });

  test("no bytes in a header break the line, nor any number of them", async () => {
    const odd = `a${'\xff\t"\\\xc3'.repeat(1600)}`;
    await lab.proxy.request("small.test/odd", { headers: { "user-agent": odd, referer: odd, "x-request-id": odd } });
    const record = await lab.proxy.logged({ path: "/odd" });
    expect([record.user_agent.length, record.referer.length, record.request_id.length]).toEqual([512, 1024, 256]);
    expect(lab.proxy.lines.find((line) => line.includes('"/odd"'))).toMatch(/^[ -~]+$/);
  });

  test("an own field with a built-in's name takes its place", async () => {
    const templateSnippets = { "log-fields-050-mine": { template: "%(pod_address:str)[str(hidden)]" } };
    await lab.proxy.apply(
      controllerMap({ accessLog: { fields: { referer: "req.fhdr(referer)" } }, templateSnippets, reload }),
    );
    await lab.proxy.until("the new fields", () => lab.proxy.config().includes("txn.log_referer"));
    await lab.proxy.request("shop.test/own", { headers: { referer: "/a?b", "user-agent": "curl" } });
    const own = { referer: "/a?b", pod_address: "hidden", user_agent: "curl" };
    expect(await lab.proxy.logged({ path: "/own" })).toMatchObject(own);
    const names = lab.proxy.lines.find((line) => line.includes('"/own"')).match(/"\w+":/g);
    expect(names).toEqual([...new Set(names)]);
  });

  test("HAProxy loads every fetch and converter that is accepted, and goes on logging", async () => {
    const all = Object.fromEntries(acceptedExpressions().map((expression, at) => [`f${at}`, expression]));
    const seen = lab.proxy.lines.length;
    await lab.proxy.apply(controllerMap({ accessLog: { fields: all, maxLineBytes: 65_535 }, reload }));
    await lab.proxy.until("the new fields", () => lab.proxy.config().includes("txn.log_f0"));
    const refusals = records(lab.proxy.lines.slice(seen)).filter(
      ({ level, code }) => level !== "info" && level && code !== "NoEffect",
    );
    expect(refusals).toEqual([]);
    await lab.proxy.request("https://shop.test/all?a=1");
    const record = await lab.proxy.logged({ path: "/all" });
    expect(Object.keys(record)).toEqual(expect.arrayContaining(Object.keys(all)));
  });

  test("every keyword that HAProxy has for a request is known, so that no field of an earlier release is refused", () => {
    writeFileSync(join(lab.proxy.folder, "empty.cfg"), "");
    const dump = (what) => spawnSync(haproxy, [what, "-q", "-c", "-f", join(lab.proxy.folder, "empty.cfg")]).stdout;
    const names = (what, line) => [...String(dump(what)).matchAll(line)].map(([, name]) => name);
    const fetches = names("-dKsmp", /^\[ . . . Y[^\]]*\] (?!internal\.)([^(:]+)/gm);
    expect(fetches).toContain("req.hdr");
    expect(fetches.filter((name) => !FETCHES.has(name))).toEqual([]);
    expect(names("-dKcnv", /^([a-z][^(:]*)/gm).filter((name) => !CONVERTERS.has(name))).toEqual([]);
  });
});

test.each([
  ["bc_dsts", "bc_dsts is not a sample fetch of every supported HAProxy. Did you mean bc_dst?"],
  ["bc_reused", "is not a sample fetch"],
  ["lower", "Begin with one fetch"],
  ["path,lowr", "Did you mean lower?"],
  ["src(1)", "src takes no arguments"],
  ["req.hdr(a,b)", "argument 2 of req.hdr cannot be b. Give a whole number, -10 or more."],
  ["var(tenant)", "Give a variable such as txn.name."],
  ["path,field(0,/)", "other than 0"],
  ["path,regsub(*,x)", "Give a regular expression."],
  ["be_conn", "argument 1 of be_conn is missing. Give a backend."],
  ["src,add(1)", "add takes a value of HAProxy's type sint, and is given addr"],
  ["lua.tenant", "Declare it in templateSnippets"],
  ["src,table_conn_cnt(clients)", "Declare it in templateSnippets"],
])("the field %s is refused", (expression, text) => {
  const [{ severity, code, message }] = findingsOn({ accessLog: { fields: { mine: expression } } });
  expect([severity, code]).toEqual(["error", "InvalidSettings"]);
  expect(message).toContain("accessLog.fields.mine: ");
  expect(message).toContain(text);
});

test.each(["ssl_c_san", "src,map_ip(/etc/regions.map)"])("the field %s, which may work, gets a warning", (mine) => {
  expect(findingsOn({ accessLog: { fields: { mine } } })).toMatchObject([
    { severity: "warning", message: expect.stringContaining("the field stays empty") },
  ]);
});

const logTo = (...addresses) => ({ accessLog: { targets: addresses.map((address) => ({ address })) } });

test.each([
  ["retryOn", { retryOn: "none 503" }],
  ["dns.nameservers.0", { dns: { nameservers: ["127.0.0.1:99999"] } }],
  ...["udp://127.0.0.1:514", "127.0.0.1:99999", "::1", "./log.sock", "udp6@127.0.0.1:514", "fd@out"].map((address) => [
    "accessLog.targets.0.address",
    logTo(address),
  ]),
])("%s is refused in %j", (key, settings) => {
  expect(findingsOn(settings)).toMatchObject([{ severity: "error", message: expect.stringContaining(`${key}: `) }]);
});

test("the log targets that HAProxy takes are accepted", () => {
  const addresses = "stdout /dev/log unix@log logs.test logs.test:514 tcp6@[::1]:514 ::1:514 ring@logs fd@1";
  expect(findingsOn(logTo(...addresses.split(" ")))).toEqual([]);
});
