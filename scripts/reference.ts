import { DIALECTS, FEATURES, LISTED, noteOf, statusOf } from "../shared/annotations/catalog.ts";
import type { Feature, Key } from "../shared/annotations/declare.ts";
import { haproxytech } from "../shared/annotations/haproxytech/dialect.ts";
import { DIFFERENCES } from "../shared/app/differences/index.ts";

function row(...cells: string[]): string {
  return `| ${cells.map((cell) => cell.replace(/[|*<]/g, "\\$&").replace(/\$(?=\w)/g, "\\$")).join(" | ")} |`;
}

function table(headings: string[], rows: string[]): string[] {
  return [row(...headings), row(...headings.map(() => "---")), ...rows, ""];
}

function annotationRow(key: Key<unknown>): string {
  const names = [key.name, ...(key.aliases ?? [])].map((name) => `\`${key.prefix ?? ""}${name}\``).join(", ");
  const marks = [key.extension && "†", key.guard && "(guard)"].filter(Boolean);
  const [values, reloads] = key.noEffect
    ? [key.noEffect.isChecked ? key.parser.accepts : "", ""]
    : [key.parser.accepts, key.reloads ?? "no"];
  return row([names, ...marks].join(" "), statusOf(key), values, reloads, noteOf(key));
}

const PLACES: Record<string, string> = {
  Service: " (on a Service)",
  "Ingress,Service": " (on an Ingress or a Service)",
};

function section({ title, keys, on }: Feature): string[] {
  const rows = Object.values(keys)
    .filter((key) => !key.configMapOnly)
    .map(annotationRow);
  return rows.length === 0
    ? []
    : [
        `### ${title}${PLACES[on.join()] ?? ""}`,
        "",
        ...table(["Annotation", "Status", "Values", "Reloads", "Effect"], rows),
      ];
}

function configMapRow(key: Key<unknown>): string[] {
  if (!key.configMapDefault) return [];
  const effect = key.configMapOnly ? noteOf(key) : `The default for \`${key.name}\`.`;
  return [row(`\`${key.configMapDefault}\``, statusOf(key), key.noEffect ? "" : key.parser.accepts, effect)];
}

/** The text of docs/annotations.md. */
export function referencePage(): string {
  const original = LISTED.filter(({ feature, key }) => feature.dialect.name === "nginx" && !key.extension);
  const effective = original.filter(({ key }) => !key.noEffect);
  return [
    "# Annotation reference",
    "",
    "<!-- Generated from the declarations in shared/annotations by `npm run docs`. -->",
    "",
    `Of the ${original.length} annotations of ingress-nginx v1.15, ${effective.length} take effect on traffic.`,
    "",
    "- **Status:** `supported`; `differs`, which works with the stated difference; or `no-effect`, which gets a warning.",
    "- **Reloads:** when a change reloads HAProxy 3.4. Older versions also reload for each new or changed backend.",
    "- **(guard):** a bad value closes the Ingress's routes with 503, or a load balancer's ports. Any other bad value is skipped.",
    "- **†:** not one of ingress-nginx v1.15's.",
    "",
    "A value may have 262,144 characters, which Kubernetes allows for all of an object's annotations together. An annotation gets at most 100 findings of each severity. Defaults depend on the class's [profile](settings.md#profiles).",
    "",
    ...DIALECTS.flatMap((dialect) => [
      `## \`${dialect.prefix}\``,
      "",
      ...(dialect === haproxytech
        ? ["These have [other prefixes](haproxytech.md#prefixes-and-precedence) too.", ""]
        : []),
      ...FEATURES.filter((feature) => feature.dialect === dialect).flatMap(section),
    ]),
    "## Controller ConfigMap keys",
    "",
    "These keys stand beside `settings.yaml`, and any other gets a warning. Those that begin with `haproxy.` are [HAProxy Technologies'](haproxytech.md#configmap-keys). The rest are ingress-nginx's, and hold for all classes.",
    "",
    ...table(
      ["Key", "Status", "Values", "Effect"],
      FEATURES.flatMap(({ keys }) => Object.values(keys).flatMap(configMapRow)).sort(),
    ),
  ].join("\n");
}

/** The text of docs/differences.md. */
export function differencesPage(): string {
  const sections = [...new Set(DIFFERENCES.map(({ original }) => original))].flatMap((original) => [
    `## From ${original ?? "any controller"}`,
    "",
    ...table(
      ["Topic", "In hawser", "Code"],
      DIFFERENCES.filter((one) => one.original === original).map(({ topic, summary, code }) =>
        row(topic, summary, `\`${code}\``),
      ),
    ),
  ]);
  return [
    "# Known differences",
    "",
    "<!-- Generated from the list in shared/app/differences by `npm run docs`. -->",
    "",
    "Where hawser does not do what the original controller did. [`hawser migrate`](migrating.md) tests your objects for each of these, and names the affected ones under the code. The [annotation reference](annotations.md) has the annotations without effect.",
    "",
    ...sections,
  ].join("\n");
}
