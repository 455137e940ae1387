import { FOR_THE_ADMIN } from "../shared/base/finding-codes.ts";
import { type Finding, isError } from "../shared/base/findings.ts";
import { noticesOn } from "./notices.ts";
import { loadOffline } from "./offline.ts";
import type { JudgingOptions } from "./options.ts";
import { REPORTS } from "./reports.ts";

export interface CheckOptions extends JudgingOptions {
  format: keyof typeof REPORTS;
  strict?: boolean;
}

export async function check(inputs: string[], options: CheckOptions): Promise<void> {
  const { cluster, findings } = await loadOffline(inputs, options);
  for (const notice of noticesOn(cluster, options)) console.error(notice);
  console.log(REPORTS[options.format](findings));
  const isAdvice = ({ severity, code }: Finding): boolean => severity === "warning" && !FOR_THE_ADMIN.includes(code);
  const fails = findings.some((one) => isError(one) || (options.strict && isAdvice(one)));
  process.exitCode = fails ? 1 : 0;
}
