import { page as print } from "../report/page.ts";
import type { Report } from "./report.ts";
import { sheetOf } from "./wording.ts";

export function page(report: Report): string {
  return print(sheetOf(report));
}
