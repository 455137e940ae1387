// What ingress-nginx's end-to-end suite shows of CORS.
import { useProxy } from "../../lab/suite.js";
import { play, sending } from "./scenes.js";

const lab = useProxy();

const cors = (values) => ({ "enable-cors": "true", ...values });
const gets = (values) => ({
  client: Object.fromEntries(Object.entries(values).map(([name, value]) => [`access-control-${name}`, value])),
});
const origins = (list, allowed, others) => ({
  nginx: cors({ "cors-allow-origin": list }),
  shows: [
    ...allowed.map((origin) => [sending({ origin }), gets({ "allow-origin": origin })]),
    ...others.map((origin) => [sending({ origin }), gets({ "allow-origin": undefined })]),
  ],
});
const anyOrigin = (list) => ({
  nginx: cors({ "cors-allow-origin": list }),
  shows: ["/", sending({ origin: "http://a.test" }), sending({ origin: "a.test" })].map((request) => [
    request,
    gets({ "allow-origin": "*" }),
  ]),
});

play(lab, {
  defaults: {
    nginx: cors(),
    shows: [
      [
        "/",
        gets({
          "allow-origin": "*",
          "allow-methods": "GET, PUT, POST, DELETE, PATCH, OPTIONS",
          "allow-headers":
            "DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization",
          "allow-credentials": "true",
          "max-age": "1728000",
        }),
      ],
      [{ method: "OPTIONS" }, { status: 204, text: "", ...gets({ "allow-origin": "*" }) }],
    ],
  },
  values: {
    nginx: cors({
      "cors-allow-methods": "PUT, GET",
      "cors-allow-headers": "X-A, X-B",
      "cors-expose-headers": "X-C, X-D",
      "cors-allow-credentials": "false",
      "cors-max-age": "90",
    }),
    shows: [
      [
        "/",
        gets({
          "allow-methods": "PUT, GET",
          "allow-headers": "X-A, X-B",
          "expose-headers": "X-C, X-D",
          "allow-credentials": undefined,
          "max-age": "90",
        }),
      ],
    ],
  },
  star: anyOrigin("*"),
  "star-and-more": anyOrigin("*, a.test"),
  "quoted-star": anyOrigin("'*'"),
  "star-and-junk": anyOrigin("*, https://a.test/b"),
  spaces: origins("https://a.test https://b.test", ["https://b.test"], ["https://c.test"]),
  "any-host": anyOrigin("http://*, https://*"),
  "odd-values": {
    nginx: cors({ "cors-allow-methods": "GET PUT", "cors-max-age": "-5" }),
    shows: [["/", gets({ "allow-methods": "GET PUT", "max-age": "-1" })]],
  },
  blank: anyOrigin("   "),
  one: origins(
    "https://app.a.test:8443",
    ["https://app.a.test:8443"],
    ["https://appxa.test:8443", "https://app.a.test"],
  ),
  several: origins(
    "https://a.test:8443, http://b.test",
    ["https://a.test:8443", "http://b.test"],
    ["http://c.test", "http://b.test:8080"],
  ),
  "no-scheme": origins("a.test:8443, https://b.test", ["https://b.test"], ["a.test:8443"]),
  wildcards: origins(
    "http://*.a.test, http://*.b.test:8080",
    ["http://x.a.test", "http://x-y.a.test", "http://x.b.test:8080"],
    ["http://x.y.a.test", "http://x.b.test", "http://b.test:8080"],
  ),
  "spare-commas": origins("https://a.test, ,https://b.test,", ["https://a.test", "https://b.test"], ["https://c.test"]),
  "app-schemes": origins(
    "app://localhost, shell://localhost:3000, file://",
    ["app://localhost", "shell://localhost:3000", "file://"],
    [],
  ),
});
