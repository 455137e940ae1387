import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { searchDomains } from "../../agent/search-domains.ts";
import { preview } from "../../cli/migrate/migrate.ts";
import { CONFIG_MAP_KEYS, checkConfigMapKeys, configMapValue } from "../../shared/annotations/config-map.ts";
import { idleConfigMapKeys } from "../../shared/annotations/nginx/idle-keys/index.ts";
import { USUAL_LOG_FORMAT } from "../../shared/app/differences/logs.ts";
import { configMap, controllerMap, ingress, secret, service } from "../lab/objects.js";
import { useScratch } from "../lab/scratch.js";

/** The keys of ingress-nginx v1.15's ConfigMap. */
const ORIGINAL_KEYS = `
  server-snippet location-snippet http-snippet client-header-buffer-size http2-max-field-size
  http2-max-header-size ignore-invalid-headers client-body-timeout
  access-log-params access-log-path add-headers allow-backend-server-header allow-cross-namespace-resources
  allow-snippet-annotations annotation-value-word-blocklist annotations-risk-level app-root bind-address
  bind-address-ipv4 bind-address-ipv6 block-cidrs block-referers block-user-agents brotli-level brotli-min-length
  brotli-types client-body-buffer-size client-header-timeout compute-full-forwarded-for custom-http-errors
  debug-connections default-type denylist-source-range disable-access-log disable-http-access-log disable-ipv6
  disable-ipv6-dns disable-proxy-intercept-errors disable-stream-access-log enable-access-log-for-default-backend
  enable-aio-write enable-auth-access-log enable-brotli enable-modsecurity enable-multi-accept enable-ocsp
  enable-opentelemetry enable-owasp-modsecurity-crs enable-real-ip enable-serial-reloads enable-syslog
  enable-underscores-in-headers error-log-level error-log-path force-ssl-redirect forwarded-for-header
  forwarded-for-proxy-protocol-header forwarded-host-header generate-request-id geoip2-autoreload-in-minutes
  global-allowed-response-headers global-auth-always-set-cookie global-auth-cache-duration global-auth-cache-key
  global-auth-method global-auth-request-redirect global-auth-response-headers global-auth-signin
  global-auth-signin-redirect-param global-auth-snippet global-auth-url grpc-buffer-size-kb gzip-disable gzip-level
  gzip-min-length gzip-types hide-headers hsts hsts-include-subdomains hsts-max-age hsts-preload
  http-access-log-path http-redirect-code http2-max-concurrent-streams http2-max-requests keep-alive
  keep-alive-requests large-client-header-buffers limit-conn-status-code limit-conn-zone-variable limit-rate
  limit-rate-after limit-req-status-code load-balance log-format-escape-json log-format-escape-none
  log-format-stream log-format-upstream lua-shared-dicts main-snippet map-hash-bucket-size max-worker-connections
  max-worker-open-files modsecurity-snippet nginx-status-ipv4-whitelist nginx-status-ipv6-whitelist
  no-auth-locations no-tls-redirect-locations opentelemetry-config opentelemetry-operation-name
  opentelemetry-trust-incoming-span otel-max-export-batch-size otel-max-queuesize otel-sampler
  otel-sampler-parent-based otel-sampler-ratio otel-schedule-delay-millis otel-service-name otlp-collector-host
  otlp-collector-port preserve-trailing-slash proxy-add-original-uri-header proxy-body-size proxy-buffer-size
  proxy-buffering proxy-buffers-number proxy-busy-buffers-size proxy-connect-timeout proxy-cookie-domain
  proxy-cookie-path proxy-headers-hash-bucket-size proxy-headers-hash-max-size proxy-http-version
  proxy-max-temp-file-size proxy-next-upstream proxy-next-upstream-timeout proxy-next-upstream-tries
  proxy-protocol-header-timeout proxy-read-timeout proxy-real-ip-cidr proxy-redirect-from proxy-redirect-to
  proxy-request-buffering proxy-send-timeout proxy-set-headers proxy-ssl-location-only proxy-stream-next-upstream
  proxy-stream-next-upstream-timeout proxy-stream-next-upstream-tries proxy-stream-responses proxy-stream-timeout
  relative-redirects retry-non-idempotent reuse-port server-name-hash-bucket-size server-name-hash-max-size
  server-tokens service-upstream skip-access-log-urls ssl-buffer-size ssl-ciphers ssl-dh-param ssl-early-data
  ssl-ecdh-curve ssl-protocols ssl-redirect ssl-reject-handshake ssl-session-cache ssl-session-cache-size
  ssl-session-ticket-key ssl-session-tickets ssl-session-timeout stream-access-log-path stream-snippet
  strict-validate-path-type syslog-host syslog-port upstream-hash-by upstream-hash-by-subset
  upstream-hash-by-subset-size upstream-keepalive-connections upstream-keepalive-requests upstream-keepalive-time
  upstream-keepalive-timeout use-forwarded-headers use-geoip2 use-gzip use-http2 use-port-in-redirects
  use-proxy-protocol variables-hash-bucket-size variables-hash-max-size whitelist-source-range worker-cpu-affinity
  worker-processes worker-shutdown-timeout
`
  .trim()
  .split(/\s+/);

const { write } = useScratch();
const output = async (objects, options) =>
  (await preview([write("input.yaml", objects)], { format: "json", ...options })).text;
const nginxMap = (data) => configMap("ingress-nginx-controller", data, { namespace: "ingress-nginx" });
const entriesFor = async (data) => JSON.parse(await output([nginxMap(data)])).objects[0].annotations;
const findingsOn = (data) => checkConfigMapKeys(data, { kind: "ConfigMap", namespace: "hawser", name: "hawser" });
const idle = Object.values(idleConfigMapKeys.keys);

describe("the keys of ingress-nginx's ConfigMap", () => {
  test("are all declared", () => {
    expect(ORIGINAL_KEYS.filter((name) => !CONFIG_MAP_KEYS.has(name))).toEqual([]);
  });

  test("have each a reason of its own where they do nothing, and no other declaration", () => {
    expect(new Set(idle.map(({ noEffect }) => noEffect.reason)).size).toBe(idle.length);
    expect(idle.filter((key) => CONFIG_MAP_KEYS.get(key.name) !== key)).toEqual([]);
  });

  test("get the same reason and remedy from admission and from migrate", async () => {
    const data = Object.fromEntries(idle.map(({ name }) => [name, "other"]));
    const entries = (await entriesFor(data)).filter(({ notes }) => notes[0].code !== "BecomesSetting");
    expect(entries.length).toBeGreaterThan(50);
    for (const { key, verdict, notes } of entries) {
      const { noEffect, differs } = CONFIG_MAP_KEYS.get(key);
      const [{ severity, message }] = findingsOn({ [key]: "other" });
      for (const words of [noEffect.reason, noEffect.alternative, differs ?? ""])
        expect(notes[0].message).toContain(words);
      expect([severity, message.endsWith(notes[0].message)], key).toEqual(["warning", true]);
      expect(verdict, key).toBe(key.endsWith("-snippet") ? "blocking" : "dropped");
    }
  });

  test.each([
    ["worker-processes", "4", "dropped NoEffect"],
    ["disable-ipv6", "true", "dropped BehaviourDiffers"],
    ["disable-ipv6", "false", "unchanged"],
    ["limit-conn-zone-variable", "$http_x_api_key", "dropped BehaviourDiffers"],
    ["stream-snippet", "server { listen 9000; }", "blocking UntranslatedSnippet"],
    ["stream-snippet", "", "unchanged"],
    ["enable-brotli", "true", "differs BehaviourDiffers"],
    ["enable-ocsp", "false", "unchanged"],
    ["ssl-session-timeout", "1h", "unchanged"],
    ["ssl-session-timeout", "1h 30m", "unchanged"],
    ["ssl-ecdh-curve", "X25519:nosuch", "blocking InvalidSettings"],
    ["upstream-keepalive-time", "30m", "unchanged"],
    ["upstream-hash-by", "$host", "differs NewlyInEffect"],
    ["log-format-upstream", "$remote_addr $status", "unchanged"],
    ["log-format-upstream", "$status $upstream_addr", "differs BehaviourDiffers"],
    ["log-format-upstream", "$status $geoip2_city", "differs NoEffect"],
    ["log-format-stream", "$protocol $http_host", "differs NoEffect"],
    ["log-format-escape-json", "true", "unchanged"],
    ["log-format-escape-none", "true", "differs BehaviourDiffers"],
    ["zipkin-collector-host", "zipkin", "dropped NoEffect"],
  ])("%s: %j is %s", async (name, value, expected) => {
    const [{ verdict, notes }] = await entriesFor({ [name]: value });
    expect([verdict, ...notes.map(({ code }) => code)].join(" ")).toBe(expected);
  });

  test("turn a syslog server into a log target", async () => {
    const data = { "enable-syslog": "true", "syslog-host": "logs.example.com", "syslog-port": "1514" };
    const { accessLog } = parse(await output([nginxMap(data)], { printValues: true })).settings;
    expect(accessLog.targets).toEqual([{ address: "logs.example.com:1514", format: "rfc3164", facility: "local7" }]);
  });

  test("carry a log format over, and say how to keep the default one", async () => {
    const data = { "log-format-upstream": "$status $geoip2_city", "log-format-escape-json": "true" };
    expect(parse(await output([nginxMap(data)], { printValues: true })).nginxConfig).toEqual(data);
    const report = await output([nginxMap({}), ingress("shop", { className: "nginx" })], { format: "text" });
    expect(report.replace(/\s+/g, " ")).toContain(USUAL_LOG_FORMAT);
  });

  test.each([
    ["a\n  b\r\n\nc\n", "a b c"],
    [`{"a": 1,' '"b": 2}`, '{"a": 1,"b": 2}'],
    [`'{"a": 1,'\n'"b": 2}'`, '{"a": 1,"b": 2}'],
    [String.raw`\"a\"\tb\n`, '"a"\tb'],
    ["it's 100%", "it's 100%"],
  ])("read the log format %j as %j", (written, meant) => {
    expect(configMapValue(CONFIG_MAP_KEYS.get("log-format-upstream"), { "log-format-upstream": written })).toBe(meant);
  });

  test("never have their ticket key repeated", async () => {
    const key = Buffer.alloc(48, "ticket").toString("base64");
    const data = { "ssl-session-ticket-key": key };
    for (const options of [{}, { printValues: true }, { printSettings: true }]) {
      const text = await output([nginxMap(data)], options);
      expect([text.includes(key), text.includes("Copy it")]).toEqual([false, true]);
    }
    const [{ severity, message }] = findingsOn({ "ssl-session-ticket-key": key.slice(4) });
    expect([severity, message.includes(key.slice(4, 20))]).toEqual(["error", false]);
  });
});

describe("migrate names", () => {
  const old = (name, nginx, options) => ingress(name, { className: "nginx", nginx, ...options });
  const secure = { "backend-protocol": "HTTPS" };
  const lender = old("older", { ...secure, "proxy-ssl-secret": "default/ca" }, { host: "a.test", paths: ["/older"] });
  const password = old("a", { "auth-type": "basic", "auth-secret": "users" });
  const users = (cost) => secret("users", { auth: `ann:$2y$${cost}$${"a".repeat(53)}` });
  const ports = [
    { name: "a", port: 8080, targetPort: 80 },
    { name: "b", port: 80, targetPort: 9000 },
  ];
  const sharing = controllerMap({ security: { sharedHosts: [{ hosts: ["a.test"] }] } });

  async function toldOf(objects) {
    const { verdict, annotations, ...own } = JSON.parse(await output(objects)).objects.find(({ name }) => name === "a");
    const notes = [own, ...annotations].flatMap((one) => one.notes);
    return `${verdict}: ${notes.map(({ message }) => message).join(" ")}`;
  }

  test.each([
    ["an ambiguous port", [service("web", [], { spec: { ports } }), old("a")].flat(), /^differs: .*Write 8080/],
    [
      "a redirect that took unmatched paths",
      [old("a", { "permanent-redirect": "/b" }, { paths: ["/a"] })],
      /^differs: .*Add the path \//,
    ],
    [
      "another namespace's proxy-ssl-secret",
      [sharing, lender, old("a", secure, { namespace: "b" })],
      /^differs: .*stay in its namespace/,
    ],
    [
      "a proxy-ssl-secret beside another",
      [lender, old("a", { ...secure, "proxy-ssl-secret": "default/own" })],
      /^differs: .*only its own/,
    ],
    ["a send timeout that lengthens reading", [old("a", { "proxy-send-timeout": "300" })], /^differs: .*silent pod/],
    ["a read timeout that shortens sending", [old("a", { "proxy-read-timeout": "5" })], /^differs: .*stalls an upload/],
    [
      "a depth",
      [old("a", { "auth-tls-secret": "default/ca", "auth-tls-verify-depth": "2" })],
      /^dropped: .*pathLenConstraint/,
    ],
    ["the usual depth", [old("a", { "auth-tls-secret": "default/ca" })], /1 by default/],
    ["a slow hash", [users(14), password], /^differs: .*"ann".*too slow/],
    ["hashes that it has not seen", [password], /was not read/],
    ["a stream-snippet", [old("a", { "stream-snippet": "server { listen 9000; }" })], /^dropped: .*stay closed/],
  ])("%s", async (_, objects, expected) => expect(await toldOf(objects)).toMatch(expected));

  test.each([
    ["a targetPort", [service("web", [], { spec: { ports: ports.slice(0, 1) } }), old("a")].flat()],
    [
      "a redirect without paths",
      [old("a", { "permanent-redirect": "https://b.test/" }, { spec: { rules: [{ host: "a.test" }] } })],
    ],
    ["a borrowed proxy-ssl-secret", [lender, old("a", secure)]],
    ["a quick hash", [users(10), password]],
  ])("nothing for %s", async (_, objects) => expect(await toldOf(objects)).toBe("unchanged: "));
});

test("the search domains are those of resolv.conf's last such line", () => {
  const text = "domain old.example\nnameserver 192.0.2.1\nsearch ns.svc.cluster.local Corp.Example. # note\n";
  expect(searchDomains(write("resolv.conf", text))).toEqual(["ns.svc.cluster.local", "corp.example"]);
});
