import { terminal as print } from "../report/terminal.ts";
import type { Report } from "./report.ts";
import { sheetOf } from "./wording.ts";

export function terminal(report: Report, hasColours: boolean): string {
  return print(sheetOf(report), hasColours);
}
