import { writeFileSync } from "node:fs";
import { differencesPage, referencePage } from "./reference.ts";
import { schemaFiles } from "./schemas.ts";

writeFileSync(new URL("../docs/annotations.md", import.meta.url), referencePage());
writeFileSync(new URL("../docs/differences.md", import.meta.url), differencesPage());
for (const [path, text] of Object.entries(schemaFiles())) writeFileSync(new URL(`../${path}`, import.meta.url), text);
