import { isHostname, parseAddress } from "../../../base/addresses.ts";
import { type Code, cfg, comment, verbatim } from "../../../base/printer.ts";
import { printDirectives, refuseControlCharacters, UnsafeValue } from "../../../base/template/directives.ts";
import {
  concat,
  entriesOf,
  isTrue,
  isTrusted,
  listOf,
  piecesOf,
  textOf,
  trusted,
} from "../../../base/template/values.ts";
import type { Item, Server } from "../../items.ts";
import { defaultsItem } from "../../render-backend.ts";
import { checkLines } from "../lines.ts";
import { manyOf, matching, portOf, recordOf } from "./record.ts";

const NAME = /^[\w.:-]+$/;
const SERVER_KEYS = ["name", "address", "port", "weight", "disabled", "guid", "comment", "extra"] as const;
const BACKEND_KEYS = [
  "name",
  "guid",
  "mode",
  "balance",
  "hashType",
  "profile",
  "defaultServer",
  "body",
  "servers",
  "comments",
  "shape",
] as const;

/** The admin's text is split at its spaces, and any other value is one word. */
function optionWords(options: unknown): string[] {
  return manyOf(options).flatMap((option): string[] => {
    if (entriesOf(option)) {
      const { name, args } = recordOf("a server option", option, ["name", "args"], ["name"]);
      return optionWords([name, ...manyOf(args)]);
    }
    for (const piece of piecesOf(option)) refuseControlCharacters(piece);
    return isTrusted(option) ? (textOf(option).match(/\S+/g) ?? []) : [matching(option, /./, "a server option")];
  });
}

function serverOf(record: unknown, common: readonly string[]): Server {
  const server = recordOf("a server", record, SERVER_KEYS, ["name", "address", "port"]);
  const address = textOf(server.address);
  if (!parseAddress(address) && !isHostname(address)) throw new UnsafeValue(address, "is not an address");
  return {
    name: matching(server.name, NAME, "a server's name"),
    address,
    port: portOf(server.port),
    ready: !isTrue(server.disabled),
    options: [
      ...common,
      ...(server.weight === undefined ? [] : ["weight", matching(server.weight, /^\d{1,3}$/, "a weight")]),
      ...(server.guid === undefined ? [] : ["guid", matching(server.guid, NAME, "a guid")]),
      ...optionWords(server.extra),
    ],
  };
}

function directives(lines: unknown[]): Code[] {
  const printed = printDirectives(concat(lines, trusted("\n")).pieces);
  checkLines(printed, "proxy");
  return printed.map((line) => verbatim(line));
}

function directive(keyword: string, value: unknown): unknown[] {
  return value === undefined ? [] : [concat([trusted(`${keyword} `), value])];
}

/** A backend that the agent knows the parts of, and so can add and keep up to date without a reload. */
export function declareBackend(record: unknown): Item[] {
  const spec = recordOf("backend", record, BACKEND_KEYS, ["name"]);
  const mode = matching(spec.mode ?? "http", /^(http|tcp|spop)$/, "http, tcp or spop");
  const shape = matching(spec.shape ?? "dynamic", /^(dynamic|structural)$/, "dynamic or structural");
  const shared = [
    ...directive("mode", mode === "spop" ? mode : undefined),
    ...directive("balance", spec.balance),
    ...directive("hash-type", spec.hashType),
    ...manyOf(spec.profile),
  ];
  const lines = directives(shared).filter(({ code }) => !code.startsWith("#"));
  const profile = defaultsItem([["", cfg`${lines}`]], mode === "http" ? "http" : "tcp");
  const body = [
    ...manyOf(spec.comments).map((text) => comment(textOf(text))),
    ...directives([...directive("guid", spec.guid), ...manyOf(spec.body)]),
    // Any directive of its own keeps a backend from being added at runtime.
    ...(shape === "structural" ? [cfg`enabled`] : []),
  ];
  const common = optionWords(spec.defaultServer);
  const servers = listOf(spec.servers).map((server) => serverOf(server, common));
  const name = matching(spec.name, NAME, "a backend's name");
  return [profile, { kind: "backend", name, profile: profile.name, body, servers }];
}
