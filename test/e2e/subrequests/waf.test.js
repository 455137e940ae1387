// The detections are the samples from the Core Rule Set's own documentation, sent to the lab's echo server.
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { controllerMap, expectNoReload, hawser, ingress, secret, useProxy } from "../../lab/suite.js";
import { startWaf } from "../../lab/waf.js";
import { beginUpload } from "../bodies/support.js";
import { basic } from "../guards/support.js";
import { incidents, NGINX_CLASS } from "./servers.js";

const SETTINGS = { waf: { timeout: "20s" } };
const lab = useProxy({ objects: [controllerMap(SETTINGS)] });
const plugins = mkdtempSync(join(tmpdir(), "hawser-plugins-"));
afterAll(() => rmSync(plugins, { recursive: true }));

const SQL_INJECTION = "/?id=1%27%20OR%20%271%27=%271";
const CORE = { "enable-owasp-core-rules": "true" };
const BLOCKING = { ...CORE, "modsecurity-snippet": "SecRuleEngine On" };
const json = (value) => ({ body: JSON.stringify(value), headers: { "content-type": "application/json" } });
const HASH_OF_OPEN = "$5$hawser$7NSLivEf4OJ9HEyv3R4UvfSE4/OpKEzchZUAL0lEJ29";
const MULTIPART = { "content-type": "multipart/form-data; boundary=b" };
const part = (name, value, file) =>
  `--b\r\nContent-Disposition: form-data; name="${name}"${file ? `; filename="${file}"` : ""}\r\n\r\n${value}\r\n`;

const inspected = (name, nginx) =>
  ingress(name, { ...NGINX_CLASS, nginx: { "enable-modsecurity": "true", "proxy-body-size": "8m", ...nginx } });

const TUNED = `
  Include /etc/nginx/owasp-modsecurity-crs/nginx-modsecurity.conf
  SecRuleEngine On
  SecAuditLog /dev/stdout
  SecAuditLogFormat JSON
  SecRuleRemoveById 913100 930100-930199
  SecRuleRemoveByTag "attack-rce"
  SecRuleUpdateTargetById 942100 "!ARGS:query"
  SecRuleUpdateTargetByTag attack-xss !ARGS:html
  SecRuleUpdateActionById 920350 "pass,nolog"`;

const OWN = String.raw`
  SecRuleEngine On
  SecAction "id:1,phase:1,nolog,pass,setvar:\'tx.barred=red green\',setvar:tx.count=+1"
  SecRule REQUEST_HEADERS:X-Colour "@within %{tx.barred}" \
    "id:2,phase:1,deny,status:418,log,msg:\'A barred colour, %{MATCHED_VAR}\',tag:\'own\',severity:2,ver:\'1\'"
  SecRule REQUEST_URI "@beginsWith /old" "id:3,phase:1,redirect:https://new.test/"
  SecRule REQUEST_FILENAME "\\.php$" "id:4,phase:1,deny,t:lowercase,chain"
    SecRule REMOTE_ADDR "!@ipMatch 198.19.7.0/24, 10.0.0.1"
  SecRule ARGS:/^note/|!ARGS:notes "@rx say \\"100%" "id:5,phase:2,deny"
  SecDefaultAction "phase:1,t:none,log,pass"
  SecRule ARGS:form:name "@streq all" "id:7,phase:1,deny,chain"
    SecRule REMOTE_ADDR "@ipMatch 0.0.0.0/0,::/0"
  SecRule ARGS "@contains forbidden" id:6,deny,phase:2`;

const MANY = Array.from({ length: 500 }, (_, n) => `SecRule ARGS:a${n} "@streq bad" "id:${n + 1},phase:1,deny,log"`);

beforeAll(async () => {
  lab.waf = await startWaf(lab.proxy, { plugins });
  await expectNoReload(lab.proxy, () =>
    lab.proxy.apply(
      ingress("open"),
      inspected("bare"),
      inspected("watch", { ...CORE, "modsecurity-transaction-id": "t-$http_x_trace" }),
      inspected("block", BLOCKING),
      inspected("tuned", { "modsecurity-snippet": TUNED }),
      inspected("own", { "modsecurity-snippet": OWN }),
      inspected("many", { "modsecurity-snippet": ["SecRuleEngine On", ...MANY].join("\n") }),
      inspected("uploads", {
        ...CORE,
        "modsecurity-snippet": "SecRuleEngine On\nSecRequestBodyLimitAction ProcessPartial",
      }),
      inspected("clash", {
        ...CORE,
        "modsecurity-snippet": 'SecRuleEngine On\nSecRule ARGS "a" "id:942100,phase:2,pass"',
      }),
      inspected("unvetted", { "modsecurity-snippet": "SecRuleEngine On\nInclude /etc/hostname" }),
      inspected("deep", {
        "modsecurity-snippet": 'SecRuleEngine On\nSecRule REQUEST_URI "^/admin/([a-z]|-)+$" "id:1,deny"',
      }),
      ingress("half", { ...NGINX_CLASS, nginx: BLOCKING }),
      ingress("disabled", { ...NGINX_CLASS, nginx: { ...BLOCKING, "enable-modsecurity": "false" } }),
      ingress("implied", { nginx: { "modsecurity-snippet": 'SecRuleEngine On\nSecRule ARGS "bad" "id:1,deny"' } }),
    ),
  );
});
afterAll(() => lab.waf?.stop());

test("blocking rules that nothing turns on close their route, unless the WAF is switched off", async () => {
  expect([await lab.proxy.status("half.test"), await lab.proxy.status("disabled.test")]).toEqual([503, 200]);
});

test("a rule matches a path that is too long for PCRE's usual stack", async () => {
  const path = `/admin/${"a".repeat(8000)}`;
  expect([await lab.proxy.status(`deep.test${path}`), await lab.proxy.status(`deep.test${path}0`)]).toEqual([403, 200]);
});

describe("the Core Rule Set", () => {
  test("lets ordinary requests through, whole", async () => {
    const order = json({ name: "Zoë", items: [1, 2], note: "leave at the door" });
    expect(await lab.proxy.status("block.test/shop?page=2")).toBe(200);
    expect((await lab.proxy.request("block.test/orders", order)).echo.body).toBe(order.body);
    expect(await lab.proxy.status("block.test/orders", json({ note: "word ".repeat(2900) }))).toBe(200);
  });

  test.each([
    ["SQL injection", SQL_INJECTION, {}],
    ["a path in a parameter", "/?foo=/etc/passwd&bar=/bin/sh", {}],
    ["a scanner", "/", { headers: { "user-agent": "Nikto" } }],
    ["a script in JSON", "/", json({ comment: "<script>alert(1)</script>" })],
    ["a script at the end of a long body", "/", json({ a: "word ".repeat(2900), b: "<script>alert(1)</script>" })],
    [
      "a script in a chunked form",
      "/",
      { body: ["a=%3Cscr", "ipt%3Ealert(1)"], headers: { "content-type": "application/x-www-form-urlencoded" } },
    ],
  ])("blocks %s", async (_, path, options) => {
    expect(await lab.proxy.status(`block.test${path}`, options)).toBe(403);
  });

  test("leaves an audit line and an access-log reason under one request id", async () => {
    await lab.proxy.request(`block.test/audited${SQL_INJECTION}`);
    const { request_id } = await lab.proxy.logged({ path: "/audited/", denied_by: "waf" });
    const { matches } = await lab.waf.logged({
      transaction_id: request_id,
      action: "blocked",
      resource: "default/block",
    });
    expect(matches.map(({ id }) => id)).toEqual(expect.arrayContaining(["942100", "949110"]));
  });

  test("only detects without SecRuleEngine On, under modsecurity-transaction-id", async () => {
    expect(await lab.proxy.status(`bare.test${SQL_INJECTION}`)).toBe(200);
    expect(await lab.proxy.status(`watch.test${SQL_INJECTION}`, { headers: { "x-trace": "7" } })).toBe(200);
    expect((await lab.waf.logged({ transaction_id: "t-7", action: "detected" })).matches[0].id).toBe("942100");
    expect(lab.waf.lines.join()).not.toContain("default/bare");
  });

  test("follows one Ingress's exclusions, there alone", async () => {
    for (const path of [SQL_INJECTION.replace("id", "query"), "/?foo=/etc/passwd", "/?html=%3Cscript%3E"]) {
      expect([await lab.proxy.status(`tuned.test${path}`), await lab.proxy.status(`block.test${path}`)], path).toEqual([
        200, 403,
      ]);
    }
    expect(await lab.proxy.status(`tuned.test${SQL_INJECTION}`)).toBe(403);
  });
});

describe("an Ingress's own rules", () => {
  test("refuse, redirect and chain", async () => {
    expect(await lab.proxy.status("own.test/tea", { headers: { "x-colour": "green" } })).toBe(418);
    await lab.proxy.logged({ path: "/tea", denied_by: "waf" });
    expect((await lab.waf.logged({ status: 418 })).matches).toMatchObject([
      { id: "2", message: "A barred colour, green" },
    ]);
    expect((await lab.proxy.request("own.test/old")).headers.location).toBe("https://new.test/");
    expect(await lab.proxy.status("own.test/a.PHP")).toBe(403);
    expect(await lab.proxy.status("own.test/a.php", { from: "198.19.7.1" })).toBe(200);
    expect(await lab.proxy.status("own.test/?note1=say+%22100%25")).toBe(403);
    expect(await lab.proxy.status("own.test/?notes=say+%22100%25")).toBe(200);
    expect(await lab.proxy.status("own.test/?a=forbidden")).toBe(403);
    expect(await lab.proxy.status("own.test/?form:name=all")).toBe(403);
    expect(await lab.proxy.status(`own.test${SQL_INJECTION}`)).toBe(200);
  });

  test("may be longer than a frame, and turn the WAF on by themselves under standard", async () => {
    expect([await lab.proxy.status("many.test/?a499=bad"), await lab.proxy.status("many.test/?a499=ok")]).toEqual([
      403, 200,
    ]);
    expect(await lab.proxy.status("implied.test/?a=bad")).toBe(403);
  });

  test("close their route if the allowlist or the library refuses them", async () => {
    expect(await lab.proxy.status("unvetted.test")).toBe(503);
    expect(await lab.proxy.status("clash.test")).toBe(503);
    expect((await lab.waf.logged({ resource: "default/clash" })).fault).toContain("942100");
  });
});

describe("a body of a mebibyte", () => {
  /** Its last field is `last`. */
  function form(last, size = 2 ** 20) {
    const end = `${part("last", last)}--b--\r\n`;
    return part("file", "x".repeat(size - end.length - part("file", "", "a.txt").length), "a.txt") + end;
  }

  test.each([
    ["with a length", (body) => body],
    ["in chunks", (body) => [body]],
  ])("is inspected to its end, %s", async (_, framed) => {
    const send = (host, last) => lab.proxy.request(host, { body: framed(form(last)), headers: MULTIPART });
    expect((await send("block.test", "fine")).echo).toMatchObject({
      bodyLength: 2 ** 20,
      headers: { "content-length": String(2 ** 20) },
    });
    expect((await send("block.test", "<script>alert(1)</script>")).status).toBe(403);
    const mark = randomUUID();
    const headers = { ...MULTIPART, "x-trace": mark };
    await lab.proxy.request("watch.test", { body: framed(form("<script>alert(1)</script>")), headers });
    await lab.waf.logged({ transaction_id: `t-${mark}`, action: "detected" });
  });

  test("is inspected to the end of one long value", async () => {
    expect(await lab.proxy.status("block.test", json({ a: `${"word ".repeat(200_000)}<script>` }))).toBe(403);
  });

  test("is waited for after a password's check has slept", async () => {
    const nginx = { "modsecurity-snippet": "SecRuleEngine On", "auth-type": "basic", "auth-secret": "users" };
    await lab.proxy.apply(inspected("password", nginx), secret("users", { auth: `ann:${HASH_OF_OPEN}` }));
    const headers = { ...MULTIPART, ...basic("ann", "open").headers, expect: "100-continue" };
    const { stream, answer } = beginUpload(lab.proxy, "password.test", { headers });
    stream.once("continue", () => stream.end(form("fine")));
    expect(await answer).toMatchObject({ status: 200, bodyLength: 2 ** 20 });
  });

  test("leaves a worker to short requests", async () => {
    const rest = Array.from({ length: 900 }, () => "word ".repeat(16));
    const order = [];
    const send = async (name, options) => order.push([name, await lab.proxy.status("block.test", options)]);
    const long = [1, 2].map(() => send("long", json(rest)));
    await lab.proxy.until("both to reach the WAF", async () => {
      const sessions = await lab.proxy.runtimeApi("show sess");
      return order.length > 0 || sessions.match(/fe=hawser-inspect/g)?.length === 2;
    });
    await Promise.all([...long, send("short")]);
    expect(order).toEqual(["short", "long", "long"].map((name) => [name, 200]));
  });
});

describe("many arguments", () => {
  const fields = (count) => Array.from({ length: count }, (_, n) => `a${n}=1`).join("&");
  const form = (count) => ({ body: fields(count), headers: { "content-type": "application/x-www-form-urlencoded" } });
  const blocking = (...lines) => ({ "modsecurity-snippet": ["SecRuleEngine On", ...lines].join("\n") });

  test("are refused from the limit on, whatever rules a snippet removes", async () => {
    await lab.proxy.apply(
      inspected("lax", blocking("SecRuleRemoveById 200000-999999999")),
      inspected("raised", blocking("SecArgumentsLimit 2000", 'SecRule ARGS:a1998 "1" "id:1,phase:2,deny"')),
    );
    const rows = json(Array.from({ length: 15_000 }, (_, id) => ({ id, name: "a name", note: "leave at the door" })));
    const parts = { body: `${part("a", "1").repeat(1000)}--b--\r\n`, headers: MULTIPART };
    const cases = [
      ["block.test", rows, 400],
      ["watch.test", rows, 200],
      ["lax.test", form(999), 200],
      ["lax.test", form(1000), 400],
      ["lax.test", parts, 400],
      [`lax.test/?${"a&".repeat(1000)}`, {}, 400],
      ["lax.test", json({ ["k".repeat(500)]: Array(900).fill(1) }), 200],
      ["lax.test", json({ ["k".repeat(50_000)]: Array(900).fill(1) }), 400],
      ["raised.test", form(1999), 403],
      ["raised.test", form(2000), 400],
    ];
    for (const [url, options, status] of cases) expect(await lab.proxy.status(url, options), url).toBe(status);
  });

  test("do not keep another namespace's long body waiting", async () => {
    const neighbour = inspected("neighbour", blocking('SecRule ARGS "x" "id:1,phase:2,deny,status:418"'));
    neighbour.metadata.namespace = "other";
    await lab.proxy.apply(inspected("slow", { ...CORE, ...blocking("SecArgumentsLimit 9000") }), neighbour);
    const order = [];
    const send = (host, value) => lab.proxy.status(host, json(value)).then((status) => order.push(status));
    // With its rules known, the slow one is sent only once.
    await lab.proxy.status("slow.test");
    const slow = send("slow.test", Array(7000).fill("word word"));
    await lab.proxy.until("the slow one to reach the WAF", async () =>
      /fe=hawser-inspect/.test(await lab.proxy.runtimeApi("show sess")),
    );
    await Promise.all([slow, send("neighbour.test", "x".repeat(200_000))]);
    expect(order).toEqual([418, 200]);
  });
});

describe("Core Rule Set plugins", () => {
  const FOLDER = "/etc/nginx/owasp-modsecurity-crs/plugins";
  const including = (name, ...files) =>
    inspected(name, {
      ...CORE,
      "modsecurity-snippet": ["SecRuleEngine On", ...files.map((file) => `Include ${FOLDER}/${file}`)].join("\n"),
    });
  const EXEMPT = SQL_INJECTION.replace("/", "/notes");

  beforeAll(async () => {
    const files = {
      "notes-config.conf": 'SecAction "id:9500010,phase:1,pass,nolog,setvar:tx.notes-plugin_enabled=1"',
      "notes-before.conf": `
        SecRule TX:notes-plugin_enabled "@eq 0" "id:9500100,phase:1,pass,nolog,ctl:ruleRemoveById=9500110-9500999"
        SecRule REQUEST_FILENAME "@beginsWith /notes" "id:9500110,phase:1,pass,nolog,ctl:ruleRemoveByTag=attack-sqli"
        SecRule ARGS "@pmFromFile words.data" "id:9500120,phase:1,deny,status:451"`,
      "words.data": "barred",
    };
    for (const [name, text] of Object.entries(files)) writeFileSync(join(plugins, name), `${text}\n`);
    await lab.proxy.apply(
      including("named", "notes-before.conf", "empty-after.conf"),
      including("patterns", "*-config.conf", "*-before.conf", "notes-before.conf", "*-after.conf"),
      including("late", "late-before.conf"),
      including("outside", "../crs-setup.conf"),
    );
  });

  test.each(["named.test", "patterns.test"])("apply to %s, with their data files, and to no other", async (host) => {
    const statuses = [EXEMPT, SQL_INJECTION, "/?a=barred"].map((path) => lab.proxy.status(host + path));
    expect(await Promise.all(statuses)).toEqual([200, 403, 451]);
    expect(await lab.proxy.status(`block.test${EXEMPT}`)).toBe(403);
  });

  test("are found in their folder alone", async () => {
    expect(await lab.proxy.status("outside.test")).toBe(503);
    expect(await lab.proxy.finding("InvalidAnnotation", "outside")).toContain("crs-setup.conf");
  });

  test("close a blocking route while they are missing, and follow their files", async () => {
    expect(await lab.proxy.status("late.test")).toBe(503);
    expect((await lab.waf.logged({ resource: "default/late" })).fault).toContain("has no plugin late-before.conf");
    writeFileSync(join(plugins, "late-before.conf"), 'SecRule ARGS "@streq a" "id:9501000,phase:1,deny,status:418"\n');
    await expect.poll(() => lab.proxy.status("late.test/?a=a")).toBe(418);
    await expect.poll(() => lab.proxy.status("named.test/?a=barred")).toBe(451);
  });
});

describe("a body that does not fit", () => {
  const large = (first) => ({
    body: `${part("first", first)}${part("rest", "word ".repeat(400_000), "a.txt")}--b--\r\n`,
    headers: MULTIPART,
  });

  test("is refused on a blocking route, and passes a detecting one", async () => {
    expect(await lab.proxy.status("block.test/large", large(""))).toBe(413);
    await lab.proxy.logged({ path: "/large", denied_by: "waf_body_size" });
    expect(await lab.proxy.status("watch.test", large(""))).toBe(200);
  });

  test("has its start inspected under SecRequestBodyLimitAction or waf.oversizedBody", async () => {
    expect((await lab.proxy.request("uploads.test", large(""))).echo.bodyLength).toBeGreaterThan(2_000_000);
    expect(await lab.proxy.status("uploads.test", large("<script>alert(1)</script>"))).toBe(403);
    expect(await lab.proxy.status("uploads.test", { ...json(""), body: "{broken" })).toBe(400);
    await lab.proxy.apply(controllerMap({ waf: { ...SETTINGS.waf, oversizedBody: "inspect-start" } }));
    expect(await lab.proxy.status("block.test", large(""))).toBe(200);
  });
});

test("without its library, the WAF says in one line what to install", () => {
  const { status, stderr } = hawser(["waf", "--state-dir", lab.proxy.stateDir, "--library", "libabsent.so.3"]);
  expect(status).toBe(2);
  expect(stderr).toMatch(/^hawser: .*libabsent\.so\.3.*: install libmodsecurity3, or give --library\.\n$/);
});

test("while the WAF is away, only blocking routes close, and they open when it is back", async () => {
  await lab.waf.stop();
  expect(await lab.proxy.status("block.test/away")).toBe(503);
  await lab.proxy.logged({ path: "/away", denied_by: "waf_unavailable" });
  expect([await lab.proxy.status("watch.test"), await lab.proxy.status("open.test")]).toEqual([200, 200]);
  await expect.poll(() => incidents(lab.proxy, "waf", "unreachable")).toBeGreaterThanOrEqual(2);
  lab.waf = await startWaf(lab.proxy);
  await expect.poll(() => lab.proxy.status("block.test")).toBe(200);
  expect(await lab.proxy.status(`block.test${SQL_INJECTION}`)).toBe(403);
});

test("the ConfigMap's keys cover every Ingress that does not opt out", async () => {
  const keys = {
    "enable-modsecurity": "true",
    "enable-owasp-modsecurity-crs": "true",
    "modsecurity-snippet": "SecRuleEngine On",
  };
  await lab.proxy.apply(controllerMap(SETTINGS, keys), inspected("out", { "enable-modsecurity": "false" }));
  expect(await lab.proxy.status(`open.test${SQL_INJECTION}`)).toBe(403);
  expect(await lab.proxy.status(`out.test${SQL_INJECTION}`)).toBe(200);
});

test("a WAF that hangs is given up at the deadline", async () => {
  await lab.proxy.apply(controllerMap({ waf: { timeout: "300ms" } }));
  process.kill(lab.waf.pid, "SIGSTOP");
  expect(await lab.proxy.status("block.test")).toBe(503);
});
