import { createHash } from "node:crypto";
import { describeObject } from "../../shared/base/findings.ts";
import { keyOf } from "../../shared/base/objects.ts";
import { counted, visible } from "../visible.ts";
import { SCRIPT, STYLE } from "./page-assets.ts";
import { byNamespace, countsOf, type Grade, originText, type Row, type Section, type Sheet, sum } from "./sheet.ts";

const MOST_CAUSES = 8;
/** The others get a card, so that they do not push the summary off the screen. */
const MOST_PREMISES = 5;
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

function badge({ name, colour }: Grade): Markup {
  return html`<span class="badge ${colour}">${name}</span>`;
}

function chart(title: string, counts: readonly number[], grades: readonly Grade[]): Markup {
  // One grave object among thousands must still be seen.
  const weights = counts.map((count) => count && Math.max(count / sum(counts), 0.05));
  const percent = (weight: number): string => `${((100 * weight) / sum(weights)).toFixed(2)}%`;
  const segments = grades.map(({ colour }, index) => {
    const [start, width] = [sum(weights.slice(0, index)), weights[index] ?? 0];
    return (
      width > 0 &&
      html`<rect class="${colour}" x="${percent(start)}" width="${percent(width)}" height="100%"/><text x="${percent(start + width / 2)}" y="50%">${counts[index] ?? 0}</text>`
    );
  });
  const label = `${title}: ${grades.map(({ name }, index) => `${counts[index]} ${name}`).join(", ")}`;
  return html`<svg role="img" aria-label="${label}">${segments}</svg>`;
}

function summary({ tallies, grades }: Sheet): Markup {
  const bars = tallies.map(
    ({ title, counts }) =>
      html`<div class="bar"><span>${title} <b>${sum(counts)}</b></span>${chart(title, counts, grades)}</div>`,
  );
  return html`<section class="card"><h2>Summary</h2>${bars}
<dl>${grades.map((grade) => html`<dt>${badge(grade)}</dt><dd>${grade.meaning}</dd>`)}</dl></section>`;
}

/** What to fix first: each cause with the number of objects that it troubles. */
function causes({ sections, grades }: Sheet): Markup | false {
  const found = new Map<string, { name: string; grade: Grade; objects: Set<Section> }>();
  for (const section of sections) {
    for (const { grade, causes: names } of section.rows.filter((one) => one.grade.name !== grades.at(-1)?.name)) {
      for (const name of names) {
        const cause = found.get(`${grade.name} ${name}`) ?? { name, grade, objects: new Set() };
        cause.objects.add(section);
        found.set(`${grade.name} ${name}`, cause);
      }
    }
  }
  const isGravest = ({ grade }: { grade: Grade }): number => Number(grade.name === grades[0]?.name);
  const rows = [...found.values()]
    .sort((a, b) => isGravest(b) - isGravest(a) || b.objects.size - a.objects.size)
    .slice(0, MOST_CAUSES)
    .map(
      ({ name, grade, objects }) =>
        html`<li>${badge(grade)}<button type="button" name="words" value="${name}" title="Search for ${name}">${name.slice(name.indexOf("/") + 1)}</button><span>${counted(objects.size, "object")}</span></li>`,
    );
  return rows.length > 0 && html`<section class="card"><h2>Where to start</h2><ul id="causes">${rows}</ul></section>`;
}

function namespaces(sheet: Sheet): Markup | false {
  const { grades } = sheet;
  const rows = byNamespace(sheet).map(({ namespace, counts }) => {
    const cells = grades.map(({ colour }, index) =>
      counts[index] ? html`<td><span class="badge ${colour}">${counts[index]}</span>` : html`<td>0`,
    );
    return html`<tr><th scope="row"><button type="button" name="namespace" value="${namespace}" title="Show only ${namespace}">${namespace}</button>${cells}`;
  });
  return (
    rows.length > 0 &&
    html`<section class="card" id="namespaces"><h2>By namespace</h2><div><table>
<thead><tr><th>${counted(rows.length, "namespace")}${grades.map(({ name }) => html`<th>${name}`)}<tbody>${rows}</table></div></section>`
  );
}

function row({ grade, causes: names, subject, messages }: Row): Markup {
  const what = subject
    ? html`<code>${subject.key}</code> ${"value" in subject ? html`<pre>${subject.value}</pre>` : html`<p class="code">${subject.note}</p>`}`
    : html`<span class="code">${names.join(", ")}</span> `;
  return html`<tr><td>${badge(grade)}<td>${what}<td>${messages.map((message) => html`<p>${message}</p> `)}`;
}

function details(section: Section, position: number, grades: readonly Grade[]): Markup {
  const { grade, namespace, kind, hosts, particulars, asides } = section;
  const rows = grades.flatMap(({ name }) => section.rows.filter((one) => one.grade.name === name)).map(row);
  const isOpen = grade.name !== grades.at(-1)?.name && position < MOST_UNFOLDED;
  return html`<details data-verdict="${grade.name}" data-namespace="${namespace}" data-hosts="${hosts.join(" ")}" aria-label="${describeObject(section)}"${isOpen && html` open`}>
<summary>${badge(grade)} <b>${keyOf(section)}</b> <span>${[kind, particulars].filter(Boolean).join(" · ")}</span></summary>
${rows.length > 0 && html`<table>${rows}</table>`}${asides.map((aside) => html`<p class="others">${aside}</p>`)}</details>\n`;
}

function filters({ grades, sections }: Sheet): Markup {
  const names = [...new Set(sections.map(({ namespace }) => namespace))].filter(Boolean).sort();
  const counts = countsOf(grades, sections);
  return html`<form id="filters" role="search">
<input type="search" name="words" aria-label="Search" placeholder="Search names, hosts and details">
<select name="namespace" aria-label="Namespace"><option value="">All namespaces</option>${names.map((name) => html`<option>${name}</option>`)}</select>
${grades.map(({ name }, index) => html`<label><input type="checkbox" name="${name}" checked>${name} <b>${counts[index] ?? 0}</b></label>`)}
<output name="shown"></output></form>`;
}

/** One file that fetches nothing. Its policy lets only its own script and style run. */
export function page(sheet: Sheet): string {
  const hash = (text: string): string => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
  const policy = `default-src 'none'; base-uri 'none'; form-action 'none'; style-src ${hash(STYLE)}; script-src ${hash(SCRIPT)}`;
  const premises = sheet.premises.map((premise) => html`<li>${premise}</li>`);
  return html`<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${sheet.title}</title>
<style>${new Markup(STYLE)}</style>
<header><h1>${sheet.title}</h1><p id="origin">${originText(sheet.origin)}</p><p id="headline">${sheet.headline}</p>
<ul>${premises.slice(0, MOST_PREMISES)}</ul></header>
<div id="overview">${summary(sheet)}
${causes(sheet)}
${namespaces(sheet)}
${premises.length > MOST_PREMISES && html`<section class="card" id="premises"><h2>More that holds throughout</h2><ul tabindex="0">${premises.slice(MOST_PREMISES)}</ul></section>`}</div>
${filters(sheet)}
<main>${sheet.sections.map((section, position) => details(section, position, sheet.grades))}<p id="nothing" hidden>No object matches.</p></main>
<script>${new Markup(SCRIPT)}</script></html>`.source;
}
