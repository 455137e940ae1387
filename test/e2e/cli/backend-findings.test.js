import { expect, test } from "vitest";
import { configMap, hawser, ingress, NGINX } from "../../lab/suite.js";

const NGINX_CLASS = "hawser-nginx";

/** Each object's errors and warnings from one run of `hawser check`, as `severity code annotation`. */
function verdicts(objects, args = []) {
  const input = JSON.stringify({ kind: "List", items: objects });
  const { findings } = JSON.parse(hawser(["check", "--format", "json", ...args, "-"], { input }).stdout);
  return (name) =>
    findings
      .filter(({ object, severity }) => object.name === name && severity !== "info")
      .map(({ severity, code, annotation }) => `${severity} ${code} ${annotation?.replace(NGINX, "") ?? ""}`.trim());
}

const invalid = (name) => `error InvalidAnnotation ${name}`;
const idle = (name) => `warning NoEffect ${name}`;
const https = { "backend-protocol": "HTTPS" };

const CASES = [
  [{ "backend-protocol": "AJP" }, [invalid("backend-protocol")]],
  [{ "fastcgi-index": "index.php" }, [idle("fastcgi-index")]],
  [{ "load-balance": "fastest" }, [invalid("load-balance")]],
  [{ "upstream-hash-by": "$nonsense" }, [invalid("upstream-hash-by")]],
  [{ "upstream-hash-by": "str(x),map(/etc/hosts)" }, [invalid("upstream-hash-by")]],
  [{ "upstream-hash-by": "remote_addr" }, ["warning ConstantHashKey upstream-hash-by"]],
  [{ "upstream-hash-by-subset": "true" }, [idle("upstream-hash-by-subset")]],
  [{ "proxy-next-upstream": "error http_999" }, [invalid("proxy-next-upstream")]],
  [{ "session-cookie-name": "route" }, [idle("session-cookie-name")]],
  [{ affinity: "cookie", "session-cookie-name": "a; Domain=b" }, [invalid("session-cookie-name")]],
  [{ affinity: "cookie", "session-cookie-samesite": "sometimes" }, [invalid("session-cookie-samesite")]],
  [{ affinity: "cookie", "session-cookie-hash": "sha1" }, [idle("session-cookie-hash")]],
  [{ "canary-weight": "10" }, [idle("canary-weight")]],
  [{ canary: "true", "canary-weight": "0", "canary-by-header": "X-Canary" }, []],
  [{ canary: "true", "canary-weight": "150" }, [invalid("canary-weight")]],
  [{ canary: "true", "canary-weight": "150" }, ["warning NonstandardValue canary-weight"], NGINX_CLASS],
  [{ canary: "true", "canary-by-header": "X", "canary-by-header-pattern": "(" }, [invalid("canary-by-header-pattern")]],
  [{ "proxy-ssl-verify": "on" }, [idle("proxy-ssl-verify")]],
  [{ ...https, "proxy-ssl-verify": "on" }, [invalid("proxy-ssl-verify")]],
  [{ ...https, "proxy-ssl-secret": "other/ca" }, ["error CrossNamespaceReference proxy-ssl-secret"]],
  [{ ...https, "proxy-ssl-name": "a) verify none" }, [invalid("proxy-ssl-name")]],
  [{ ...https, "proxy-ssl-protocols": "SSLv3" }, [invalid("proxy-ssl-protocols")]],
  [{ "proxy-buffering": "off", "proxy-http-version": "1.1", "proxy-buffer-size": "8k" }, []],
  [{ "proxy-buffering": "on" }, [idle("proxy-buffering")]],
  [{ "proxy-buffer-size": "256k" }, ["warning ProxyBufferSizeExceeded proxy-buffer-size"]],
  [{ "proxy-cookie-path": "off", "proxy-redirect-from": "off" }, []],
  [{ "proxy-cookie-domain": "alone" }, [invalid("proxy-cookie-domain")]],
  [{ "proxy-redirect-from": "http://a/" }, [idle("proxy-redirect-from")]],
  [{ "use-proxy-protocol": "true" }, ["warning NonstandardValue use-proxy-protocol"], NGINX_CLASS],
  [{ "ssl-passthrough": "true", "auth-url": "https://sso.test/" }, ["error GuardBypassed ssl-passthrough"]],
];

const verdictOn = verdicts(
  CASES.map(([nginx, , className], position) => ingress(`case-${position}`, { nginx, className })),
);

test.each(CASES.map(([nginx, expected], position) => [nginx, expected, position]))(
  "%j gives %j",
  (_, expected, position) => {
    expect(verdictOn(`case-${position}`)).toEqual(expected);
  },
);

test("a canary is warned only of annotations that differ from its main's", () => {
  const main = { "proxy-body-size": "5m", affinity: "cookie" };
  const on = (host, name, nginx) => ingress(name, { className: NGINX_CLASS, host, nginx });
  const verdict = verdicts([
    ...["a", "b", "c"].map((host) => on(host, `main-${host}`, main)),
    on("a", "copied", { ...main, canary: "true" }),
    on("b", "own", { canary: "true", "proxy-body-size": "9m", "load-balance": "ewma" }),
    on("c", "idle", { ...main, canary: "false", "canary-weight": "0" }),
  ]);
  expect(["copied", "own", "idle"].map(verdict)).toEqual([[], ["warning CanaryAnnotationIgnored proxy-body-size"], []]);
});

test("each bad entry of the TCP services is an error", () => {
  const map = configMap("tcp", { 22: "git/ssh:22::PROXY", ssh: "git/ssh:22", 23: "git/ssh:99999", 24: "ssh:22" });
  const verdict = verdicts([map], ["--tcp-services-configmap", "default/tcp"]);
  expect(verdict("tcp")).toEqual(Array(3).fill("error InvalidTcpService"));
});
