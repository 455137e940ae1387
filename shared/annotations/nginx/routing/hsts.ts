import { boolean } from "../../../base/parser.ts";
import { seconds } from "../../../base/quantities.ts";
import { defineFeature, key } from "../../declare.ts";

const alsoInConfigMap = (name: string) => ({ configMapDefault: name, extension: true });

export const hsts = defineFeature({
  title: "HSTS",
  keys: {
    enabled: key("hsts", boolean, "Sends Strict-Transport-Security on HTTPS responses.", alsoInConfigMap("hsts")),
    maxAge: key("hsts-max-age", seconds, "Its max-age.", alsoInConfigMap("hsts-max-age")),
    subdomains: key(
      "hsts-include-subdomains",
      boolean,
      "Adds includeSubDomains.",
      alsoInConfigMap("hsts-include-subdomains"),
    ),
    preload: key("hsts-preload", boolean, "Adds preload.", alsoInConfigMap("hsts-preload")),
  },
  sets: "hsts",
  translate({ enabled, maxAge, subdomains, preload }, context) {
    const isNginx = context.profile.conventions === "ingress-nginx";
    if (!(enabled ?? context.profile.hsts)) {
      context.needs(["maxAge", "subdomains", "preload"], "hsts set to true");
      return {};
    }
    const parts = [
      `max-age=${maxAge ?? (isNginx ? 31_536_000 : 15_724_800)}`,
      (subdomains ?? isNginx) && "includeSubDomains",
      preload && "preload",
    ];
    return { hsts: parts.filter(Boolean).join("; ") };
  },
});
