// What ingress-nginx's end-to-end suite shows of snippets.
import https from "node:https";
import { describe } from "vitest";
import { backend, certificate, echo, service } from "../../lab/suite.js";
import { useBackends } from "../backends/support.js";
import { play, sending } from "./scenes.js";

const lab = useBackends({
  pods: ["other"],
  objects: async ({ pods, start }) => [
    service("other", pods.other),
    service("tls", await start("tls", { server: https.createServer(certificate("pod"), echo("tls")) })),
  ],
});

const inLocation = (text, more) => ({ "configuration-snippet": text, ...more });
const rule = (host, name) => ({ host, http: { paths: [{ path: "/", pathType: "Prefix", backend: backend(name) }] } });
const OWN = { "server-snippet": 'more_set_headers "X-A: 1";\nmore_set_headers "X-B: 2";' };

describe("annotations", () => {
  const upstreamName = [["/", { client: { "x-upstream": "default-web-80" } }]];
  const tellsUpstream = 'more_set_headers "X-Upstream: $proxy_host";';
  play(lab, {
    server: { nginx: OWN, shows: [["/", { client: { "x-a": "1", "x-b": "2" } }]] },
    location: {
      nginx: inLocation('more_set_headers "X-Host: $http_host";'),
      shows: [["/", { client: { "x-host": "location.test" } }]],
    },
    "service-name": {
      nginx: inLocation('more_set_input_headers "X-Service: $service_name";'),
      spec: { rules: [rule("service-name.test", "web"), rule("second.test", "other")] },
      shows: [
        ["/", { pod: { "x-service": "web" } }],
        [{ host: "second.test" }, { pod: { "x-service": "other" } }],
      ],
    },
    "route-variables": {
      nginx: inLocation(
        'more_set_headers "X-Route: $namespace $ingress_name $service_name $service_port $location_path";',
      ),
      spec: { defaultBackend: backend("web"), rules: [{ host: "route-variables.test" }] },
      shows: [["/", { client: { "x-route": "default route-variables web 80 /" } }]],
    },
    "proxy-host": { nginx: inLocation(tellsUpstream), shows: upstreamName },
    "proxy-host-beside-vhost": {
      nginx: inLocation(tellsUpstream, { "upstream-vhost": "inner.test" }),
      shows: upstreamName,
    },
    "only-a-comment": { nginx: inLocation("\n# x_by_lua"), shows: [["/", 200]] },
    "grpc-tls": {
      service: "tls",
      nginx: inLocation("grpc_ssl_name pod.test;\ngrpc_ssl_server_name on;\ngrpc_ssl_ciphers HIGH:!aNULL:!MD5;", {
        "backend-protocol": "HTTPS",
      }),
      shows: [["/", { app: "tls" }]],
    },
    "auth-snippet-alone": {
      nginx: { "auth-snippet": "proxy_set_header X-A 1;" },
      shows: [["/", { pod: { "x-a": undefined } }]],
    },
  });
});

describe("the ConfigMap", () => {
  const keys = {
    "server-snippet": 'more_set_headers "X-All: yes";',
    "http-snippet": "map $http_x_country $barred { default 1; NZ 0; }",
    "main-snippet": "# nothing",
  };
  play(
    lab,
    {
      plain: { shows: [["/", { client: { "x-all": "yes", "x-a": undefined } }]] },
      both: { nginx: OWN, shows: [["/", { client: { "x-all": "yes", "x-a": "1", "x-b": "2" } }]] },
      mapped: {
        nginx: inLocation("if ($barred) { return 403; }"),
        shows: [
          [sending({ "x-country": "US" }), 403],
          [sending({ "x-country": "NZ" }), 200],
        ],
      },
    },
    { keys },
  );
});

describe("with snippets off", () => {
  const scene = (nginx) => ({ nginx, isFaulty: true, shows: [["/", { client: { "x-a": undefined } }]] });
  const scenes = { "off-server": scene(OWN), "off-location": scene(inLocation('more_set_headers "X-A: 1";')) };
  play(lab, scenes, { settings: { nginx: { snippets: "off" } } });
});
