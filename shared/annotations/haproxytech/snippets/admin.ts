import { defineFeature } from "../../declare.ts";
import { snippetSource } from "../../parsers.ts";
import { globalKey } from "../dialect.ts";
import { mayGuard } from "./guards.ts";

/** The text stays as it is, though the template language has a meaning for two braces. */
function adminSnippet(name: string, snippetName: string, description: string, options = {}) {
  const value = (text: string) => ({
    template: text.replaceAll("{{", '{{ "{{" }}').replaceAll("/etc/haproxy/patterns/", "patterns/"),
    guard: snippetName.startsWith("backend-") && mayGuard(text),
  });
  return globalKey(
    name,
    snippetSource("HAProxy directives"),
    `${description} It becomes the template snippet \`${snippetName}\`.`,
    {
      setting: { path: ["templateSnippets", snippetName], value },
      ...options,
    },
  );
}

export const adminSnippets = defineFeature({
  title: "The admin's snippets",
  keys: {
    global: adminSnippet("global-config-snippet", "global-settings-800-haproxytech", "Lines for the global section."),
    frontend: adminSnippet(
      "frontend-config-snippet",
      "frontend-filters-900-haproxytech",
      "Lines for the HTTP and HTTPS frontends, after hawser's.",
    ),
    stats: adminSnippet(
      "stats-config-snippet",
      "status-extra-150-haproxytech",
      "Lines for the status port, after the probes and before /metrics.",
      {
        differs:
          "The port has no statistics page unless the snippet has a stats line, and stats auth does not cover /metrics.",
      },
    ),
    backend: adminSnippet(
      "backend-config-snippet",
      "backend-directives-100-haproxytech",
      "Lines for the backend of every Ingress and route, of any class.",
    ),
  },
});
