import { isAbsolute, relative, sep } from "node:path";
import { pathToFileURL } from "node:url";
import type { Log, Result } from "sarif";
import manifest from "../package.json" with { type: "json" };
import { describeObject } from "../shared/base/findings.ts";
import { type LocatedFinding, STANDARD_INPUT } from "./inputs.ts";
import { counted, visible, visibleJson } from "./visible.ts";

type Findings = readonly LocatedFinding[];

function headline({ object, message }: LocatedFinding): string {
  return visible(object.kind ? `${describeObject(object)}: ${message}` : message);
}

export function textLine(finding: LocatedFinding): string {
  const { file, line, column, severity, code } = finding;
  return `${visible(file)}:${line}:${column}: ${severity}: ${headline(finding)} [${code}]`;
}

function text(findings: Findings): string {
  const count = (severity: string): string =>
    counted(findings.filter((finding) => finding.severity === severity).length, severity);
  return [...findings.map(textLine), `${count("error")}, ${count("warning")}`].join("\n");
}

function json(findings: Findings): string {
  const rows = findings.map(({ severity, code, message, annotation = null, object, file, line, column }) => ({
    severity,
    code,
    message,
    annotation,
    object,
    file,
    line,
    column,
  }));
  return visibleJson({ findings: rows });
}

/** Code scanning wants paths from the repository's root, which is where pipelines run. */
function pathInRepository(file: string): string | undefined {
  const path = relative(process.cwd(), file).split(sep);
  return path[0] === ".." || isAbsolute(path.join(sep)) ? undefined : path.join("/");
}

function uriOf(file: string): string {
  if (file === STANDARD_INPUT) return "stdin";
  return pathInRepository(file)?.split("/").map(encodeURIComponent).join("/") ?? pathToFileURL(file).href;
}

function sarif(findings: Findings): string {
  const codes = [...new Set(findings.map(({ code }) => code))];
  const rules = codes.map((id) => ({
    id,
    shortDescription: { text: id.replace(/(?<=[a-z])[A-Z](?=[a-z])/g, (letter) => ` ${letter.toLowerCase()}`) },
  }));
  const results = findings.map(
    (finding): Result => ({
      ruleId: finding.code,
      ruleIndex: codes.indexOf(finding.code),
      level: finding.severity === "info" ? "note" : finding.severity,
      // In SARIF's plain text, [words](target) is a link.
      message: { text: headline(finding).replace(/\[([^[\]]*)\](?=\()/g, "\\[$1\\]") },
      locations: [
        {
          physicalLocation: {
            artifactLocation: { uri: uriOf(finding.file) },
            region: { startLine: finding.line, startColumn: finding.column },
          },
        },
      ],
    }),
  );
  const driver = { name: "hawser", version: manifest.version, rules };
  return visibleJson({
    $schema: "https://json.schemastore.org/sarif-2.1.0.json",
    version: "2.1.0",
    runs: [{ tool: { driver }, columnKind: "utf16CodeUnits", results }],
  } satisfies Log);
}

function github(findings: Findings): string {
  return findings
    .map((finding) => {
      const { severity, file, line, column, code } = finding;
      const path = (pathInRepository(file) ?? file).replace(/[%\r\n:,]/g, encodeURIComponent);
      const place = `${file === STANDARD_INPUT ? "" : `file=${path},line=${line},col=${column},`}title=${code}`;
      return `::${severity === "info" ? "notice" : severity} ${place}::${headline(finding).replaceAll("%", "%25")}`;
    })
    .join("\n");
}

export const REPORTS = { text, json, sarif, github };
