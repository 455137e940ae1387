import type { BackendBuilder } from "../builders/backend.ts";

const ABOUT_ATTEMPTS = /(^|\s)(timeout\s+connect|set-timeout\s+connect|retries|set-retries|retry-on)\s/;

/** Whether a snippet or a custom annotation sets the attempts' time or number. Ask once those have had their turn. */
export function isTunedByAdmin({ body, shared, settings }: BackendBuilder): boolean {
  const texts = [
    ...body.map(({ code }) => code),
    ...[...shared].flatMap(([slot, { code }]) => (slot.startsWith("~custom") ? [code] : [])),
    ...Object.entries(settings.templateSnippets).flatMap(([name, { template }]) =>
      /^(backend-)?defaults-/.test(name) ? [template] : [],
    ),
  ];
  return texts.some((text) => ABOUT_ATTEMPTS.test(text));
}
