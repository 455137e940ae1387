import { listOf, matching } from "../../../base/parser.ts";
import { ACME_CHALLENGES } from "../../../base/paths.ts";
import { configMapKey, defineFeature, key } from "../../declare.ts";
import { choice } from "../../parsers.ts";

export const satisfy = defineFeature({
  title: "Combining access checks",
  keys: {
    mode: key(
      "satisfy",
      choice("all", "any"),
      "With any, a request needs to pass only one of the allowlist, the password and external authentication.",
    ),
    exempt: configMapKey(
      "no-auth-locations",
      listOf(matching(/^\/\S*$/, "a path")),
      `Ingress paths at or below these need no password or external authentication. Default: ${ACME_CHALLENGES}.`,
      { keepsEmpty: true },
    ),
  },
  sets: { mode: ["satisfyAny", "deniedMaySignIn"], exempt: "pathsWithoutAuthentication" },
  translate: ({ mode, exempt = [ACME_CHALLENGES] }, { profile }) => ({
    satisfyAny: mode === "any" || undefined,
    deniedMaySignIn: (mode === "any" && profile.conventions === "ingress-nginx") || undefined,
    pathsWithoutAuthentication: exempt,
  }),
});
