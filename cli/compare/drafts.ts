// What is worth asking about an Ingress.

import type { Ingress } from "../../shared/base/objects.ts";
import { hasRegexSyntax } from "../../shared/base/paths.ts";
import { escapeBytes } from "../../shared/haproxy/explain/request.ts";
import { ANY_HOST } from "../../shared/routing/model.ts";
import type { Canary, Policy } from "../../shared/routing/policy.ts";
import { type Block, blocksOf } from "../../shared/routing/program.ts";
import { namesOf } from "../../shared/sources/ingress/claims.ts";
import { tlsEntryFor } from "../../shared/sources/ingress/hosts.ts";
import type { IngressView } from "../../shared/sources/ingress/view.ts";
import { type Draft, MARK, SCHEMES, UNKNOWN_HOST } from "./question.ts";
import { samplesOf } from "./samples.ts";

type Variant = Omit<Draft, "host" | "uri">;

const FOREIGN_ORIGIN = `https://${UNKNOWN_HOST}`;

/** A name that a host, a wildcard or a pattern takes. */
export function nameFor(host: string): string {
  if (host.startsWith("~")) return samplesOf(host.slice(1))[0]?.toLowerCase() ?? UNKNOWN_HOST;
  return host === ANY_HOST ? UNKNOWN_HOST : host.replace(/^\*/, MARK);
}

function pathsMatching(pattern: string): string[] {
  return samplesOf(pattern).map((sample) =>
    escapeBytes(Buffer.from(sample.startsWith("/") ? sample : `/${MARK}${sample}`).toString("latin1"), "%?#"),
  );
}

/** The requests that a path is meant for. Another Ingress on the host may make a pattern of it. */
function urisFor(path: string, { regexPaths }: Policy): string[] {
  const samples = hasRegexSyntax(path) ? pathsMatching(path) : [];
  return regexPaths && samples.length > 0 ? samples : [path.replace(/[?#]/g, encodeURIComponent), ...samples];
}

/** Where two ways to match a path part. */
function edgesOf(uri: string): Omit<Draft, "host">[] {
  const bare = uri.replace(/\/$/, "");
  const below = { purpose: "below the path, with a query", uri: `${bare}/${MARK}?a=1`, schemes: SCHEMES };
  if (!bare) return [below];
  return [
    below,
    { purpose: "the path's final slash", uri: uri === bare ? `${bare}/` : bare },
    { purpose: "a longer last segment", uri: `${bare}-${MARK}` },
    { purpose: "the path in upper case", uri: uri.toUpperCase() },
  ];
}

function corsVariants({ cors, program }: Policy): Variant[] {
  const preflight = (purpose: string, origin: string): Variant => ({
    purpose,
    method: "OPTIONS",
    headers: { origin, "access-control-request-method": "PUT", "access-control-request-headers": "content-type" },
  });
  const foreign = preflight("a preflight from a foreign origin", FOREIGN_ORIGIN);
  if (!cors) return program ? [foreign] : [];
  const [first = "*"] = cors.origins;
  const origin = first === "*" ? FOREIGN_ORIGIN : first.replace("*", MARK);
  return [preflight("a preflight", origin), foreign, { purpose: "a request from another origin", headers: { origin } }];
}

function canaryVariants({ header, cookie }: Partial<Canary> = {}): Variant[] {
  const wanted = header?.value ?? (header?.pattern && samplesOf(header.pattern)[0]);
  const values = (wanted ? [wanted] : ["always", "never"]).filter((value) => /^[ -~]+$/.test(value));
  return [
    ...(header ? values.map((value) => ({ purpose: "the canary's header", headers: { [header.name]: value } })) : []),
    ...(cookie ? [{ purpose: "the canary's cookie", headers: { cookie: `${cookie}=always` } }] : []),
  ];
}

/** A guard that goes by the method would let these through. */
function guardVariants({ password, externalAuth, allowedSources, deniedSources, host }: Policy): Variant[] {
  const isGuarded = password ?? externalAuth ?? allowedSources ?? deniedSources ?? host?.clientCertificate;
  const methods = isGuarded ? (["HEAD", "OPTIONS"] as const) : [];
  return methods.map((method) => ({ purpose: "a guard, without credentials", method }));
}

/** The paths that the locations and rewrites of snippets single out. */
function snippetUris(programs: readonly (Block | undefined)[]): string[] {
  const blocks = programs.flatMap((program) => (program ? blocksOf(program) : []));
  return blocks
    .flatMap(({ places, steps }) => [...places, ...steps])
    .flatMap((one) => ("path" in one ? [one.path] : "pattern" in one && one.pattern ? pathsMatching(one.pattern) : []));
}

export function isServedOverTls(view: IngressView, host: string): boolean {
  const { httpsRedirect, host: ofHost } = view.policy;
  return Boolean(tlsEntryFor(host, view) || httpsRedirect?.always || ofHost?.passthrough);
}

/** It goes by the object as written, since the old proxy may serve a path that hawser refuses. */
export function draftsFor({ spec }: Ingress, view: IngressView, adminPrograms: readonly Block[]): Draft[] {
  const { policy } = view;
  const variants = [...corsVariants(policy), ...canaryVariants(policy.canary), ...guardVariants(policy)];
  const singledOut = snippetUris([policy.program, policy.host?.program, ...adminPrograms]);
  const rules = spec?.rules?.length ? spec.rules : [{}];
  const ofRules = rules.flatMap(({ host: written, http }): Draft[] => {
    const host = nameFor(written || ANY_HOST);
    const ofPaths = (http?.paths ?? []).flatMap(({ path }) => {
      const uris = urisFor(path || "/", policy);
      const [first = "/"] = uris;
      return [
        ...uris.map((uri) => ({ purpose: "the path", uri, schemes: SCHEMES, isClaimed: true })),
        ...variants.map((variant) => ({ ...variant, uri: first, isClaimed: true })),
        ...edgesOf(first),
      ];
    });
    return [
      ...ofPaths,
      { purpose: "the host's root", uri: "/", schemes: SCHEMES, isClaimed: ofPaths.length === 0 },
      { purpose: "a path that no rule names", uri: `/${MARK}?a=1` },
      ...singledOut.map((uri) => ({ purpose: "a path in a snippet", uri })),
    ].map((draft) => ({ ...draft, host }));
  });
  const uris = [ofRules[0]?.uri ?? "/", `/${MARK}/?a=1`];
  const ofOtherNames = [...namesOf(view), ...view.tls.flatMap(({ hosts }) => hosts)]
    .filter((name) => !view.hosts.includes(name))
    .flatMap((name) => uris.map((uri) => ({ purpose: "another name", host: nameFor(name), uri, schemes: SCHEMES })));
  return [...ofRules, ...ofOtherNames].map((draft) => ({ ...draft, from: view.key }));
}

export const UNKNOWN_HOST_DRAFTS: Draft[] = ["/", `/${MARK}?a=1`].map((uri) => ({
  purpose: "an unknown host",
  host: UNKNOWN_HOST,
  uri,
  schemes: SCHEMES,
}));
