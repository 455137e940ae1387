import { visibleJson } from "../visible.ts";
import { markdown } from "./markdown.ts";
import { page } from "./page.ts";
import type { Sheet } from "./sheet.ts";
import { terminal } from "./terminal.ts";

const PRINTERS = {
  text: (sheet: Sheet) => terminal(sheet, process.stdout.isTTY && process.stdout.hasColors()),
  markdown,
  html: page,
};

export type Format = keyof typeof PRINTERS | "json";

/** The JSON is the report as it is. The other formats show its sheet. */
export function printed<Report>(report: Report, sheetOf: (report: Report) => Sheet, format: Format): string {
  return `${format === "json" ? visibleJson(report) : PRINTERS[format](sheetOf(report))}\n`;
}
