// Settings that have the right form, and that HAProxy would refuse all the same.
import { nameserverAddress, parseAddress, withoutBrackets } from "../base/addresses.ts";
import { readExpression } from "../base/samples/expression.ts";
import type { SettingsProblem } from "../settings/read.ts";
import type { Settings } from "../settings/schema.ts";

function fieldProblems({ accessLog, templateSnippets }: Settings): SettingsProblem[] {
  return Object.entries(accessLog.fields).flatMap(([name, expression]): SettingsProblem[] => {
    const path = ["accessLog", "fields", name];
    const { fault, newer, fromSnippet, unchecked } = readExpression(expression);
    if (fault) return [{ path, ...fault }];
    if (fromSnippet && Object.keys(templateSnippets).length === 0) {
      const cause = `${fromSnippet} needs a table, user list, ACL or script that no template snippet declares`;
      return [{ path, cause, remedy: "Declare it in templateSnippets, or remove the field." }];
    }
    const cause = newer
      ? `HAProxy 3.0 lacks ${newer}, so the field stays empty there`
      : unchecked && `only HAProxy can judge ${unchecked}, and the field stays empty if it refuses that`;
    const remedy = "Look for the field in the access log, and for a RefusedByHAProxy Event.";
    return cause ? [{ path, cause, remedy, code: "NoEffect" }] : [];
  });
}

const LONGEST_SOCKET_PATH = 107;

function isLogAddress(address: string): boolean {
  const [, family = "", rest = ""] = /^(?:(\w+)@)?(.*)$/.exec(address) ?? [];
  if (/^(unix|uxdg|uxst|abnsz?)$/.test(family) || (!family && rest.startsWith("/")))
    return rest.length <= LONGEST_SOCKET_PATH;
  if (family === "fd") return /^\d+$/.test(rest);
  if (family === "ring" || family === "backend") return true;
  const [, host, port = "0"] = /^(\[.+\]|[\w.-]*|[\da-f:.]+(?=:\d))(?::(\d*))?$/i.exec(rest) ?? [];
  if (host === undefined || Number(port) > 65_535 || !/^((tcp|udp)[46]?|ipv[46])?$/.test(family)) return false;
  const version = parseAddress(withoutBrackets(host))?.kind().at(-1);
  return version ? !/[46]$/.test(family) || family.endsWith(version) : !/[:[]/.test(host);
}

function targetProblems({ accessLog }: Settings): SettingsProblem[] {
  const remedy = "Give stdout, stderr, host:port, [IPv6]:port, tcp@host:port or a socket's absolute path.";
  return accessLog.targets.flatMap(({ address }, position) => {
    const path = ["accessLog", "targets", position, "address"];
    return isLogAddress(address) ? [] : { path, cause: `HAProxy cannot log to ${address}`, remedy };
  });
}

function nameserverProblems({ dns }: Settings): SettingsProblem[] {
  return dns.nameservers.flatMap((address, position) => {
    const port = Number(nameserverAddress(address).split(":").at(-1));
    const problem = {
      path: ["dns", "nameservers", position],
      cause: `${port} is not a port`,
      remedy: "Give 1 to 65535.",
    };
    return port >= 1 && port <= 65_535 ? [] : problem;
  });
}

function retryProblems({ retryOn }: Settings): SettingsProblem[] {
  const problem = { path: ["retryOn"], cause: "none must stand alone", remedy: "Remove it, or the other conditions." };
  return retryOn !== "none" && retryOn.split(" ").includes("none") ? [problem] : [];
}

export function checkForHaproxy(settings: Settings): SettingsProblem[] {
  return [fieldProblems, targetProblems, nameserverProblems, retryProblems].flatMap((check) => check(settings));
}
