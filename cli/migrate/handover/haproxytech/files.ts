// The ConfigMaps of error files and pattern files, which become settings.
import { NOT_SHOWN } from "../../../../shared/base/confidential.ts";
import { refOf } from "../../../../shared/base/objects.ts";
import { settingsSchema } from "../../../../shared/settings/schema.ts";
import { entryOf } from "../../entries.ts";
import type { Note } from "../../report.ts";
import { type Reader, unseen } from "../flags.ts";
import { becomes, cannotMove, differs, dropped, mergeInto, type Values } from "../handover.ts";

/** hawser's own pages have these, or their equivalent. */
const USUAL_HEADER = /^(content-type: *text\/html|content-length:|connection:|cache-control: *no-cache$)/i;

/** `take` gives the notes on one file. Its `set` adds to the settings, and says whether they take the value. */
function eachFile(what: string, take: (name: string, text: string, set: (more: Values) => boolean) => Note[]): Reader {
  return (key, handover) => {
    const map = handover.configMap(key);
    if (!map) return [unseen(`its ${what} are unknown`)];
    const set = (more: Values): boolean =>
      settingsSchema.safeParse(more).success && Boolean(mergeInto(handover.settings, more));
    for (const [name, text] of Object.entries(map.data ?? {}))
      handover.partOf(refOf(map)).annotations.push(entryOf(name, NOT_SHOWN, take(name, text, set)));
    return [];
  };
}

/** An error file is a whole response, and the setting takes its body. */
export const errorFiles = eachFile("error pages", (status, text, set) => {
  const [, head = "", body = ""] = /^(.*?)(?:\r?\n\r?\n(.*))?$/s.exec(text) ?? [];
  const [first = "", ...headers] = head.trim().split(/\r?\n/);
  const [, answered] = /^HTTP\/[\d.]+ +(\d{3})/.exec(first) ?? [];
  if (!set({ errorPages: { [status]: body } })) {
    const hasStatus = settingsSchema.safeParse({ errorPages: { [status]: "" } }).success;
    return [
      dropped(hasStatus ? "is too long for the setting errorPages." : "The setting errorPages has no such status."),
    ];
  }
  const lost = headers.filter((line) => !USUAL_HEADER.test(line.trim())).map((line) => line.split(":")[0]);
  return [
    becomes(`the setting errorPages.${status}`),
    ...(answered === status ? [] : [differs(`hawser answers with the status ${status}, whatever the file says.`)]),
    ...(lost.length > 0 ? [differs(`hawser sends the page as HTML, without the file's ${lost.join(", ")}.`)] : []),
  ];
});

export const patternFiles = eachFile("lists of addresses", (name, text, set) =>
  set({ haproxytech: { patternFiles: { [name]: text } } })
    ? [becomes("an entry of the setting haproxytech.patternFiles")]
    : [cannotMove("The setting haproxytech.patternFiles takes no such name. Rename the file.")],
);
