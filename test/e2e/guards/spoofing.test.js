// What a pod takes for the proxy's word is never the client's, and no credential is asked for in the clear.
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import {
  CLIENT,
  certificate,
  controllerMap,
  HAPROXIES,
  ingress,
  secret,
  tlsSecret,
  useProxy,
} from "../../lab/suite.js";
import { basic } from "./support.js";

const PROFILES = { hawser: "standard", "hawser-nginx": "ingress-nginx", contour: "contour" };
const CLASSES = Object.keys(PROFILES);
const CERTIFICATE_HEADERS = [
  "ssl-client-verify",
  "ssl_client_subject_dn",
  "x-forwarded-client-cert",
  "x-ssl-client-dn",
  "x-client-cert",
  "client-cert",
  "x-client-certificate",
  "x-client-verify",
  "x-client-dn",
  "x-ssl-verify",
  "x-arr-clientcert",
  "x-amzn-mtls-clientcert-subject",
  "x-forwarded-tls-client-cert",
];
const OTHER_HEADERS = [
  "x-real-ip",
  "x_real_ip",
  "x_forwarded_for",
  "x-forwarded-host",
  "x-forwarded-port",
  "x-forwarded-scheme",
  "x-scheme",
  "forwarded",
  "proxy",
];
const spoofed = (names) => Object.fromEntries(names.map((name) => [name, "spoofed"]));

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const configured = (keys) => controllerMap({ classes: PROFILES }, keys);
  const lab = useProxy({
    haproxy,
    objects: [configured(), ...CLASSES.map((className) => ingress(className, { className }))],
  });
  const received = async (className, headers) =>
    (await lab.proxy.request(`${className}.test`, { headers })).echo.headers;
  const passed = async (className, names) => {
    const headers = await received(className, spoofed(names));
    return names.filter((name) => headers[name] === "spoofed");
  };

  test.each(CLASSES)(
    "under %s, a client's own forwarding and certificate headers do not reach the pod",
    async (name) => {
      await lab.proxy.apply(configured());
      expect(await passed(name, [...CERTIFICATE_HEADERS, ...OTHER_HEADERS, "x-client-id", "proxy-hint"])).toEqual([
        "x-client-id",
        "proxy-hint",
      ]);
      expect((await received(name, { "x-real-ip": "10.1.1.1" }))["x-real-ip"]).toBe(CLIENT);
    },
  );

  test("a proxy that the admin names is believed", async () => {
    await lab.proxy.apply(configured({ "use-forwarded-headers": "true", "proxy-real-ip-cidr": CLIENT }));
    const believed = ["ssl-client-verify", "x-forwarded-host", "forwarded"];
    expect(await passed("hawser", [...believed, "proxy", "x-real-ip"])).toEqual(believed);
  });

  test.each(["use-forwarded-headers", "enable-real-ip"])("%s without networks trusts one hop", async (key) => {
    await lab.proxy.apply(configured({ [key]: "true" }));
    for (const name of CLASSES) {
      expect((await received(name, { "x-forwarded-for": "10.1.1.1, 203.0.113.9" }))["x-real-ip"]).toBe("203.0.113.9");
      expect(await passed(name, CERTIFICATE_HEADERS)).toEqual([]);
    }
  });

  test("behind the PROXY protocol, that hop is the PROXY header", async () => {
    await lab.proxy.apply(configured({ "use-forwarded-headers": "true", "use-proxy-protocol": "true" }));
    const socket = connect(80, lab.proxy.address);
    socket.write(`PROXY TCP4 203.0.113.9 ${lab.proxy.address} 5555 80\r\n`);
    socket.write("GET / HTTP/1.1\r\nHost: hawser.test\r\nX-Forwarded-For: 10.1.1.1\r\nConnection: close\r\n\r\n");
    expect(await text(socket)).toContain('"x-real-ip":"203.0.113.9"');
  });

  test.each(CLASSES)("under %s, a host with TLS redirects before it asks for credentials", async (className) => {
    const password = { "auth-type": "basic", "auth-secret": "users" };
    const guarded = (name, nginx, tls = "any") => ingress(`${name}-${className}`, { className, tls, nginx });
    await lab.proxy.apply(
      [configured(), secret("users", { auth: "ann:{PLAIN}pw" }), tlsSecret("any", certificate("*.test"))],
      guarded("password", password),
      guarded("external", { "auth-url": `http://${lab.web.address}:${lab.web.port}/` }),
      guarded("declined", { ...password, "ssl-redirect": "false" }),
      guarded("plain", password, false),
    );
    const statuses = ["password", "external", "declined", "plain"].map((name) =>
      lab.proxy.status(`${name}-${className}.test/a`),
    );
    expect(await Promise.all(statuses)).toEqual([308, 308, 401, 401]);
    expect(await lab.proxy.status(`https://password-${className}.test/a`, basic("ann", "pw"))).toBe(200);
  });

  test("so does a host that has its TLS from a wildcard, for as long as it has", async () => {
    const wildcard = (tls) => ingress("wild", { host: "*.wild.test", tls });
    await lab.proxy.apply(
      [configured(), secret("users", { auth: "ann:{PLAIN}pw" }), tlsSecret("wild", certificate("*.wild.test"))],
      ingress("below", { host: "a.wild.test", nginx: { "auth-type": "basic", "auth-secret": "users" } }),
      wildcard("wild"),
    );
    expect(await lab.proxy.status("a.wild.test/a")).toBe(308);
    await lab.proxy.apply(wildcard(false));
    expect(await lab.proxy.status("a.wild.test/a")).toBe(401);
  });
});
