import { readFileSync } from "node:fs";
import { isIP } from "node:net";
import { Command, InvalidArgumentError, Option } from "commander";
import { decodeText } from "../shared/base/decode.ts";
import { errorText } from "../shared/base/findings.ts";
import { integer, listOf, tryParse } from "../shared/base/parser.ts";
import { AGENT_PORTS } from "../shared/base/ports.ts";
import { duration } from "../shared/base/quantities.ts";
import { parseSelector } from "../shared/base/selector.ts";

export const COULD_NOT_RUN = 2;

const DNS_LABEL = /^[a-z0-9]([a-z0-9-]*[a-z0-9])?$/;

export class HawserCommand extends Command {
  override createCommand(name?: string): HawserCommand {
    return new HawserCommand(name);
  }

  /** Adds them to the end of the help. */
  examples(...lines: string[]): this {
    return this.addHelpText("after", `\nExamples:\n${lines.map((line) => `  ${line}`).join("\n")}`);
  }
}

/** A flag with its `HAWSER_*` twin in the environment. */
export function flag(spelling: string, description: string): Option {
  const option = new Option(spelling, description);
  return option.env(`HAWSER_${option.name().toUpperCase().replaceAll("-", "_")}`);
}

/** A flag without a value. Its twin is read for what it says, where commander would take `false` as set. */
export function toggle(spelling: string, description: string): Option {
  const option = flag(spelling, description);
  const twin = option.envVar ?? "";
  if (/^(false|0|no|off|)$/i.test(process.env[twin] ?? "")) delete process.env[twin];
  return option;
}

export function portFlag(name: string, description: string, usual: number): Option {
  return flag(`--${name} <port>`, description)
    .default(usual)
    .argParser((text) => {
      if (!/^\d+$/.test(text) || Number(text) < 1 || Number(text) > 65_535)
        throw new InvalidArgumentError("Use 1 to 65535.");
      return Number(text);
    });
}

export function agentPortsFlag(): Option {
  const description = "the agent's ports, which no load balancer may have (default: 8080,8443,8404,10254)";
  return flag("--agent-ports <ports>", description).argParser((text) => {
    const ports = tryParse(listOf(integer(1, 65_535)), text);
    if (!ports) throw new InvalidArgumentError("Use port numbers, separated by commas.");
    return ports;
  });
}

/** Its value is in milliseconds. */
export function timeFlag(name: string, description: string, usual: string): Option {
  const parse = (text: string): number => {
    const time = tryParse(duration("s"), text) ?? 0;
    if (time < 1000) throw new InvalidArgumentError("Use a time of a second or more, such as 30s.");
    return time;
  };
  return flag(`--${name} <time>`, description).default(parse(usual), usual).argParser(parse);
}

export function nameFlag(name: string, description: string): Option {
  return flag(`--${name} <name>`, description).argParser((text) => {
    if (!DNS_LABEL.test(text)) throw new InvalidArgumentError("Use a lower-case DNS label.");
    return text;
  });
}

export function selectorFlag(name: string, description: string, usual: string): Option {
  const parse = (text: string): Record<string, string> => {
    if (!/^[\w./-]+=[\w.-]*(,[\w./-]+=[\w.-]*)*$/.test(text)) throw new InvalidArgumentError("Write it as a=b,c=d.");
    return Object.fromEntries(text.split(",").map((pair) => pair.split("=")));
  };
  return flag(`--${name} <labels>`, description).default(parse(usual), usual).argParser(parse);
}

export function objectFlag(name: string, description: string): Option {
  return flag(`--${name} <namespace/name>`, description).argParser((text) => {
    if (!/^[a-z0-9-]+\/[a-z0-9.-]+$/.test(text)) throw new InvalidArgumentError("Write it as namespace/name.");
    return text;
  });
}

function readFile(path: string): string {
  try {
    return decodeText(readFileSync(path));
  } catch (error) {
    throw new InvalidArgumentError(errorText(error));
  }
}

/** What every command that judges objects must agree on. */
export interface JudgingOptions {
  configmap?: string;
  /** The file's text: settings, or the chart's values. `baseSettings` gives the settings in either. */
  settings?: string;
  settingsPath?: string;
  customValidationRules?: string;
  enableCustomAnnotationsOnIngress?: boolean;
  tcpServicesConfigmap?: string;
}

export function withJudgingFlags(command: HawserCommand): HawserCommand {
  const readSettings = (path: string, earlier?: string): string => {
    if (earlier !== undefined)
      throw new InvalidArgumentError("Give one file. Its documents are merged in order, so join them with ---.");
    command.setOptionValue("settingsPath", path);
    return readFile(path);
  };
  const settings = flag(
    "--settings <file>",
    "settings, or the chart's values, that hold where the ConfigMap is silent",
  );
  return command
    .addOption(objectFlag("configmap", "the controller ConfigMap"))
    .addOption(settings.argParser(readSettings))
    .addOption(objectFlag("tcp-services-configmap", "the ConfigMap that maps TCP ports to Services"))
    .addOption(objectFlag("custom-validation-rules", "the ValidationRules object"))
    .addOption(toggle("--enable-custom-annotations-on-ingress", "read custom annotations on Ingresses too"));
}

/** How a command reaches a running cluster. */
export interface LiveOptions {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
}

/** `namespace` says what that flag means to the command. */
export function withLiveFlags(command: HawserCommand, namespace: string): HawserCommand {
  return command
    .addOption(flag("--kubeconfig <file>", "how to reach the cluster (default: as kubectl does)"))
    .addOption(flag("--context <name>", "the kubeconfig's context (default: its current one)"))
    .addOption(flag("-n, --namespace <name>", namespace));
}

export function bindAddressFlag(): Option {
  return flag("--bind-address <ip>", "the address to listen on (default: all)").argParser((text) => {
    if (!isIP(text)) throw new InvalidArgumentError("Use an IP address.");
    return text;
  });
}

/** The flags of every command that keeps running. */
export function withProcessFlags(command: HawserCommand, healthPort: number): HawserCommand {
  const levels = ["trace", "debug", "info", "warn", "error", "silent"];
  return command
    .addOption(bindAddressFlag())
    .addOption(flag("--log-level <level>", "the least severe level to log").choices(levels).default("info"))
    .addOption(portFlag("health-port", "serves /healthz, /readyz and /metrics", healthPort));
}

function watchNamespaceFlag(): Option {
  const description = "serve only these namespaces, separated by commas; Roles then suffice";
  return flag("--watch-namespace <names>", description).argParser((text, earlier: string[] = []) => {
    const names = text.split(",").flatMap((name) => name.trim() || []);
    if (names.length === 0 || !names.every((name) => DNS_LABEL.test(name)))
      throw new InvalidArgumentError("Use names of namespaces.");
    return [...earlier, ...names];
  });
}

function namespaceSelectorFlag(): Option {
  return flag("--watch-namespace-selector <selector>", "serve only the namespaces with these labels")
    .conflicts("watchNamespace")
    .argParser((text) => {
      const selector = parseSelector(text);
      if (!selector) throw new InvalidArgumentError("Write it as for kubectl: a=b,c!=d,e in (f,g),!h.");
      return selector;
    });
}

/** The flags of both the agent and the webhook. */
export function withServiceFlags(command: HawserCommand, healthPort: number): HawserCommand {
  return withProcessFlags(withJudgingFlags(command), healthPort)
    .addOption(flag("--kubeconfig <file>", "how to reach the cluster (default: the pod's service account)"))
    .addOption(watchNamespaceFlag())
    .addOption(namespaceSelectorFlag())
    .addOption(timeFlag("watch-timeout", "how long a watch stays open; a silent one is replaced soon after", "30s"));
}

export function stateDirFlag(description = "holds haproxy.cfg, master.sock, maps and certificates"): Option {
  return flag("--state-dir <dir>", description).default("/var/lib/hawser");
}

export function withListenerFlags(command: HawserCommand): HawserCommand {
  return command
    .addOption(stateDirFlag())
    .addOption(portFlag("http-port", "the port for HTTP", AGENT_PORTS.http))
    .addOption(portFlag("https-port", "the port for HTTPS", AGENT_PORTS.https))
    .addOption(portFlag("status-port", "HAProxy's /healthz, /ready and /metrics", AGENT_PORTS.status));
}
