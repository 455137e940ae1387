import { markdown as print } from "../report/markdown.ts";
import type { Report } from "./report.ts";
import { sheetOf } from "./wording.ts";

export function markdown(report: Report): string {
  return print(sheetOf(report));
}
