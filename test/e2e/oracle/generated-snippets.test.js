// Generated snippets, within what the manual declares no difference for, under generated requests.
import fc from "fast-check";
import { expect, test } from "vitest";
import { useOracle } from "../../lab/nginx.js";
import { runs, timeLimit } from "../../lab/seed.js";
import { expectAlike, withSnippets } from "./snippet-support.js";

const one = fc.constantFrom;
const spelt = (parts, ...values) =>
  fc.tuple(...values).map((chosen) => parts.reduce((text, part, at) => text + chosen[at - 1] + part));
const several = (directive, maxLength) => fc.array(directive, { maxLength }).map((all) => all.join("\n"));

const variable = one("$v", "$arg_a", "$http_x_a", "$cookie_a", "$request_method", "$uri", "$args", "$host");
const text = spelt`"${one("", "t-", "0")}${fc.oneof(variable, one(""))}"`;
const path = one("/a", "/a/", "/a/b", "/b", "/b.css");
const condition = fc.oneof(
  variable,
  spelt`${variable} ${one("=", "!=")} ${one("1", "GET", "/a", '""')}`,
  spelt`${variable} ${one("~", "~*", "!~", "!~*")} ${one("^/A", "^1$", "b")}`,
);
const answer = fc.oneof(
  spelt`return ${one(403, 404, 204, 503)};`,
  spelt`return ${one(200, 410)} ${text};`,
  spelt`return ${one(301, 302)} ${one("/to", "https://other.test$request_uri", "$scheme://$host/to?$args")};`,
  spelt`rewrite ^${path}(.*) /to$1${one("", "?", "?n=$1")} ${one("redirect", "permanent")};`,
);
const assignment = spelt`set $v ${text};`;
const branch = spelt`if (${condition}) { ${fc.oneof(answer, assignment)} }`;
const header = fc.oneof(
  spelt`add_header ${one("X-A", "X-B")} ${text} ${one("", "always")};`,
  spelt`more_set_headers ${one("", "-s 404")} "${one("X-C", "X-D")}: $v!";`,
);
const access = one("deny all;", "allow 198.19.7.0/24; deny all;", "deny 198.19.7.1;");
const errorPage = spelt`error_page ${one("403", "404 503")} ${one("https://pages.test/", "@page", "= @page")};`;

const matchers = fc.subarray(["= /a", "/a/", "^~ /b", "~ \\.css$", "~* ^/A/B"]);
const ending = one("", "return 200 $v;", "deny all;", "rewrite ^ /c last;");
const body = fc.oneof(
  spelt`${several(fc.oneof(branch, assignment, header), 2)} ${ending}`,
  spelt`${several(fc.oneof(assignment, header), 2)} try_files $uri ${one("=410", "@page", "/c")};`,
);
const locations = matchers.chain((chosen) =>
  fc.tuple(...chosen.map((matcher) => spelt`location ${one(matcher)} { ${body} }`)).map((all) => all.join("\n")),
);
const snippets = fc.record({
  server: spelt`set $v start; ${several(fc.oneof(branch, header, errorPage), 2)} ${locations}
    location @page { return 200 "page of $uri"; }`,
  location: spelt`${several(fc.oneof(branch, assignment, header, errorPage, spelt`proxy_set_header X-P ${text};`), 3)}
    ${fc.oneof(one(""), access)} ${one("", "rewrite ^/c(.*) /d$1?e=$v break;")}`,
});

const request = fc.record({
  target: spelt`${fc.oneof(path, one("/", "/c", "/a/b%20c"))}${one("", "?a=1", "?a=b&c")}`,
  method: one("GET", "DELETE"),
  from: one("198.19.7.1", "198.19.7.2", "198.19.0.1"),
  headers: fc.record({ "x-a": one("1", "0"), cookie: one("a=1"), "x-status": one("404") }, { requiredKeys: [] }),
});

const cases = fc.sample(fc.tuple(snippets, fc.array(request, { minLength: 10, maxLength: 10 })), runs(60));
const lab = useOracle({ objects: cases.map(([own], at) => withSnippets(`case-${at}`, own)) });

test(
  "nginx and hawser answer alike",
  async () => {
    const statuses = new Set();
    for (const [at, [own, requests]] of cases.entries()) {
      for (const { target, ...options } of requests) {
        const seen = await expectAlike(lab, `case-${at}.test${target}`, options).catch((error) => {
          throw Object.assign(error, { message: `${own.server}\n-- and --\n${own.location}\n${error.message}` });
        });
        statuses.add(seen.status);
      }
    }
    expect([...statuses]).toEqual(expect.arrayContaining([200, 302, 403, 404, 410]));
  },
  timeLimit(90_000),
);
