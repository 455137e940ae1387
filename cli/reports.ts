import { pathToFileURL } from "node:url";
import type { Log, Result } from "sarif";
import manifest from "../package.json" with { type: "json" };
import { describeObject } from "../shared/base/findings.ts";
import { type LocatedFinding, STANDARD_INPUT } from "./inputs.ts";
import { pathInRepository, sourceInRepository } from "./source-files.ts";
import { counted, visible, visibleJson } from "./visible.ts";

type Findings = readonly LocatedFinding[];

function headline({ object, source, message }: LocatedFinding): string {
  const subject = [object.kind && describeObject(object), source && `from ${source}`].filter(Boolean).join(" ");
  return visible(subject ? `${subject}: ${message}` : message);
}

/** Standard input, or the shell's `<(…)`. */
function isPiped(file: string): boolean {
  return file === STANDARD_INPUT || /^\/(dev|proc)\/(stdin$|(self\/)?fd\/)/.test(file);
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
  const rows = findings.map(({ severity, code, message, annotation = null, object, file, line, column, source }) => ({
    severity,
    code,
    message,
    annotation,
    object,
    file,
    line,
    column,
    source,
  }));
  return visibleJson({ findings: rows });
}

const asUri = (path: string): string => path.toWellFormed().split("/").map(encodeURIComponent).join("/");

function uriOf(file: string): string {
  if (file === STANDARD_INPUT) return "stdin";
  const path = pathInRepository(file);
  return path === undefined ? pathToFileURL(file).href : asUri(path);
}

/** A source gets no region: the lines are those of the output, and not of the template. */
function locationsOf({ file, line, column, source }: LocatedFinding): Pick<Result, "locations" | "relatedLocations"> {
  const region = { startLine: line, startColumn: column };
  const read = [{ physicalLocation: { artifactLocation: { uri: uriOf(file) }, region } }];
  if (!source || !isPiped(file)) return { locations: read };
  const artifactLocation = { uri: asUri(sourceInRepository(source) ?? source) };
  return { locations: [{ physicalLocation: { artifactLocation } }], relatedLocations: read };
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
      ...locationsOf(finding),
    }),
  );
  const driver = { name: "hawser", version: manifest.version, rules };
  return visibleJson({
    $schema: "https://json.schemastore.org/sarif-2.1.0.json",
    version: "2.1.0",
    runs: [{ tool: { driver }, columnKind: "utf16CodeUnits", results }],
  } satisfies Log);
}

function githubPlace({ file, line, column, source }: LocatedFinding): string {
  const property = (path: string): string => `file=${path.replace(/[%\r\n:,]/g, encodeURIComponent)},`;
  if (!isPiped(file)) return `${property(pathInRepository(file) ?? file)}line=${line},col=${column},`;
  const path = source && sourceInRepository(source);
  return path ? property(path) : "";
}

function github(findings: Findings): string {
  return findings
    .map((finding) => {
      const { severity, code } = finding;
      const place = `${githubPlace(finding)}title=${code}`;
      return `::${severity === "info" ? "notice" : severity} ${place}::${headline(finding).replaceAll("%", "%25")}`;
    })
    .join("\n");
}

export const REPORTS = { text, json, sarif, github };
