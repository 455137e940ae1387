// The configuration under which plain nginx acts as ingress-nginx v1.15 does by default, for the given objects.
// Where that controller runs Lua, directives stand in. An annotation or key that is not known here is an error.
import { NGINX } from "./objects.js";

const ANNOTATIONS = [
  ...["configuration-snippet", "server-snippet", "rewrite-target", "use-regex", "upstream-vhost", "upstream-hash-by"],
  ...["auth-url", "auth-signin", "auth-response-headers", "auth-snippet", "whitelist-source-range", "ssl-redirect"],
  ...["force-ssl-redirect", "proxy-body-size", "proxy-buffer-size", "proxy-request-buffering", "permanent-redirect"],
  ...["app-root", "x-forwarded-prefix", "satisfy"],
];

/** The keys of the controller ConfigMap, with their defaults. */
const KEYS = {
  "large-client-header-buffers": "4 8k",
  "client-header-buffer-size": "1k",
  "client-body-timeout": "60",
  "proxy-buffer-size": "4k",
  "proxy-body-size": "1m",
  "enable-underscores-in-headers": "false",
  "ignore-invalid-headers": "true",
  "whitelist-source-range": undefined,
  "http-snippet": "",
  "server-snippet": "",
  "location-snippet": "",
  "log-format-upstream": undefined,
  "log-format-escape-json": "false",
  "log-format-escape-none": "false",
};

const onOff = (value) => (value === "true" ? "on" : "off");
const quoted = (text) => `"${text.replace(/["\\]/g, "\\$&")}"`;
const ofKind = (objects, kind) => objects.filter((object) => object.kind === kind);

function known(values, names, what) {
  const unknown = Object.keys(values).find((name) => !names.includes(name));
  if (unknown) throw new Error(`The oracle does not know the ${what} ${unknown}.`);
  return values;
}

function annotationsOf({ metadata }) {
  const own = Object.entries(metadata.annotations ?? {}).filter(([name]) => name.startsWith(NGINX));
  return known(Object.fromEntries(own.map(([name, value]) => [name.slice(NGINX.length), value])), ANNOTATIONS, "key");
}

/** A Service's DNS name is the name of an upstream here, which takes no port. */
function resolved(text = "") {
  return text
    .replace(/(\.svc(\.cluster\.local)?):80\b/g, "$1")
    .replaceAll("upstream_balancer", "$$proxy_upstream_name");
}

function upstreams(objects) {
  const hashKeys = new Map(
    ofKind(objects, "Ingress").flatMap((one) =>
      pathsOf(one).map(({ upstream }) => [upstream, annotationsOf(one)["upstream-hash-by"]]),
    ),
  );
  return ofKind(objects, "Service").flatMap(({ metadata: { name, namespace } }) => {
    const servers = ofKind(objects, "EndpointSlice")
      .filter(({ metadata }) => metadata.namespace === namespace)
      .filter(({ metadata }) => metadata.labels["kubernetes.io/service-name"] === name)
      .map(({ endpoints, ports }) => `server ${endpoints[0].addresses[0]}:${ports[0].port} max_fails=0;`);
    const names = [`${namespace}-${name}-80`, `${name}.${namespace}.svc`, `${name}.${namespace}.svc.cluster.local`];
    const hash = (one) => (hashKeys.get(one) ? `hash ${hashKeys.get(one)} consistent;` : "");
    return servers.length > 0 ? names.map((one) => `upstream ${one} { ${hash(one)} ${servers.join(" ")} }`) : [];
  });
}

function pathsOf(ingress) {
  return ingress.spec.rules.flatMap(({ host = "_", http }) =>
    (http?.paths ?? []).map(({ path, pathType, backend: { service } }) => {
      const upstream = `${ingress.metadata.namespace}-${service.name}-${service.port.number}`;
      return { host, path, pathType, service, upstream, ingress, own: annotationsOf(ingress) };
    }),
  );
}

const rewrites = ({ own, path }) => own["rewrite-target"] !== undefined && own["rewrite-target"] !== path;
const isRegex = (route) => rewrites(route) || route.own["use-regex"] === "true";

/** A Prefix path is two locations, so that it matches whole segments. */
function matchersOf(route, routes) {
  const { path, pathType } = route;
  const isSplit = pathType === "Prefix" && !path.endsWith("/") && !isRegex(route);
  const hasExact = routes.some((other) => other.path === path && other.pathType === "Exact");
  const forms = isSplit ? [[`${path}/`], ...(hasExact ? [] : [[path, "="]])] : [[path, pathType === "Exact" && "="]];
  return forms.map(([text, modifier]) => ({
    route,
    length: text.length,
    matcher: routes.some(isRegex) ? `~* ${quoted(`^${text}`)}` : `${modifier || ""} ${quoted(text)}`,
  }));
}

function authentication({ own, upstream }, id) {
  const url = own["auth-url"];
  if (!url) return { beside: "", inside: "" };
  const signIn = own["auth-signin"];
  const back = /[?&]rd=/.test(signIn) ? "" : `${signIn?.includes("?") ? "&" : "?"}rd=$scheme://$http_host$request_uri`;
  const identity = (own["auth-response-headers"]?.split(",") ?? []).map((name, at) => {
    const read = `$upstream_http_${name.trim().toLowerCase().replaceAll("-", "_")}`;
    return `auth_request_set $identity_${at} ${read}; proxy_set_header ${name.trim()} $identity_${at};`;
  });
  const beside = `
    location = /_auth-${id} {
      internal; proxy_pass_request_body off; proxy_http_version 1.1; set $proxy_upstream_name ${upstream};
      proxy_buffer_size ${own["proxy-buffer-size"] ?? "4k"}; proxy_buffers 4 ${own["proxy-buffer-size"] ?? "4k"};
      ${setHeaders({ "Content-Length": '""', "X-Forwarded-Proto": '""', "X-Request-ID": "$req_id" })}
      ${setHeaders({ Host: /\/\/([^/:]+)/.exec(url)[1], "X-Original-URL": "$scheme://$http_host$request_uri" })}
      ${setHeaders({ "X-Original-Method": "$request_method", "X-Sent-From": "nginx-ingress-controller" })}
      ${setHeaders({ "X-Real-IP": "$remote_addr", "X-Forwarded-For": "$remote_addr" })}
      ${setHeaders({ "X-Auth-Request-Redirect": "$request_uri" })}
      ${own["auth-snippet"] ?? ""}
      set $target ${quoted(resolved(url))}; proxy_pass $target;
    }
    ${signIn ? `location @sign-in-${id} { add_header Set-Cookie $auth_cookie; return 302 ${signIn}${back}; }` : ""}`;
  const inside = `
    auth_request /_auth-${id}; auth_request_set $auth_cookie $upstream_http_set_cookie;
    add_header Set-Cookie $auth_cookie; ${identity.join(" ")} ${signIn ? `error_page 401 = @sign-in-${id};` : ""}`;
  return { beside, inside };
}

function setHeaders(values) {
  return Object.entries(values)
    .map(([name, value]) => `proxy_set_header ${name} ${value};`)
    .join(" ");
}

const FORWARDED = setHeaders({
  Upgrade: "$http_upgrade",
  Connection: "$connection_upgrade",
  Proxy: '""',
  "X-Request-ID": "$req_id",
  "X-Real-IP": "$remote_addr",
  "X-Forwarded-For": "$remote_addr",
  "X-Forwarded-Host": "$best_http_host",
  "X-Forwarded-Port": "$pass_port",
  "X-Forwarded-Proto": "$pass_access_scheme",
  "X-Forwarded-Scheme": "$pass_access_scheme",
  "X-Scheme": "$pass_access_scheme",
  "X-Original-Forwarded-For": "$http_x_forwarded_for",
  "X-Original-Forwarded-Host": "$http_x_forwarded_host",
});

function location({ route, matcher }, id, { keys, hasTls }) {
  const { own, path, ingress, service, upstream } = route;
  const { beside, inside } = authentication(route, id);
  const buffer = own["proxy-buffer-size"] ?? keys["proxy-buffer-size"];
  const allowed = (own["whitelist-source-range"] ?? keys["whitelist-source-range"])
    ?.split(",")
    .map((range) => `allow ${range};`);
  if (own.satisfy) allowed?.unshift(`satisfy ${own.satisfy};`);
  const redirects = own["force-ssl-redirect"] === "true" || (hasTls && own["ssl-redirect"] !== "false");
  const prefix = own["x-forwarded-prefix"] ? `proxy_set_header X-Forwarded-Prefix ${own["x-forwarded-prefix"]};` : "";
  return `${beside}
    location ${matcher} {
      set $namespace ${ingress.metadata.namespace}; set $ingress_name ${ingress.metadata.name};
      set $service_name ${service.name}; set $service_port ${service.port.number};
      set $location_path ${quoted(path.replace(/\$/g, "$&{literal_dollar}"))};
      set $proxy_upstream_name ${upstream}; set $proxy_alternative_upstream_name "";
      set $pass_access_scheme $scheme; set $pass_server_port $server_port; set $pass_port $server_port;
      set $best_http_host $host_as_sent;
      more_set_headers "Strict-Transport-Security: $hsts";
      ${allowed ? `${allowed.join(" ")} deny all;` : ""} ${inside}
      client_max_body_size ${own["proxy-body-size"] ?? keys["proxy-body-size"]};
      proxy_set_header Host ${own["upstream-vhost"] ?? "$best_http_host"}; ${FORWARDED}
      proxy_connect_timeout 5s; proxy_buffering off; proxy_buffer_size ${buffer}; proxy_buffers 4 ${buffer};
      proxy_request_buffering ${own["proxy-request-buffering"] ?? "on"}; proxy_http_version 1.1;
      proxy_next_upstream error timeout; proxy_next_upstream_tries 3;
      ${resolved(own["configuration-snippet"])}
      ${resolved(keys["location-snippet"])}
      ${own["permanent-redirect"] ? `return 301 ${own["permanent-redirect"]};` : ""}
      ${redirects ? "if ($scheme = http) { return 308 https://$host$uri_without_final_slash; }" : ""}
      ${rewrites(route) ? `rewrite ${quoted(`(?i)${path}`)} ${own["rewrite-target"]} break; ${prefix}` : ""}
      proxy_pass http://$proxy_upstream_name; proxy_redirect off;
    }`;
}

function server(host, routes, { address, keys }) {
  const owners = [...new Set(routes.map(({ ingress }) => ingress))];
  const first = (name) => owners.map((one) => annotationsOf(one)[name]).find(Boolean);
  const hasTls = owners.some(({ spec }) => spec.tls);
  const matchers = routes.flatMap((route) => matchersOf(route, routes)).sort((a, b) => b.length - a.length);
  const isDefault = host === "_" ? "default_server" : "";
  const hasRoot = routes.some(({ path, pathType }) => path === "/" && pathType !== "Exact");
  return `
    server {
      server_name ${host}; listen ${address}:80 ${isDefault}; listen ${address}:443 ssl ${isDefault}; http2 on;
      # A subrequest runs this again, by when ingress-nginx has chosen the upstream.
      if ($proxy_upstream_name = "") { set $proxy_upstream_name "-"; }
      ${resolved(first("server-snippet"))}
      ${first("app-root") ? `if ($uri = /) { return 302 $scheme://$http_host${first("app-root")}; }` : ""}
      ${matchers.map((one, id) => location(one, id, { keys, hasTls })).join("")}
      ${hasRoot ? "" : `location ${routes.some(isRegex) ? "~* ^/" : "/"} { return 404; }`}
      ${resolved(keys["server-snippet"])}
    }`;
}

function accessLog(keys, folder) {
  const format = keys["log-format-upstream"];
  const mode = ["none", "json"].find((one) => keys[`log-format-escape-${one}`] === "true") ?? "default";
  return format ? `log_format line escape=${mode} '${format}'; access_log ${folder}/log line;` : "access_log off;";
}

/** `objects` are as test/lab/objects.js makes them, oldest first. Every host gets the certificate in `folder`. */
export function nginxConfig(objects, { address, folder, modules }) {
  const { "settings.yaml": _, ...written } =
    ofKind(objects, "ConfigMap").find(({ metadata }) => metadata.name === "hawser")?.data ?? {};
  const keys = { ...KEYS, ...known(written, Object.keys(KEYS), "ConfigMap key") };
  const routes = ofKind(objects, "Ingress").flatMap(pathsOf);
  const servers = [...new Set(["_", ...routes.map(({ host }) => host)])].map((host) =>
    server(
      host,
      routes.filter((route) => route.host === host),
      { address, keys },
    ),
  );
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((use) => `${use}_temp_path ${folder};`);
  return `
    load_module ${modules}/ngx_http_headers_more_filter_module.so;
    daemon off; master_process off; pid ${folder}/pid; error_log stderr warn;
    events {}
    http {
      ${temporary.join(" ")} ${accessLog(keys, folder)} root ${folder}/empty; default_type text/html;
      server_names_hash_bucket_size 128; variables_hash_max_size 4096; variables_hash_bucket_size 256;
      proxy_headers_hash_max_size 1024; proxy_headers_hash_bucket_size 128; uninitialized_variable_warn off;
      client_header_buffer_size ${keys["client-header-buffer-size"]};
      large_client_header_buffers ${keys["large-client-header-buffers"]};
      client_body_timeout ${keys["client-body-timeout"]}s; client_body_buffer_size 8k; keepalive_timeout 75s;
      underscores_in_headers ${onOff(keys["enable-underscores-in-headers"])};
      ignore_invalid_headers ${onOff(keys["ignore-invalid-headers"])};
      server_tokens off; more_clear_headers Server; port_in_redirect off;
      ssl_certificate ${folder}/cert; ssl_certificate_key ${folder}/key; ssl_session_tickets off;
      geo $literal_dollar { default "$"; }
      map $http_upgrade $connection_upgrade { "" ""; default upgrade; }
      map $http_x_request_id $req_id { "" $request_id; default $http_x_request_id; }
      map $http_host $host_as_sent { "" $host; default $http_host; }
      map $scheme $hsts { https "max-age=31536000; includeSubDomains"; }
      map $request_uri $uri_without_final_slash { "~^(?<before_slash>.*)/$" $before_slash; default $request_uri; }
      ${keys["http-snippet"]}
      ${upstreams(objects).join("\n")}
      ${servers.join("\n")}
    }`;
}
