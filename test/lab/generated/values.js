// Values for any annotation. Nothing here names one: each declaration's parser picks what it takes.
import { tryParse } from "../../../shared/base/parser.ts";

const words = (text) => text.trim().split(/\s+/);

/** If it becomes a directive, an option or a command, HAProxy complains. If it becomes a map key, that shows. */
export const INJECTED = "injected";

export const HOSTILE = [
  ..." \t\n\r\0\x7f\u0085\u00a0\u2028\ud800#\"'\\$%{}[]();,|:<>=&@*?~/.-_é😀",
  ...words(String.raw`%[src] %ci %0a %00 \x0a \n $HOME $1 $host << ../ __proto__ constructor -1 0 99999999999`),
  `\${HOME}`,
  " if ",
  ` ${INJECTED}`,
  `" ${INJECTED} "`,
  `' ${INJECTED} '`,
  `) ${INJECTED} (`,
  `] ${INJECTED} [`,
  `\n${INJECTED} 1`,
  `\r${INJECTED} 1`,
  `\nbackend ${INJECTED}\n`,
  `;${INJECTED}`,
  `\\;${INJECTED}`,
  `; add map maps/host.map ${INJECTED} 1`,
  `\nadd map maps/host.map ${INJECTED} 1\n`,
];

export const PATTERNS = words(String.raw`
  ^a.*$ (a|b)+ [a-z]{2,9} (?<n>\d+)/(.*) (?<=a)b (?i)x\.y ((ab){30}){30} ((ab){999}){999} [\xff-Ā] (a)(?<=\1)`);

export const SNIPPETS = [
  "add_header X-A a always;",
  'more_set_headers "X-A: $host";',
  "more_clear_headers Server;",
  "proxy_set_header X-A $http_x_b;",
  "proxy_set_header Host a.test;",
  "proxy_method POST;",
  "proxy_hide_header X-A;",
  'return 200 "a b";',
  "return 403;",
  "rewrite ^/a/(.*) /b/$1 break;",
  'set $a "b"; if ($a ~ "^b") { return 302 /c; }',
  "location ~* /a { deny 10.0.0.0/8; allow all; }",
  "client_max_body_size 2k;",
  "proxy_request_buffering off;",
  "proxy_read_timeout 70s;",
  "proxy_ssl_name a.test; proxy_ssl_server_name on;",
  "proxy_ssl_ciphers HIGH;",
  "proxy_cookie_path /a /b;",
  "expires 1h;",
  'SecRule ARGS "@rx a+" "id:1,phase:1,deny,msg:\'a\'"',
  "SecRuleEngine On",
];

const HAPROXY_SNIPPETS = [
  "http-request set-header X-A %[req.hdr(X-B),lower]",
  "http-response del-header Server",
  'http-after-response add-header X-A "a b" if { status 200:299 }',
  "http-request deny if { path_beg /a } !METH_POST",
  "acl a hdr(X-A) -m found\nhttp-request return status 204 unless a",
  "http-request redirect prefix https://a.test code 301",
  "http-request replace-path /a/(.*) /b/\\1",
  "timeout server 70s",
  "balance leastconn",
  "retries 1",
  "option httpchk GET /",
  "cookie a insert indirect",
];

export const ARNS = ["a", "b"].map((name) => `arn:aws:acm:eu-west-1:111122223333:certificate/${name}`);

const SHAPES = [
  ...words(`
    true false on off 0 1 2 3 10 50 100 301 308 404 503 80 8080 65535 2147483647 4294967295 1.0 1.1 1.2 1.3
    1ms 5s 1m30s 24d 9999h 1k 8m 1g 1000g 200-299 404,503 * a B web http tls users headers team
    X-A X-A,X-B X-A:a X-A:a|X-B:$host GET,PUT a=b a=b,c=d / /a /a/$1 /a?b=$args index.php $host $request_uri$remote_addr
    a.test *.a.test ~^a.+\\.test$ .a.test a.test:8080 neighbour.test *.test neighbour/web neighbour/tls
    http://web/a http://web.neighbour.svc/a https://a.test https://a.test:8443/a?b=$host https://*.a.test https://$host/a
    10.0.0.1 10.0.0.0/8 0.0.0.0/0 10.0.0.0/8,fd00::/8 fd00::1 ::/0 req.hdr(X-A) CN=a
    HIGH ECDHE+AESGCM:!aNULL ALL:@SECLEVEL=0 ALL:@SECLEVEL=5 TLSv1 TLSv1.3 eipalloc-0123abcd subnet-0123abcd
    ELBSecurityPolicy-2016-08 ELBSecurityPolicy-TLS13-1-3-2021-06 stickiness.enabled=true proxy_protocol_v2.enabled=true
    deregistration_delay.connection_termination.enabled=true load_balancing.cross_zone.enabled=true`),
  ...["200 5m", "200 202 10m, 401 30s", "/a /b", "a.test $host", "TLSv1.2 TLSv1.3", "error timeout http_503"],
  ...ARNS,
  ...PATTERNS,
  ...SNIPPETS,
  ...HAPROXY_SNIPPETS,
  ...["X-A a", 'X-A "%[src] a"', "/a/(.*) /b/\\1", "hdr(X-A) -m found", "path_end .a .b", "uri depth 1", "GET /a"],
];

export function mutated({ pick, below, oneIn }, text) {
  const at = oneIn(3) ? text.length : below(text.length + 1);
  if (oneIn(12)) return text.slice(0, at) + text.charAt(at - 1).repeat(pick([70, 300, 1900, 17_000])) + text.slice(at);
  if (oneIn(12))
    return Array(pick([2, 70, 300]))
      .fill(text)
      .join(pick([",", " ", "\n", ":", "|"]));
  return text.slice(0, at) + pick(HOSTILE) + text.slice(at + below(2));
}

/** These parsers take nearly any text, of which little means anything to the feature. */
const NARROWED = [
  [/HAProxy directives/, HAPROXY_SNIPPETS],
  [/directives/, SNIPPETS],
  [/namespace\/name/, words("web tls users headers neighbour/web neighbour/tls")],
  [/port's name|Service's ports/, words("http web tls 8080")],
];

const fitting = new Map();

/** The plain values that the key's parser takes, from the common shapes and the words of its own description. */
export function plainValues(key) {
  const { parser, description } = key;
  if (!fitting.has(key)) {
    const own = `${parser.accepts} ${description}`.match(/[\w.-]*\w/g);
    const taken = [...new Set([...SHAPES, ...own])].filter((text) => tryParse(parser, text) !== undefined);
    const [, useful = taken] = NARROWED.find(([accepts]) => accepts.test(parser.accepts)) ?? [];
    fitting.set(
      key,
      taken.filter((text) => useful.includes(text)),
    );
  }
  return fitting.get(key);
}

/** Mostly a value that the parser takes, as odd as it allows. */
export function valueFor(random, key) {
  let value = random.pick(plainValues(key)) ?? "";
  for (let tries = random.oneIn(2) ? 0 : 6; tries > 0; tries -= 1) {
    const next = mutated(random, value);
    if (next.length < 40_000 && (random.oneIn(20) || tryParse(key.parser, next.trim()) !== undefined)) value = next;
  }
  return value;
}
