import { InvalidArgumentError } from "commander";
import { PLUGIN_FOLDER } from "../shared/base/modsecurity/paths.ts";
import { WAF_HEALTH_PORT } from "../shared/base/ports.ts";
import { flag, type HawserCommand, stateDirFlag, withProcessFlags } from "./options.ts";

function workerCount(text: string): number {
  if (!/^[1-9]\d?$/.test(text)) throw new InvalidArgumentError("Use 1 to 99.");
  return Number(text);
}

/** The defaults are where Debian's libmodsecurity3 and modsecurity-crs put their files. */
export function addWafCommand(program: HawserCommand): void {
  withProcessFlags(program.command("waf"), WAF_HEALTH_PORT)
    .description("inspect requests for HAProxy with ModSecurity")
    .addOption(stateDirFlag("the agent's state folder, in whose waf/ the socket goes"))
    .addOption(flag("--library <file>", "libmodsecurity 3").default("libmodsecurity.so.3"))
    .addOption(
      flag("--core-rules-setup <file>", "the Core Rule Set's setup").default("/etc/modsecurity/crs/crs-setup.conf"),
    )
    .addOption(flag("--core-rules <dir>", "the Core Rule Set's rules").default("/usr/share/modsecurity-crs/rules"))
    .addOption(flag("--plugins <dir>", "the Core Rule Set plugins that snippets may include").default(PLUGIN_FOLDER))
    .addOption(flag("--workers <count>", "threads that inspect requests").default(2).argParser(workerCount))
    .examples(
      "hawser waf --state-dir state",
      "hawser waf --workers 4 --core-rules crs/rules --core-rules-setup crs/crs-setup.conf",
    )
    .action(async (options) => (await import("../agent/waf/sidecar.ts")).runWaf(options));
}
