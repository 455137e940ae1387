export const STYLE = `
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1b2230; --faint: #5a6475; --rule: #dde1e8; --link: #1558c0; }
@media (prefers-color-scheme: dark) {
  :root { --page: #12161d; --card: #1b212b; --ink: #e6e9ef; --faint: #9aa5b6; --rule: #323b4a; --link: #84b3ff; }
}
.red { --tone: #c42b2b; } .magenta { --tone: #7a4bc2; } .yellow { --tone: #a36200; } .green { --tone: #1e7a4c; }
* { box-sizing: border-box; }
[hidden] { display: none !important; }
body { max-width: 76rem; margin: 0 auto; padding: 1.5rem 1rem 4rem; background: var(--page); color: var(--ink);
  font: 14px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 1rem; color: var(--faint); }
h2 { margin: 0 0 .75rem; font-size: 1rem; }
header { display: flex; flex-wrap: wrap; justify-content: space-between; column-gap: 1rem; }
#origin { margin: 0; color: var(--faint); }
#headline { width: 100%; margin: 0; font-size: 1.6rem; font-weight: 600; }
header ul { margin: .5rem 0 1.25rem; padding-left: 1.1rem; color: var(--faint); }
#overview { display: flex; flex-wrap: wrap; gap: 1rem; }
.card, details { background: var(--card); border: 1px solid var(--rule); border-radius: 8px; }
.card { flex: 1 1 28rem; min-width: 0; padding: 1rem; }
.bar { margin-bottom: .6rem; }
.bar svg { display: block; width: 100%; height: 26px; border-radius: 4px; background: var(--rule); }
.bar rect { fill: var(--tone); stroke: var(--card); }
.bar text { fill: #fff; font-size: 12px; font-weight: 600; text-anchor: middle; dominant-baseline: central; }
dl { display: grid; grid-template-columns: auto 1fr; gap: .25rem .6rem; margin: 1rem 0 0; }
dd { margin: 0; color: var(--faint); }
.badge { display: inline-block; flex: none; width: 5.6rem; border-radius: 4px; background: var(--tone); color: #fff;
  font-size: 12px; font-weight: 600; line-height: 20px; text-align: center; }
#causes { margin: 0; padding: 0; list-style: none; }
#causes li { display: flex; align-items: baseline; gap: .6rem; padding: .25rem 0; }
button { flex: 1; padding: 0; border: 0; background: none; color: var(--link); font: inherit; text-align: left; cursor: pointer; }
button:hover { text-decoration: underline; }
#causes button + span, summary b + span, output, .others, .code { color: var(--faint); }
#filters { position: sticky; top: 0; z-index: 1; display: flex; flex-wrap: wrap; align-items: center; gap: .5rem .8rem;
  margin-top: .5rem; padding: .75rem 0; background: var(--page); }
#filters [type=search], select { max-width: 100%; padding: .4rem .6rem; border: 1px solid var(--rule); border-radius: 6px;
  background: var(--card); color: inherit; font: inherit; }
#filters [type=search] { flex: 1 1 21rem; }
label { white-space: nowrap; cursor: pointer; }
details { margin-bottom: .5rem; content-visibility: auto; contain-intrinsic-size: auto 42px; }
summary { padding: .6rem .8rem; cursor: pointer; }
summary .badge { margin: 0 .3rem; }
table { width: 100%; border-collapse: collapse; }
main table { table-layout: fixed; }
main td { padding: .5rem .8rem; border-top: 1px solid var(--rule); vertical-align: top; }
main td:first-child { width: 7.8rem; padding: .5rem 0 .5rem 2rem; }
main td:nth-child(2) { width: 36%; }
td p { margin: 0; } td p + p { margin-top: .3rem; }
#namespaces div, #premises ul { max-height: 15rem; overflow: auto; }
#premises ul { margin: 0; padding-left: 1.1rem; color: var(--faint); }
#namespaces th { padding: .25rem 0; font-weight: 400; text-align: left; }
#namespaces thead th { position: sticky; top: 0; background: var(--card); color: var(--faint); }
#namespaces thead th + th, #namespaces td { width: 16%; padding: 0 .2rem; color: var(--faint); text-align: center; white-space: nowrap; }
#namespaces tbody tr { border-top: 1px solid var(--rule); }
#namespaces .badge { width: 2.8rem; }
code, pre { font: 12.5px/1.6 ui-monospace, monospace; }
pre { max-height: 12rem; margin: 0; overflow: auto; white-space: pre-wrap; color: var(--faint); }
.others { margin: 0; padding: .5rem 2rem; border-top: 1px solid var(--rule); }
#nothing { text-align: center; color: var(--faint); }
@media (max-width: 44rem) {
  #filters { position: static; }
  #namespaces table { font-size: 11px; }
  main tr, main td { display: block; } main tr { padding: .4rem .8rem; border-top: 1px solid var(--rule); }
  main td, main td:nth-child(n) { width: auto; padding: .1rem 0; border: 0; }
}
@media print { #filters { display: none; } #namespaces div, #premises ul { max-height: none; } * { print-color-adjust: exact; } }
`;

/** The page is whole without it: it only hides and unfolds. */
export const SCRIPT = `
const MOST_UNFOLDED_BY_SEARCH = 25;
const form = document.getElementById("filters");
const fields = form.elements;
const objects = [...document.querySelectorAll("details")].map((element) => ({
  element,
  text: (element.textContent + " " + element.dataset.hosts).toLowerCase(),
}));

function filter() {
  const words = fields.words.value.toLowerCase().split(/\\s+/).filter(Boolean);
  const namespace = fields.namespace.value;
  let shown = 0;
  for (const { element, text } of objects) {
    const isShown =
      fields[element.dataset.verdict].checked &&
      (!namespace || element.dataset.namespace === namespace) &&
      words.every((word) => text.includes(word));
    element.hidden = !isShown;
    if (isShown && ++shown <= MOST_UNFOLDED_BY_SEARCH && words.length > 0) element.open = true;
  }
  fields.shown.value = shown + " of " + objects.length + " shown";
  document.getElementById("nothing").hidden = shown > 0;
}

form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
for (const button of document.querySelectorAll("#overview button")) {
  button.addEventListener("click", () => {
    fields[button.name].value = button.value;
    filter();
    document.querySelector("details:not([hidden]) summary")?.scrollIntoView({ block: "nearest" });
  });
}
addEventListener("pageshow", filter);
`;
