// What ingress-nginx's end-to-end suite shows of ModSecurity.
import { afterAll, beforeAll, describe } from "vitest";
import { useProxy } from "../../lab/suite.js";
import { startWaf } from "../../lab/waf.js";
import { play, sending } from "./scenes.js";

const lab = useProxy();
beforeAll(async () => {
  lab.waf = await startWaf(lab.proxy);
});
afterAll(() => lab.waf?.stop());

const settings = { waf: { timeout: "20s" } };
const RULE = String.raw`
  SecRequestBodyAccess On
  SecAuditEngine RelevantOnly
  SecAuditLogParts ABFHZ
  SecAuditLog /dev/stdout
  SecAuditLogType Serial
  SecRule REQUEST_HEADERS:User-Agent \"nosy\" \"log,deny,id:41,status:403,msg:\'A nosy agent\'\"`;
const BLOCKING = `SecRuleEngine On${RULE}`;
const TO_FILES = "\nSecAuditLogType Concurrent\nSecAuditLog /var/tmp/audit.log\nSecAuditLogStorageDir /var/tmp/";
const ON = { "enable-modsecurity": "true" };
const scene = (nginx, status) => ({
  nginx,
  shows: [
    [sending({ "user-agent": "nosy" }), status],
    ["/", 200],
  ],
});

describe("by annotation", () => {
  play(
    lab,
    {
      detecting: scene(
        { ...ON, "enable-owasp-core-rules": "true", "modsecurity-transaction-id": "waf-$request_id" },
        200,
      ),
      blocking: scene({ ...ON, "modsecurity-snippet": BLOCKING }, 403),
      "own-audit-files": scene({ ...ON, "modsecurity-snippet": BLOCKING + TO_FILES }, 403),
    },
    { settings },
  );
});

describe("by the ConfigMap", () => {
  const keys = { ...ON, "enable-owasp-modsecurity-crs": "true", "modsecurity-snippet": "SecRuleEngine On" };
  play(
    lab,
    {
      inherited: scene({ "modsecurity-snippet": BLOCKING }, 403),
      "inherited-engine": scene({ "modsecurity-snippet": RULE }, 403),
      "opted-out": scene({ "enable-modsecurity": "false", "modsecurity-snippet": RULE }, 200),
    },
    { keys, settings },
  );
});
