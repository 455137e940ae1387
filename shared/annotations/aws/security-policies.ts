import type { TlsTerms, TlsVersion } from "../../routing/policy.ts";

function ecdhe(...ciphers: string[]): string[] {
  return ciphers.flatMap((cipher) => [`ECDHE-ECDSA-${cipher}`, `ECDHE-RSA-${cipher}`]);
}

const GCM = ["AES128-GCM-SHA256", "AES256-GCM-SHA384"];
const SHA1 = ["AES128-SHA", "AES256-SHA"];

const AEAD = ecdhe(...GCM);
const FORWARD_SHA2 = [...AEAD, ...ecdhe("AES128-SHA256", "AES256-SHA384")];
const FORWARD = [...FORWARD_SHA2, ...ecdhe(...SHA1)];
const SHA2 = [...FORWARD_SHA2, ...GCM, "AES128-SHA256", "AES256-SHA256"];
const ALL = [...new Set([...FORWARD, ...SHA2, ...SHA1])];

function terms(min: TlsVersion, max: TlsVersion, ciphers: string[], isFips = false): TlsTerms {
  return {
    versions: { min, max },
    ciphers: ciphers.join(":"),
    ...(isFips && { suites: "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384" }),
  };
}

const WITH_TLS_13: [name: string, min: TlsVersion, ciphers: string[]][] = [
  ["1-3", "TLSv1.3", AEAD],
  ["1-2-Res", "TLSv1.2", AEAD],
  ["1-2", "TLSv1.2", FORWARD_SHA2],
  ["1-2-Ext1", "TLSv1.2", SHA2],
  ["1-2-Ext2", "TLSv1.2", ALL],
  ["1-1", "TLSv1.1", ALL],
  ["1-0", "TLSv1.0", ALL],
];

const POLICIES: [name: string, TlsTerms][] = [
  ...WITH_TLS_13.flatMap(([name, min, ciphers]): [string, TlsTerms][] => [
    [`TLS13-${name}-2021-06`, terms(min, "TLSv1.3", ciphers)],
    [`TLS13-${name}-FIPS-2023-04`, terms(min, "TLSv1.3", ciphers, true)],
  ]),
  ["TLS13-1-2-Ext0-FIPS-2023-04", terms("TLSv1.2", "TLSv1.3", FORWARD, true)],
  ["TLS-1-2-Ext-2018-06", terms("TLSv1.2", "TLSv1.2", ALL)],
  ["TLS-1-2-2017-01", terms("TLSv1.2", "TLSv1.2", SHA2)],
  ["TLS-1-1-2017-01", terms("TLSv1.1", "TLSv1.2", ALL)],
  ["2016-08", terms("TLSv1.0", "TLSv1.2", ALL)],
  ["2015-05", terms("TLSv1.0", "TLSv1.2", ALL)],
  ["FS-1-2-Res-2020-10", terms("TLSv1.2", "TLSv1.2", AEAD)],
  ["FS-1-2-Res-2019-08", terms("TLSv1.2", "TLSv1.2", FORWARD_SHA2)],
  ["FS-1-2-2019-08", terms("TLSv1.2", "TLSv1.2", FORWARD)],
  ["FS-1-1-2019-08", terms("TLSv1.1", "TLSv1.2", FORWARD)],
  ["FS-2018-06", terms("TLSv1.0", "TLSv1.2", FORWARD)],
];

/** The protocol versions and ciphers of AWS's security policies. */
export const SECURITY_POLICIES: ReadonlyMap<string, TlsTerms> = new Map(
  POLICIES.map(([name, policy]) => [`ELBSecurityPolicy-${name}`, policy]),
);

/** For a listener that names no policy. */
export const USUAL_TERMS = terms("TLSv1.2", "TLSv1.3", FORWARD_SHA2);
