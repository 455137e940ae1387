import { digest } from "../../../base/digest.ts";
import { quote } from "../../../base/findings.ts";
import { keyOf } from "../../../base/objects.ts";
import { InvalidValue } from "../../../base/parser.ts";
import { cfg, comment, linesOf } from "../../../base/printer.ts";
import type { FastCgi } from "../../../routing/policy.ts";
import type { Parsed } from "../../../routing/secrets/certificates.ts";
import type { Text } from "../../../routing/text.ts";
import type { Builder } from "../../builders/builder.ts";
import { script, type TrafficFeature } from "../../feature.ts";
import type { Server } from "../../items.ts";
import { plainReply } from "../../page-text.ts";
import { when } from "../../proxy-rules.ts";
import { meterIf } from "../meter/render.ts";
import { HAS_LENGTH, IS_WHOLE, WAIT_FOR_BODY } from "../request-body.ts";
import { overflowsRecord } from "./records.ts";

const SCRIPT_NAME = { value: "local", name: "fastcgi_script_name" } as const;
const DOCUMENT_ROOT = "/usr/local/nginx/html";
/** HAProxy would take the script's name from the raw path, dot segments and all, so these replace its own. */
const USUAL_PARAMETERS: Record<string, Text> = {
  DOCUMENT_ROOT: [DOCUMENT_ROOT],
  DOCUMENT_URI: [{ value: "path" }],
  HTTPS: [{ value: "https" }],
  REDIRECT_STATUS: ["200"],
  REQUEST_SCHEME: [{ value: "scheme" }],
  REQUEST_URI: [{ value: "requestUri" }],
  SCRIPT_FILENAME: [{ value: "local", name: "document_root" }, SCRIPT_NAME],
  SCRIPT_NAME: [SCRIPT_NAME],
};

/** HAProxy refuses a FastCGI backend without a server. This one takes no request. */
const NO_POD: Server = { name: "no_pod", address: "0.0.0.0", port: 9000, ready: false, options: [] };

function parametersOf({ cluster }: Builder, { parameters: source }: FastCgi = {}): Parsed<[string, Text][]> {
  const map = source && cluster.objects.ConfigMap.get(keyOf(source));
  if (source && !map) return { fault: `ConfigMap ${keyOf(source)} does not exist` };
  const parameters = new Map(Object.entries(USUAL_PARAMETERS));
  for (const [name, value] of Object.entries(map?.data ?? {})) {
    try {
      parameters.set(name, source?.parse(value, name) ?? []);
    } catch (error) {
      if (!(error instanceof InvalidValue)) throw error;
      return { fault: `in ConfigMap ${source && keyOf(source)}, entry ${quote(name)}: ${error.message}` };
    }
  }
  return [...parameters];
}

export const fastcgi: TrafficFeature = {
  rules: ({ runtime }) => ({
    fastcgi: [script("fastcgi_parameters", when("route_fastcgi")), overflowsRecord(runtime).map(meterIf)],
  }),
  route(route) {
    for (const backend of route.servingBackends.filter(({ policy }) => policy.protocol === "fastcgi")) {
      const parameters = parametersOf(route, backend.policy.fastcgi);
      if ("fault" in parameters) return route.close("InvalidFastCgiParameters", { cause: parameters.fault });
      route.flag("route_fastcgi");
      route.backendData(backend, "fastcgi", {
        index: backend.policy.fastcgi?.index,
        values: parameters.map(([, value]) => route.bind(value)),
      });
    }
  },
  backend(backend) {
    if (backend.policy.protocol !== "fastcgi") return;
    const parameters = parametersOf(backend, backend.policy.fastcgi);
    const names = "fault" in parameters ? [] : parameters.map(([name]) => name);
    const app = `fastcgi-${digest(names)}`;
    const samples = names.map((_, position) => `var(txn.fastcgi_${position + 1})`);
    // A kept connection would hold one of the server's few workers.
    const section = cfg`
      fcgi-app ${app}
      docroot ${DOCUMENT_ROOT}
      no option keep-conn
      pass-header Authorization
      set-param CONTENT_LENGTH %[req.body_len] if !${HAS_LENGTH} { req.body_len gt 0 }
      ${names.map((name, position) => cfg`set-param ${name} %[${samples[position]}] if { ${samples[position]} -m found }`)}`;
    backend.add({ kind: "snippet", name: `backends-500-${app}`, lines: linesOf([section]) });
    // A request of unknown length takes along only the variables that its backend's section names.
    backend.body.push(comment(`reads ${samples.join(" ")}`));
    // The Proxy header would become HTTP_PROXY, which programs take for their own setting.
    backend.body.push(cfg`use-fcgi-app ${app}`, cfg`http-request del-header Proxy`);
    // A script reads only as much as CONTENT_LENGTH says. This is for the bodies that the meter has not measured.
    backend.body.push(
      cfg`http-request ${WAIT_FOR_BODY} if !${HAS_LENGTH}`,
      cfg`http-request return ${plainReply(411, "411 Length Required")} if !${HAS_LENGTH} !${IS_WHOLE}`,
    );
    backend.serverOptions.push("proto", "fcgi");
    backend.podTerms.needsServer = true;
    if (backend.servers.length === 0) backend.servers = [NO_POD];
  },
};
