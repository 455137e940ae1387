import { once } from "node:events";
import { connect as connectHttp2, createServer as createHttp2Server } from "node:http2";
import { createServer as createSecureServer } from "node:https";
import { connect, createServer } from "node:net";
import { text } from "node:stream/consumers";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import {
  CLIENT,
  certificate,
  configMap,
  controllerMap,
  echo,
  expectNoReload,
  forThisTest,
  freshAddress,
  HAPROXIES,
  ingress,
  startApp,
  startDns,
  useProxy,
} from "../../lab/suite.js";
import { alias, useDns } from "./support.js";

const classes = { hawser: "standard", nginx: "ingress-nginx", contour: "contour" };
const POST = { method: "POST", body: "once" };
const times = (count, action) => Promise.all(Array.from({ length: count }, action));

describe.each(HAPROXIES)("a name's addresses, on $name", ({ haproxy }) => {
  const lab = useProxy({ haproxy });
  useDns(lab);
  beforeAll(() => lab.proxy.apply(lab.settings({ classes })));
  const app = async (url, options) => (await lab.proxy.request(url, options)).echo?.app;
  const external = (name, options) => [
    ...alias(name, `${name}.example.com`),
    ingress(name, { service: name, ...options }),
  ];

  test.each(Object.keys(classes))(
    "lose no request to dead ones, and send none twice, in the class %s",
    async (className) => {
      const live = await forThisTest(startApp("live"));
      lab.dns.names[`${className}.example.com`] = [await freshAddress(), live.address, await freshAddress()];
      await lab.proxy.apply(external(className, { className }));
      expect(await times(30, () => app(`${className}.test`, POST))).toEqual(Array(30).fill("live"));
      expect(live.requests.map(({ body }) => body)).toEqual(Array(30).fill("once"));
    },
  );

  test("share the requests, and one that dies is left out until it is back", async () => {
    const [one, two] = [await forThisTest(startApp("one")), await startApp("two")];
    lab.dns.names["pair.example.com"] = [one.address, two.address];
    await lab.proxy.apply(external("pair"));
    const answerers = async () => [...new Set(await times(10, () => app("pair.test")))].sort();
    expect(await answerers()).toEqual(["one", "two"]);
    two.stop();
    expect(await answerers()).toEqual(["one"]);
    await expect.poll(() => lab.proxy.runtimeApi("show map maps/dead-addresses.map")).toContain(two.address);
    await forThisTest(startApp("two", { address: two.address }));
    await expect.poll(answerers).toEqual(["one", "two"]);
  });

  test("are retried with TLS from end to end", async () => {
    const server = createSecureServer(certificate("any"), echo("secure"));
    const live = await forThisTest(startApp("secure", { server }));
    lab.dns.names["secure.example.com"] = [await freshAddress(), live.address];
    await lab.proxy.apply(external("secure", { nginx: { "backend-protocol": "HTTPS", "proxy-connect-timeout": "5" } }));
    expect(await times(10, () => app("secure.test", POST))).toEqual(Array(10).fill("secure"));
  });

  test.each([
    ["sticky", { affinity: "cookie" }],
    ["hashed", { "upstream-hash-by": "$request_uri" }],
    ["metered", { "limit-rate-after": "1", "limit-rate": "100000" }],
    ["multiplexed", { "backend-protocol": "GRPC" }],
  ])("are retried for 50 HTTP/2 streams at once on a %s route", async (name, nginx) => {
    const server = name === "multiplexed" ? createHttp2Server(echo("live")) : undefined;
    const live = await forThisTest(startApp("live", { server }));
    lab.dns.names[`${name}.example.com`] = [await freshAddress(), live.address];
    await lab.proxy.apply(external(name, { nginx }));
    const session = connectHttp2(`http://${lab.proxy.address}`);
    onTestFinished(() => session.destroy());
    const statuses = await times(50, async () => {
      const stream = session
        .request({ ":authority": `${name}.test`, ":method": "POST" })
        .end("once")
        .resume();
      return (await once(stream, "response"))[0][":status"];
    });
    expect(statuses).toEqual(Array(50).fill(200));
  });

  test("are retried for a TCP service, which keeps its PROXY header", async () => {
    const server = createServer((socket) => socket.on("error", () => {}).once("data", (bytes) => socket.end(bytes)));
    const live = await forThisTest(startApp("live", { server }));
    lab.dns.names["raw.example.com"] = [await freshAddress(), live.address];
    await lab.proxy.apply(
      lab.settings({ classes, nginx: { tcpServicesConfigMap: "default/tcp" } }),
      alias("raw", "raw.example.com"),
      configMap("tcp", { 2222: "default/raw:80::PROXY" }),
    );
    const greetings = await times(6, () =>
      text(connect({ host: lab.proxy.address, port: 2222, localAddress: CLIENT })),
    );
    expect(greetings.map((line) => line.split(" ", 3).join(" "))).toEqual(Array(6).fill(`PROXY TCP4 ${CLIENT}`));
  });

  test("that are all dead give a gateway's error", async () => {
    lab.dns.names["gone.example.com"] = await freshAddress();
    await lab.proxy.apply(external("gone"));
    // Many, since the hop for a second try only sometimes closes before the request is written.
    for (const options of [{}, POST]) {
      expect(await times(100, () => lab.proxy.status("gone.test", options))).toEqual(Array(100).fill(502));
    }
  });

  test.each(["auth-url", "mirror-target"])("lose no subrequest of %s to a dead one", async (key) => {
    const live = await forThisTest(startApp("live"));
    lab.dns.names[`${key}.example.com`] = [await freshAddress(), live.address];
    await lab.proxy.apply(ingress(key, { nginx: { [key]: `http://${key}.example.com:8080/` } }));
    expect(await times(20, () => app(`${key}.test`, POST))).toEqual(Array(20).fill("web"));
    await expect.poll(() => live.requests.length).toBe(20);
  });

  test("are kept for their TTL, which dns.cacheTime only shortens", async () => {
    const [old, next] = [await forThisTest(startApp("old")), await forThisTest(startApp("next"))];
    const dns = await forThisTest(
      startDns({ "long.example.com": old.address, "brief.example.com": old.address }, { ttl: 3600 }),
    );
    const settings = controllerMap({
      reload: { minInterval: 1 },
      classes,
      tune: { threads: 1 },
      dns: { nameservers: [dns.address], cacheTime: "1h" },
    });
    await lab.proxy.apply(settings, external("long"), external("brief"));
    expect(await app("long.test")).toBe("old");
    dns.ttl = 1;
    expect(await app("brief.test")).toBe("old");
    Object.assign(dns.names, { "long.example.com": next.address, "brief.example.com": next.address });
    await expect.poll(() => app("brief.test")).toBe("next");
    expect(await app("long.test")).toBe("old");
    expect(dns.asked.filter((name) => name === "long.example.com")).toHaveLength(1);
  });

  test("stay while DNS is away, also over a reload, and go when the name does", async () => {
    const live = await forThisTest(startApp("live"));
    const dns = await forThisTest(startDns({ "kept.example.com": live.address }));
    const settings = (more) =>
      controllerMap({
        reload: { minInterval: 1 },
        classes,
        dns: { nameservers: [dns.address], cacheTime: 1 },
        ...more,
      });
    await lab.proxy.apply(
      settings(),
      external("kept"),
      ingress("asks", { nginx: { "auth-url": "http://kept.example.com:8080/" } }),
    );
    const answerers = () => Promise.all([app("kept.test"), app("asks.test")]);
    expect(await answerers()).toEqual(["live", "web"]);
    Object.assign(dns, { fault: "failing", asked: [] });
    await lab.proxy.until("DNS to fail a few times", async () => {
      expect(await answerers()).toEqual(["live", "web"]);
      return dns.asked.length > 2;
    });
    dns.fault = "silent";
    const reloads = await lab.proxy.reloads();
    await lab.proxy.apply(settings({ tune: { threads: 3 } }));
    expect(await lab.proxy.reloads()).toBeGreaterThan(reloads);
    expect(await answerers()).toEqual(["live", "web"]);
    Object.assign(dns, { fault: undefined, names: {} });
    await expect.poll(() => lab.proxy.status("kept.test")).toBe(503);
  });

  test("come from a name server that has only UDP", async () => {
    const live = await forThisTest(startApp("live"));
    const dns = await forThisTest(startDns({ "udp.example.com": live.address }, { hasTcp: false }));
    await lab.proxy.apply(
      controllerMap({ reload: { minInterval: 1 }, classes, dns: { nameservers: [dns.address] } }),
      external("udp"),
    );
    expect(await app("udp.test")).toBe("live");
  });
});

describe("on the newest HAProxy", () => {
  const lab = useProxy();
  useDns(lab);

  test("a first ExternalName or auth-url takes no reload in any class, and needs no agent", async () => {
    const live = await forThisTest(startApp("live"));
    await lab.proxy.apply(lab.settings({ classes }));
    const nginx = { "auth-url": "http://new.example.com:8080/" };
    const names = Object.keys(classes);
    await expectNoReload(lab.proxy, () =>
      lab.proxy.apply(
        alias("new", "new.example.com"),
        ...names.map((name) => ingress(name, { className: name, service: "new", nginx })),
      ),
    );
    process.kill(lab.proxy.process.pid, "SIGSTOP");
    try {
      lab.dns.names["new.example.com"] = [await freshAddress(), live.address];
      for (const name of [...names, ...names]) expect(await lab.proxy.status(`${name}.test`, POST)).toBe(200);
    } finally {
      process.kill(lab.proxy.process.pid, "SIGCONT");
    }
  });
});
