import { describeRuntime } from "../../agent/runtime.ts";
import { isError } from "../../shared/base/findings.ts";
import { AGENT_PORTS } from "../../shared/base/ports.ts";
import type { Milliseconds } from "../../shared/base/quantities.ts";
import { DYNAMIC_BACKENDS } from "../../shared/haproxy/runtime.ts";
import type { IngressView } from "../../shared/sources/ingress/view.ts";
import { STANDARD_INPUT } from "../inputs.ts";
import { type MoveOptions, readSource, type Source } from "../migrate/source.ts";
import { type Format, printed } from "../report/formats.ts";
import { someOf } from "../report/sheet.ts";
import { counted, visible, visibleJson } from "../visible.ts";
import { draftsFromLog, linesOf } from "./access-log.ts";
import { endpointsOf, endpointUrl } from "./addresses.ts";
import { asker } from "./ask.ts";
import type { HeaderChoice } from "./aspects.ts";
import { assess, doubtNotFound, hasCompared } from "./assess.ts";
import { requestOf, ruleOf } from "./cases.ts";
import { draftsFor, UNKNOWN_HOST_DRAFTS } from "./drafts.ts";
import { conduct, LEAST_REQUESTS } from "./interview.ts";
import type { Judgement } from "./judge.ts";
import { hostFinder } from "./log-hosts.ts";
import { Model } from "./model.ts";
import { pacer, REAL_CLOCK } from "./pace.ts";
import { plan } from "./plan.ts";
import { progress, roughly } from "./progress.ts";
import { Proxies } from "./proxies.ts";
import type { Draft, Question, Side } from "./question.ts";
import type { Report, RuleSummary } from "./report.ts";
import { clustersOf } from "./subjects.ts";
import { requestText, sheetOf } from "./wording.ts";

export interface CompareOptions extends MoveOptions, HeaderChoice, Record<Side, string[]> {
  format: Format;
  /** Requests in a second, to both proxies together. */
  rate: number;
  timeout: Milliseconds;
  accessLog?: string[];
  logLimit: number;
  skipUrl?: string[];
  dryRun?: boolean;
}

async function modelsOf(source: Source): Promise<{ model: Model; explained: Model }> {
  const ports = { httpPort: AGENT_PORTS.http, httpsPort: AGENT_PORTS.https, statusPort: AGENT_PORTS.status };
  const runtime = { ...(await describeRuntime(ports, "/")), version: DYNAMIC_BACKENDS };
  const { today, after } = clustersOf(source);
  const model = new Model(today, runtime);
  return { model, explained: after === today ? model : new Model(after, runtime) };
}

/** What the source holds, and is not asked about. */
function omissions({ objects, faults, remarks, options }: Source, views: readonly IngressView[]): string[] {
  const { namespace } = options;
  const all = objects.filter(
    ({ kind, metadata }) => kind === "Ingress" && (!namespace || metadata.namespace === namespace),
  );
  const others = all.length - views.length;
  const places = faults.filter(isError).map(({ file, line }) => `${file}:${line}`);
  return [
    ...remarks,
    ...(others > 0
      ? [`${counted(others, "Ingress")} skipped, since another controller or installation has the class.`]
      : []),
    ...(places.length > 0 ? [`The input has faults, so Ingresses may be missing: ${someOf(places)}.`] : []),
  ];
}

async function gather(source: Source, { cluster }: Model, options: CompareOptions) {
  const served = cluster.ingresses.views.entries().map(([, view]) => view);
  const views = served.filter(({ ref }) => !options.namespace || ref.namespace === options.namespace);
  const remarks = omissions(source, views);
  if (views.length === 0 && !options.accessLog)
    throw new Error(["There is no Ingress to compare.", ...remarks].join(" "));
  const adminPrograms = Object.values(cluster.global.programs ?? {});
  const derived = views.flatMap((view): Draft[] => {
    const ingress = cluster.objects.Ingress.get(view.key);
    return ingress ? draftsFor(ingress, view, adminPrograms) : [];
  });
  const log =
    options.accessLog && (await draftsFromLog(linesOf(options.accessLog), hostFinder(served), options.logLimit));
  if (log?.drafts.length === 0 && views.length === 0) throw new Error(`There is no Ingress to compare. ${log.remark}`);
  if (log) remarks.push(log.remark);
  if (options.skipUrl) remarks.push(`URLs that hold ${options.skipUrl.join(" or ")} were left out.`);
  return { views, remarks, drafts: [...derived, ...UNKNOWN_HOST_DRAFTS, ...(log?.drafts ?? [])] };
}

function announce({ length }: readonly Question[], { rate }: CompareOptions): void {
  if (length === 0) throw new Error("No request is left to compare.");
  const time = roughly((length * LEAST_REQUESTS * 1000) / rate);
  console.error(
    `hawser: ${counted(length, "request")} to compare, each sent ${LEAST_REQUESTS} times or more: at least ${time} at --rate ${rate}.`,
  );
}

/** An interrupt ends the asking, and keeps what was learnt. */
async function askAll(proxies: Proxies, model: Model, questions: readonly Question[], choice: HeaderChoice) {
  const [ending, bar] = [new AbortController(), progress(questions.length, process.stderr, REAL_CLOCK)];
  const interrupt = (): void => ending.abort("The run was interrupted.");
  process.once("SIGINT", interrupt);
  const rules = new Map<Question, RuleSummary>();
  // In a large cluster explaining takes long, so it is done while the next requests wait for their turn.
  const onJudged = (question: Question, { differences }: Judgement): void => {
    if (differences.length > 0) rules.set(question, ruleOf(model.explain(question.request)));
    bar.advance();
  };
  const judgements = await conduct({ proxies, clock: REAL_CLOCK, choice, ending, onJudged }, questions);
  process.off("SIGINT", interrupt);
  bar.end();
  return { judgements, rules, stopped: ending.signal.aborted ? String(ending.signal.reason) : undefined };
}

export async function compare(inputs: string[], options: CompareOptions): Promise<void> {
  if (inputs.includes(STANDARD_INPUT) && options.accessLog?.includes(STANDARD_INPUT)) {
    throw new Error("Standard input can hold the manifests or the access log, but not both.");
  }
  const endpoints = { old: endpointsOf("old", options.old), new: endpointsOf("new", options.new) };
  const proxies = new Proxies(endpoints, asker(options.timeout), pacer(options.rate, REAL_CLOCK));
  const source = await readSource(inputs, options);
  const { model, explained } = await modelsOf(source);
  const { views, remarks, drafts } = await gather(source, model, options);
  const planned = (): Question[] => plan(model, drafts, { ...options, schemes: proxies.schemes });
  const [wanted, schemeCount] = [planned(), proxies.schemes.length];
  if (options.dryRun) {
    announce(wanted, options);
    for (const remark of [...proxies.remarks, ...remarks]) console.error(`hawser: ${visible(remark)}`);
    const requests = wanted.map(requestOf);
    console.log(options.format === "json" ? visibleJson(requests) : requests.map(requestText).map(visible).join("\n"));
    return;
  }

  await proxies.greet(wanted);
  const questions = proxies.schemes.length < schemeCount ? planned() : wanted;
  announce(questions, options);
  const { stopped, ...learnt } = await askAll(proxies, explained, questions, options);
  doubtNotFound(learnt.judgements);
  const assessed = assess(model, views, learnt, source.placeOf);
  const urls = (side: Side): string[] =>
    proxies.schemes.flatMap((scheme) => endpoints[side][scheme] ?? []).map(endpointUrl);
  const report: Report = {
    ...{ origin: source.origin, old: urls("old"), new: urls("new"), ...assessed },
    stopped: stopped ?? (hasCompared(learnt.judgements) ? undefined : "No Ingress gave answers to compare."),
    remarks: [...proxies.remarks, ...remarks, ...assessed.remarks],
  };
  process.stdout.write(printed(report, sheetOf, options.format));
  if (report.stopped) console.error(`hawser: ${report.stopped}`);
  const { opened, differs } = report.summary.requests;
  process.exitCode = report.stopped ? 2 : Number(opened + differs > 0);
}
