import { InvalidArgumentError, Option } from "commander";
import type { Source } from "./annotations/source.ts";
import {
  agentPortsFlag,
  bindAddressFlag,
  flag,
  type HawserCommand,
  objectFlag,
  timeFlag,
  toggle,
  withJudgingFlags,
  withListenerFlags,
  withLiveFlags,
} from "./options.ts";

const INPUTS = "files, folders, or - for standard input";

/** Each command has formats of its own, so only `check` follows HAWSER_FORMAT. */
function formatFlag(command: string, ...formats: string[]): Option {
  const twin = command === "check" ? "HAWSER_FORMAT" : `HAWSER_${command.toUpperCase()}_FORMAT`;
  return new Option("--format <format>", "how to print the result").choices(formats).default("text").env(twin);
}

function namespaceFlag(): Option {
  return flag("-n, --namespace <name>", "the namespace of objects that name none (default: default)");
}

function list(spelling: string, description: string, tidy = (text: string) => text): Option {
  return flag(spelling, description).argParser((text, earlier: string[] = []) => [...earlier, tidy(text)]);
}

function classAndProfile(text: string, earlier: string[][] = []): string[][] {
  const pairs = text.split(",").map((pair) => pair.trim().split("="));
  if (!pairs.every((pair) => pair.length === 2 && pair.every(Boolean))) {
    throw new InvalidArgumentError("Write it as class=profile.");
  }
  return [...earlier, ...pairs];
}

function excludeFlag(): Option {
  const description = "classes, or Ingresses as namespace/name, that stay where they are; globs, separated by commas";
  return flag("--exclude <names>", description).argParser((text, earlier: string[] = []) => [
    ...earlier,
    ...text.split(",").map((name) => name.trim()),
  ]);
}

/** What `migrate` and `compare` must agree on. `namespace` says what that flag means to the command. */
function withMoveFlags(command: HawserCommand, namespace: string): HawserCommand {
  return withLiveFlags(withJudgingFlags(command), namespace)
    .addOption(flag("--class <class=profile>", "move this class to this profile").argParser(classAndProfile))
    .addOption(objectFlag("installation", "only the installation with this ConfigMap, Deployment or DaemonSet"))
    .addOption(objectFlag("nginx-configmap", "the same as --installation"))
    .addOption(excludeFlag());
}

function addCheck(program: HawserCommand): void {
  withJudgingFlags(program.command("check"))
    .description("give the webhook's verdict on manifests, without a cluster")
    .argument("<input...>", INPUTS)
    .addOption(namespaceFlag())
    .addOption(formatFlag("check", "text", "json", "sarif", "github"))
    .addOption(agentPortsFlag())
    .addOption(toggle("--strict", "fail on warnings too, and on what could not be judged"))
    .examples(
      "hawser check manifests/",
      "helm template ./shop | hawser check --strict -n shop -",
      "kubectl get ingress -A -o yaml | hawser check -",
      "hawser check --settings settings.yaml --format sarif manifests/ > hawser.sarif",
    )
    .addHelpText(
      "after",
      "\nExit status: 0 clean or only warnings, 1 errors (or warnings under --strict), 2 could not run.",
    )
    .action(async (inputs, options) => (await import("./check.ts")).check(inputs, options));
}

function addMigrate(program: HawserCommand): void {
  withMoveFlags(program.command("migrate"), "report on this namespace only")
    .description("report what a move to hawser would change, without changing anything")
    .argument("[input...]", `${INPUTS} (default: the cluster)`)
    .addOption(formatFlag("migrate", "text", "markdown", "json", "html"))
    .addOption(toggle("--load-balancers", "move the Services of a cloud's load balancer controller too"))
    .addOption(toggle("--print-settings", "print hawser's ConfigMap for an installation's, in place of the report"))
    .addOption(toggle("--print-values", "print the same as values for the Helm chart").conflicts("printSettings"))
    .addOption(
      flag("--to <api>", "print Gateways and HTTPRoutes for the Ingresses, in place of the report")
        .choices(["gateway"])
        .conflicts(["printSettings", "printValues", "loadBalancers"]),
    )
    .addOption(
      objectFlag("gateway", "with --to: attach the routes to this Gateway, and write none").env(
        "HAWSER_MIGRATE_GATEWAY",
      ),
    )
    .addOption(toggle("--exact", "with --to: keep each annotation whose filter would answer otherwise"))
    .addOption(toggle("--fail-on-difference", "with --to: exit with 1 if a route answers otherwise than its Ingress"))
    .examples(
      "hawser migrate --context production --format html > migration.html",
      "hawser migrate -n shop",
      "helm template ./shop | hawser migrate --format markdown -",
      "hawser migrate --class nginx=standard manifests/",
      "hawser migrate --exclude alb,traefik",
      "hawser migrate --print-values --nginx-configmap edge/public-controller > values.yaml",
      "hawser migrate --print-values --installation haproxy-controller/haproxy-kubernetes-ingress > values.yaml",
      "hawser migrate --to gateway -n shop > routes.yaml",
    )
    .addHelpText(
      "after",
      "\nExit status: 0 nothing blocks the move, 1 something does or an Ingress was skipped, 2 could not run.",
    )
    .action(async (inputs, options, command) => {
      if (options.to) return (await import("./migrate/gateway/command.ts")).migrateToGateways(inputs, options);
      const stray = ["gateway", "exact", "failOnDifference"].some(
        (name) => command.getOptionValueSource(name) === "cli",
      );
      if (stray) throw new Error("--gateway, --exact and --fail-on-difference need --to gateway.");
      return (await import("./migrate/migrate.ts")).migrate(inputs, options);
    });
}

function addCompare(program: HawserCommand): void {
  const headers = (name: string, description: string): Option =>
    list(`--${name} <name>`, description, (text) => text.toLowerCase());
  const amount = (spelling: string, description: string, usual: number, form: RegExp): Option =>
    flag(spelling, description)
      .default(usual)
      .argParser((text) => {
        if (!form.test(text) || Number(text) <= 0) throw new InvalidArgumentError("Use a number above 0.");
        return Number(text);
      });
  withMoveFlags(program.command("compare"), "compare this namespace only")
    .description("send two proxies the same requests, and report where the answers differ")
    .argument("[input...]", `${INPUTS} (default: the cluster)`)
    .addOption(list("--old <url>", "the present proxy; without a port, 80 and 443; may repeat").makeOptionMandatory())
    .addOption(list("--new <url>", "the proxy that takes over, likewise").makeOptionMandatory())
    .addOption(formatFlag("compare", "text", "markdown", "json", "html"))
    .addOption(list("--access-log <file>", "take more requests from this log, or - for standard input; may repeat"))
    .addOption(amount("--log-limit <count>", "the most requests to take from logs", 1000, /^\d+$/))
    .addOption(list("--skip-url <text>", "ask no URL that holds this text; may repeat"))
    .addOption(amount("--rate <count>", "the most requests in a second, to both together", 20, /^\d*\.?\d+$/))
    .addOption(timeFlag("timeout", "how long to wait for an answer", "10s"))
    .addOption(headers("compare-header", "compare this response header's value too; may repeat"))
    .addOption(headers("ignore-header", "leave this response header out; may repeat"))
    .addOption(toggle("--dry-run", "list the requests, and send none"))
    .examples(
      "hawser compare --old 203.0.113.1 --new 203.0.113.2",
      "hawser compare --old 203.0.113.1 --new 203.0.113.2 --access-log access.log --format html > comparison.html",
      "hawser compare --old https://127.0.0.1:8443 --new https://127.0.0.1:9443 -n shop manifests/",
    )
    .addHelpText("after", "\nExit status: 0 alike, 1 different, 2 could not run.")
    .action(async (inputs, options) => (await import("./compare/compare.ts")).compare(inputs, options));
}

function addRender(program: HawserCommand): void {
  withListenerFlags(withJudgingFlags(program.command("render")))
    .description("print the HAProxy configuration and maps for manifests")
    .argument("<input...>", INPUTS)
    .addOption(namespaceFlag())
    .addOption(bindAddressFlag())
    .addOption(flag("--out <dir>", "write the files to a folder"))
    .addOption(toggle("--show-secrets", "keep private keys and password hashes, in place of stand-ins"))
    .addOption(
      flag("--haproxy-version <version>", "the HAProxy to render for")
        .choices(["3.0", "3.1", "3.2", "3.3", "3.4"])
        .default("3.4"),
    )
    .examples(
      "hawser render manifests/ | less",
      "diff <(hawser render before/) <(hawser render after/)",
      "hawser render --out rendered manifests/ && haproxy -c -f rendered/haproxy.cfg",
    )
    .addHelpText("after", "\nExit status: 0 rendered, 1 rendered with errors, 2 could not run.")
    .action(async (inputs, options) => (await import("./render.ts")).render(inputs, options));
}

function addExplain(program: HawserCommand): void {
  const command = withListenerFlags(withJudgingFlags(program.command("explain")));
  withLiveFlags(command, "the namespace to read if you may not list them all")
    .description("say which Ingress or route, and which backend, would serve a URL, and what is done to the request")
    .argument("<url>", "the request, such as https://shop.example.com/cart")
    .argument("[input...]", `${INPUTS} (default: the cluster)`)
    .addOption(flag("-X, --method <method>", "the request's method (default: GET)"))
    .addOption(list("-H, --header <header>", "a header as curl takes it: 'Name: value', or @file; may repeat"))
    .addOption(flag("--gateway <namespace/name>", "the Gateway that it is sent to (default: the one with its host)"))
    .addOption(formatFlag("explain", "text", "json"))
    .examples(
      "hawser explain https://shop.example.com/cart",
      "hawser explain shop.example.com/api/v1 manifests/",
      "hawser explain -X OPTIONS -H 'Origin: https://app.example.com' https://shop.example.com/api",
      "helm template ./shop | hawser explain --format json https://shop.example.com/ -",
    )
    .action(async (url, inputs, options) => (await import("./explain.ts")).explain(url, inputs, options));
}

/** Where to learn what a namespace may use. A flag's twin does not count, since it may be set for other commands. */
function offerSource(command: HawserCommand): Source | undefined {
  const isTyped = (...names: string[]): boolean => names.some((name) => command.getOptionValueSource(name) === "cli");
  if (command.getOptionValue("from")) return "files";
  if (isTyped("kubeconfig", "context")) return "cluster";
  if (isTyped("settings")) return "files";
  return isTyped("namespace", "class", "configmap", "customValidationRules") ? "cluster" : undefined;
}

function addAnnotations(program: HawserCommand): void {
  const command = program.command("annotations");
  withLiveFlags(withJudgingFlags(command), "list what this namespace may use, from the cluster unless files are given")
    .description("list and search the annotations that hawser knows, or that a namespace may use")
    .argument("[word...]", "show those whose key or description holds every word")
    .addOption(
      list("--from <input>", "with the rules and policies in this file or folder, or - for standard input; may repeat"),
    )
    .addOption(
      new Option("--class <name>", "where several releases serve the namespace, ask that of this class").env(
        "HAWSER_ANNOTATIONS_CLASS",
      ),
    )
    .addOption(toggle("--all", "list the denied annotations too"))
    .addOption(toggle("--policies", "print only the namespace's policies, with their hosts and rules"))
    .addOption(formatFlag("annotations", "text", "json"))
    .addOption(flag("--dialect <name>", "only this dialect's; the admin's own are `custom`"))
    .addOption(flag("--status <status>", "only those with this status").choices(["supported", "differs", "no-effect"]))
    .examples(
      "hawser annotations timeout",
      "hawser annotations -n shop",
      "hawser annotations -n shop --from platform/ --dialect custom",
      "hawser annotations --dialect nginx --status no-effect",
      "hawser annotations --format json",
    )
    .addHelpText("after", "\nExit status: 0 listed, 1 nothing matches, 2 could not run or cannot know.")
    .action(async (words, options) => {
      await (await import("./annotations/annotations.ts")).listAnnotations(words, options, offerSource(command));
    });
}

export function addOfflineCommands(program: HawserCommand): void {
  for (const add of [addCheck, addMigrate, addCompare, addRender, addExplain, addAnnotations]) add(program);
}
