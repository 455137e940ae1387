import { describe, expect, test } from "vitest";
import { Cluster } from "../../shared/app/cluster.ts";
import { judge } from "../../shared/app/judge.ts";
import { vetRules } from "../../shared/base/modsecurity/vet.ts";
import { settingsSchema } from "../../shared/settings/schema.ts";
import { ingress } from "../lab/objects.js";

/** The errors and warnings for an Ingress with these annotations. */
function findings(nginx, { settings = {}, ...options } = {}) {
  const cluster = new Cluster();
  cluster.configuration.set({ settings: settingsSchema.parse(settings), configMap: {} });
  cluster.graph.settle();
  const all = judge(cluster, ingress("app", { className: "hawser-nginx", nginx, ...options }));
  return all.filter(({ severity }) => severity !== "info");
}

const codes = (...args) => findings(...args).map(({ code }) => code);
const AUTH = { "auth-url": "http://sso.auth.svc.cluster.local:4180/oauth2/auth" };

describe.each(["auth-url", "mirror-target"])("%s", (name) => {
  test.each([
    "https://$host/oauth2/auth",
    "$scheme://$best_http_host/oauth2/auth?allowed_groups=a%2Fb,c",
    "https://auth.$host:8443/",
    "http://sso.$namespace.svc.cluster.local./check",
    "HTTP://[2001:db8::7]:9091$request_uri",
    "http://10.1.2.3?x=$arg_x",
  ])("accepts %s", (url) => expect(codes({ [name]: url })).toEqual([]));

  test.each([
    "sso.auth.svc/check",
    "ftp://sso/",
    "http:///check",
    "http://sso:0/",
    "http://sso:port/",
    "http://ann:secret@sso/",
    "http://$http_x_server/",
    "http://sso$args",
    "http://sso/$hots",
    "http://sso/a;b",
    "http://sso/a\nb",
  ])("rejects %j", (url) => expect(codes({ [name]: url })).toEqual(["InvalidAnnotation"]));

  test.each(["127.0.0.1:8404", "localhost", "[::1]", "[::ffff:127.0.0.1]", "169.254.0.7", "2130706433", "0.0.0.0"])(
    "leaves %s to the admin",
    (host) => {
      const nginx = { [name]: `http://${host}/` };
      expect(codes(nginx)).toEqual(["ForbiddenTarget"]);
      expect(codes(nginx, { settings: { security: { allowLocalTargets: true } } })).toEqual([]);
    },
  );

  test.each(["*.app.test", ""])("takes $host only alone on the rule host %j", (host) => {
    expect(codes({ [name]: "https://$host/auth" }, { host })).toEqual([]);
    expect(codes({ [name]: "https://$host:4180/auth" }, { host })).toEqual(["ForbiddenTarget"]);
    expect(codes({ [name]: "https://auth.$host/" }, { host })).toEqual(["ForbiddenTarget"]);
  });
});

describe("authentication", () => {
  test.each([
    [
      "oauth2-proxy",
      {
        "auth-signin": "https://$host/oauth2/start?rd=$escaped_request_uri",
        "auth-cache-key": "$cookie__oauth2_proxy",
      },
    ],
    [
      "Authelia",
      {
        "auth-method": "GET",
        "auth-signin": "https://auth.example.com?rm=$request_method",
        "auth-response-headers": "Remote-User,Remote-Name,Remote-Groups,Remote-Email,",
        "auth-snippet": "proxy_set_header X-Forwarded-Method $request_method;",
      },
    ],
    [
      "authentik",
      {
        "auth-signin": "https://app.test/outpost.goauthentik.io/start?rd=$scheme://$http_host$escaped_request_uri",
        "auth-response-headers": "Set-Cookie,X-authentik-username",
        "auth-snippet": "proxy_set_header X-Forwarded-Host $http_host;\nproxy_pass_request_body off;",
      },
    ],
    [
      "a cache",
      { "auth-cache-key": "$remote_user$http_authorization", "auth-cache-duration": "200 202 1h 30m, 401 5s, 1m" },
    ],
    ["a quoted condition", { "auth-snippet": "if ($request_method = 'OPTIONS') { return 204; }" }],
  ])("accepts the set-up of %s", (_, nginx) => expect(findings({ ...AUTH, ...nginx })).toEqual([]));

  test.each([
    ["auth-method", "GET; more", "InvalidAnnotation"],
    ["auth-response-headers", "X-User; X-Email", "InvalidAnnotation"],
    ["auth-response-headers", "Content-Length", "InvalidAnnotation"],
    ["auth-proxy-set-headers", "other/headers", "CrossNamespaceReference"],
    ["auth-snippet", "proxy_buffer_size 8k;", "NoEffect"],
    ["auth-signin-redirect-param", "next", "NoEffect"],
    ["auth-keepalive-timeout", "30", "NoEffect"],
  ])("judges %s: %s", (name, value, code) => expect(codes({ ...AUTH, [name]: value })).toEqual([code]));

  test("rejects a cache duration without a time", () => {
    expect(codes({ ...AUTH, "auth-cache-key": "$host", "auth-cache-duration": "200 401" })).toEqual([
      "InvalidAnnotation",
    ]);
  });

  test("names the directive and the line that it cannot translate", () => {
    const [{ message, line }] = findings({ ...AUTH, "auth-snippet": "proxy_set_header A b;\nproxy_pass http://x;" });
    expect([message, line]).toEqual([expect.stringContaining("proxy_pass on line 2"), 2]);
  });

  test("refuses snippets where the admin has turned them off", () => {
    const settings = { nginx: { snippets: "off" } };
    const nginx = {
      "auth-snippet": "return 200;",
      "enable-modsecurity": "true",
      "modsecurity-snippet": "SecRuleEngine On",
    };
    expect(codes({ ...AUTH, ...nginx }, { settings })).toEqual(["InvalidAnnotation", "InvalidAnnotation"]);
  });
});

describe("WAF rules", () => {
  const judged = (rules) =>
    codes({ "enable-modsecurity": "true", "modsecurity-snippet": `SecRuleEngine On\n${rules}` });

  test.each([
    "Include /etc/nginx/owasp-modsecurity-crs/nginx-modsecurity.conf\nInclude /etc/nginx/modsecurity/modsecurity.conf",
    "Include /etc/nginx/owasp-modsecurity-crs/plugins/*-before.conf\nInclude /etc/nginx/owasp-modsecurity-crs/plugins/*",
    "SecAuditLog /dev/stdout\nSecRequestBodyAccess On\n# a comment",
    "SecRuleRemoveById 920350, 942100-942199",
    'SecRuleUpdateTargetById 942100 "!ARGS:form:name"',
    'SecRule ARGS "@validateByteRange 9, 10, 32-126" "id:1,pass"',
    'SecAction "id:900200,phase:1,nolog,pass,t:none,setvar:tx.allowed_methods=GET HEAD POST PUT"',
    'SecRule REQUEST_URI "@beginsWith /api" "id:1,phase:1,pass,nolog,ctl:ruleRemoveTargetById=942100;ARGS:q"',
    'SecRule REQUEST_HEADERS:User-Agent \\"fern-scanner\\" \\"log,deny,id:107,status:403,msg:\\\'Fern Scanner\\\'\\"',
    'SecRule ARGS|XML:/* "@rx exec:\\s*\\"" "id:1,deny,msg:\'a, b\'"',
  ])("accepts %s", (rules) => expect(judged(rules)).toEqual([]));

  test.each([
    "SecDebugLog /tmp/modsec_debug.log",
    "SecAuditLog /var/log/modsec/audit.json",
    "SecRequestBodyLimit 20971520",
    'SecRule RESPONSE_BODY "a" "id:1,phase:4"',
  ])("warns that it leaves out %s", (rules) => expect(judged(rules)).toEqual(["NoEffect"]));

  test.each([
    "Include /etc/hostname",
    ...["../crs-setup.conf", "a/b.conf", "..data/a.conf", "a.data", "*a*.conf", "[ab].conf", ""].map(
      (name) => `Include /etc/nginx/owasp-modsecurity-crs/plugins/${name}`,
    ),
    "SecAuditLog /var/lib/hawser/haproxy.cfg",
    "SecRemoteRules key https://rules.test/",
    'SecRuleScript /a.lua "id:1"',
    "SecXmlExternalEntity On",
    'SecRule ARGS "@pmFromFile /etc/hostname" "id:1"',
    'SecRule ARGS "!@inspectFile /bin/true" "id:1"',
    'SecRule ARGS "@rbl list.test" "id:1"',
    'SecRule ENV:HOME "a" "id:1"',
    'SecRule ARGS:/a,\\@pmf/ "a" "id:1"',
    'SecRule ARGS "@streq a\\" \\"exec:/bin/true" "id:1"',
    'SecRule ARGS "@contains 100%" "id:1"',
    'SecRule ARGS "@rx (" "id:1"',
    'SecAction "id:1,ExEc:/bin/true"',
    'SecAction "id:1,ex\\\nec:/bin/true"',
    'SecAction "id:1,setenv:A=b"',
    "SecAction \"id:1,msg:'%{ENV.HOME}'\"",
    "SecAction \"id:1,setvar:'tx.a=1,exec:/bin/true'\"",
    'SecRuleUpdateActionById 942100 "exec:/bin/true"',
    'SecRule ARGS "@PM\\\nFromFile /a" "id:1"',
    'SecRule TX:/%{ENV.HOME}/ "a" "id:1"',
    'SecRule ARGS "@validateByteRange 300" "id:1"',
    "SecRuleRemoveById 9-1",
    'SecDefaultAction "log"',
    'SecAction "id:1,ctl:ruleRemoveById=abc"',
    'SecAction "id:1,ctl:ruleRemoveTargetById=1"',
    'SecAction "id:1,setvar:tx.a=+"',
    'SecAction "id:1,msg:%{REMOTE_ADDR.a}"',
    'SecAction "pass"',
    'SecAction "id:1"\nSecAction "id:1"',
    'SecRule ARGS "a" "id:1,chain"',
    'SecRule ARGS "a',
  ])("rejects %s", (rules) => expect(judged(rules)).toEqual(["InvalidAnnotation"]));

  test("are written anew without inner quotes, and pass a second time unchanged", () => {
    const { lines } = vetRules(String.raw`secrule args "a\"b\\" "id:1,MSG:'it\'s 5%',ver:'1'"`);
    expect(lines).toEqual([String.raw`SecRule ARGS "@rx a\x22b\x5c" "id:1,msg:'its 5'"`]);
    expect(vetRules(lines.join("\n")).lines).toEqual(lines);
  });
});
