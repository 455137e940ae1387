import { createHash } from "node:crypto";
import { describeObject } from "../../shared/base/findings.ts";
import { keyOf } from "../../shared/base/objects.ts";
import { counted, visible } from "../visible.ts";
import { SCRIPT, STYLE } from "./page-assets.ts";
import {
  type Entry,
  MEANINGS,
  type Note,
  type ObjectReport,
  type Report,
  type Tally,
  total,
  VERDICTS,
  type Verdict,
} from "./report.ts";
import { headline, particulars, premises } from "./wording.ts";

const MOST_CAUSES = 8;
/** Objects beyond these start folded, so that a large cluster's page opens quickly. */
const MOST_UNFOLDED = 25;

class Markup {
  constructor(readonly source: string) {}
}

type Part = Markup | string | number | false | readonly Part[];

function sourceOf(part: Part): string {
  if (part instanceof Markup) return part.source;
  if (typeof part === "object") return part.map(sourceOf).join("");
  const lines = part === false ? [] : String(part).split("\n");
  return lines
    .map(visible)
    .join("\n")
    .replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** The one place that escapes: whatever is not Markup is text. */
function html(literals: TemplateStringsArray, ...parts: Part[]): Markup {
  return new Markup(literals.map((literal, index) => literal + sourceOf(parts[index] ?? "")).join(""));
}

function badge(verdict: Verdict): Markup {
  return html`<span class="badge ${verdict}">${verdict}</span>`;
}

function bar(title: string, counts: Tally): Markup {
  const shown = VERDICTS.filter((verdict) => counts[verdict] > 0);
  // One blocking object among thousands must still be seen.
  const weights = shown.map((verdict) => Math.max(counts[verdict] / total(counts), 0.05));
  const sum = (some: number[]): number => some.reduce((a, b) => a + b, 0);
  const percent = (weight: number): string => `${((100 * weight) / sum(weights)).toFixed(2)}%`;
  const segments = shown.map((verdict, index) => {
    const [start, width] = [sum(weights.slice(0, index)), weights[index] ?? 0];
    return html`<rect class="${verdict}" x="${percent(start)}" width="${percent(width)}" height="100%"/><text x="${percent(start + width / 2)}" y="50%">${counts[verdict]}</text>`;
  });
  const label = `${title}: ${VERDICTS.map((verdict) => `${counts[verdict]} ${verdict}`).join(", ")}`;
  return html`<div class="bar"><span>${title} <b>${total(counts)}</b></span><svg role="img" aria-label="${label}">${segments}</svg></div>`;
}

/** What to fix first: each key or code with the number of objects that it troubles. */
function causes({ objects }: Report): Markup | false {
  const found = new Map<string, { name: string; verdict: Verdict; objects: Set<ObjectReport> }>();
  for (const object of objects) {
    const all = [
      ...object.annotations.map(({ key, verdict }) => [key, verdict] as const),
      ...object.notes.map(({ code, verdict }) => [code, verdict] as const),
    ];
    for (const [name, verdict] of all.filter(([, one]) => one !== "unchanged")) {
      const cause = found.get(`${verdict} ${name}`) ?? { name, verdict, objects: new Set() };
      cause.objects.add(object);
      found.set(`${verdict} ${name}`, cause);
    }
  }
  const rows = [...found.values()]
    .sort(
      (a, b) => Number(b.verdict === "blocking") - Number(a.verdict === "blocking") || b.objects.size - a.objects.size,
    )
    .slice(0, MOST_CAUSES)
    .map(
      ({ name, verdict, objects: troubled }) =>
        html`<li>${badge(verdict)}<button type="button" value="${name}" title="Search for ${name}">${name.slice(name.indexOf("/") + 1)}</button><span>${counted(troubled.size, "object")}</span></li>`,
    );
  return rows.length > 0 && html`<section class="card"><h2>Where to start</h2><ul id="causes">${rows}</ul></section>`;
}

function entryRow({ verdict, key, value, notes }: Entry): Markup {
  const messages = notes.map(({ message }) => html`<p>${message}</p> `);
  return html`<tr><td>${badge(verdict)}<td><code>${key}</code> <pre>${value}</pre><td>${messages}`;
}

function noteRow({ verdict, code, message }: Note): Markup {
  return html`<tr><td>${badge(verdict)}<td><span class="code">${code}</span> <td><p>${message}</p> `;
}

function details(object: ObjectReport, position: number): Markup {
  const { verdict, annotations, notes, otherAnnotations, namespace, kind, hosts } = object;
  const rowsWith = (wanted: Verdict): Markup[] => [
    ...annotations.filter((entry) => entry.verdict === wanted).map(entryRow),
    ...notes.filter((note) => note.verdict === wanted).map(noteRow),
  ];
  const rows = VERDICTS.flatMap(rowsWith);
  const isOpen = verdict !== "unchanged" && position < MOST_UNFOLDED;
  return html`<details data-verdict="${verdict}" data-namespace="${namespace}" data-hosts="${hosts.join(" ")}" aria-label="${describeObject(object)}"${isOpen && html` open`}>
<summary>${badge(verdict)} <b>${keyOf(object)}</b> <span>${[kind, particulars(object)].filter(Boolean).join(" · ")}</span></summary>
${rows.length > 0 ? html`<table>${rows}</table>` : html`<p class="others">It has no annotation that hawser reads.</p>`}
${otherAnnotations.length > 0 && html`<p class="others">Left to other tools: ${otherAnnotations.join(", ")}</p>`}</details>\n`;
}

function filters({ summary, objects }: Report): Markup {
  const namespaces = [...new Set(objects.map(({ namespace }) => namespace))].filter(Boolean).sort();
  return html`<form id="filters" role="search">
<input type="search" name="words" aria-label="Search" placeholder="Search names, hosts, annotations and values">
<select name="namespace" aria-label="Namespace"><option value="">All namespaces</option>${namespaces.map((name) => html`<option>${name}</option>`)}</select>
${VERDICTS.map((verdict) => html`<label><input type="checkbox" name="${verdict}" checked>${verdict} <b>${summary.objects[verdict]}</b></label>`)}
<output name="shown"></output></form>`;
}

/** One file that fetches nothing. Its policy lets only its own script and style run. */
export function page(report: Report): string {
  const hash = (text: string): string => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
  const policy = `default-src 'none'; base-uri 'none'; form-action 'none'; style-src ${hash(STYLE)}; script-src ${hash(SCRIPT)}`;
  return html`<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Migration to hawser</title>
<style>${new Markup(STYLE)}</style>
<header><h1>Migration to hawser</h1><p id="headline">${headline(report)}</p>
<ul>${premises(report).map((premise) => html`<li>${premise}</li>`)}</ul></header>
<div id="overview"><section class="card"><h2>Summary</h2>
${bar("Objects", report.summary.objects)}${bar("Annotations", report.summary.annotations)}
<dl>${VERDICTS.map((verdict) => html`<dt>${badge(verdict)}</dt><dd>${MEANINGS[verdict]}</dd>`)}</dl></section>
${causes(report)}</div>
${filters(report)}
<main>${report.objects.map(details)}<p id="nothing" hidden>No object matches.</p></main>
<script>${new Markup(SCRIPT)}</script></html>`.source;
}
