// Tables of Ingresses, each with requests and what ingress-nginx makes of them.
import { beforeAll, expect, test } from "vitest";
import { controllerMap, nginxIngress, records } from "../../lab/suite.js";
import { QUICK } from "../backends/support.js";

function only(names, values = {}) {
  return Object.fromEntries(Object.keys(names).map((name) => [name, values[name]]));
}

/** The parts of an answer that `expected` names. A header that it leaves undefined must be absent. */
function outcome({ status, headers, text, echo, certificate }, expected) {
  return only(expected, {
    status,
    text,
    app: echo?.app,
    url: echo?.url,
    certificate: certificate?.subject.CN,
    client: expected.client && only(expected.client, headers),
    pod: expected.pod && only(expected.pod, echo?.headers),
  });
}

/**
 * `request` is a path, or has `path`, `host`, `isSecure` and the options of `send`. `expected` is a status, or has
 * `status` (200 if left out), `text`, `app`, `url`, `certificate`, and the headers that the `client` and the `pod` get.
 */
export async function expectExchange(proxy, usualHost, request, expected) {
  const {
    path = "/",
    host = usualHost,
    isSecure,
    ...options
  } = typeof request === "string" ? { path: request } : request;
  const wanted = typeof expected === "number" ? { status: expected } : { status: 200, ...expected };
  const url = `${isSecure ? "https://" : ""}${host}${path}`;
  const label = `${url} ${JSON.stringify(options.headers ?? {})}`;
  expect.soft(outcome(await proxy.request(url, options), wanted), label).toEqual(wanted);
}

function ingressesOf([name, { beside = [], ...own }]) {
  return [own, ...beside].map((options, at) =>
    nginxIngress(at === 0 ? name : `${name}--${at}`, {
      host: `${name}.test`,
      created: `2020-01-0${at + 1}T00:00:00Z`,
      ...options,
    }),
  );
}

/**
 * One test for each scene. A scene has the options of an Ingress for `<name>.test`, those of younger Ingresses `beside`
 * it, and `shows`: pairs of a request and its outcome. Only one that `isFaulty` may get an error.
 * `keys` are the controller ConfigMap's. They and the `objects` may be functions of the lab.
 */
export function play(lab, scenes, { keys = {}, settings, objects = [] } = {}) {
  const given = (value) => (typeof value === "function" ? value(lab) : value);
  beforeAll(async () => {
    const configuration = controllerMap({ ...QUICK, ...given(settings) }, given(keys));
    await lab.proxy.apply(configuration, (await given(objects)).flat(), Object.entries(scenes).flatMap(ingressesOf));
  });
  test.each(Object.entries(scenes))("%s", async (name, { shows, isFaulty = false }) => {
    for (const [request, expected] of shows) await expectExchange(lab.proxy, `${name}.test`, request, expected);
    const isOwnError = ({ level, object = "" }) =>
      level === "error" && object.replace(/--\d$/, "").endsWith(`/${name}`);
    const errors = records(lab.proxy.lines).filter(isOwnError);
    expect(errors.length > 0, JSON.stringify(errors)).toBe(isFaulty);
  });
}

export const SECURE = { isSecure: true };
export const sending = (headers, more) => ({ headers, ...more });
export const redirect = (status, location) => ({ status, client: { location } });
/** A request that the echo app answers with these headers. */
export const answeredWith = (headers, more) => sending({ "x-respond": JSON.stringify(headers) }, more);
