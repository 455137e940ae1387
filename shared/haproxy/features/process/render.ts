import { nameserverAddress } from "../../../base/addresses.ts";
import { type Code, cfg } from "../../../base/printer.ts";
import { DATA_INDEX_MAP, DATA_MAP } from "../../builders/shared-values.ts";
import type { TrafficFeature } from "../../feature.ts";
import { GENERATION_MAP, type Runtime, WORKER_MAP } from "../../runtime.ts";
import { fileLimit } from "./connection-limit.ts";

export const ADMIN_SOCKET = "admin.sock";

/** Each thread's cache of freed memory. HAProxy's half megabyte holds so few buffers that each request calls malloc. */
const HOT_BYTES = 4 * 2 ** 20;

/** HAProxy 3.4 would end even a lone old worker after 50 reloads. The agent caps their number instead. */
const ANY_RELOADS = 2 ** 31 - 1;

/** HAProxy's resolver does not read TTLs, so it keeps an answer only for as long as a short one. */
const SHORT_TTL_MS = 1000;

export function adminSocket({ stateDir }: Pick<Runtime, "stateDir">): Code {
  return cfg`stats socket ${`${stateDir}/${ADMIN_SOCKET}`} mode 660 level admin`;
}

function nameserverLine(address: string, position: number): Code {
  return cfg`nameserver ns${position} ${nameserverAddress(address)}`;
}

export const haproxyProcess: TrafficFeature = {
  maps: { [DATA_MAP]: "data", [DATA_INDEX_MAP]: "values", [GENERATION_MAP]: "scratch", [WORKER_MAP]: "scratch" },
  snippets({ settings, runtime, builder }) {
    const { tune, shmStats, reload, dns } = settings;
    builder.luaValue("state-folder", runtime.stateDir);
    for (const [name, content] of Object.entries(runtime.luaFiles)) builder.plainFile(`lua/${name}`, content);
    const loaded = Object.keys(runtime.luaFiles).filter((name) => !name.startsWith("lib/"));
    return {
      // What the agent cannot work without stands apart from the snippets that admins replace.
      "global-settings-000-agent": cfg`
        default-path origin ${runtime.stateDir}
        ${adminSocket(runtime)}`,
      "global-settings-200-process": cfg`
        hard-stop-after ${reload.hardStopAfter}
        mworker-max-reloads ${ANY_RELOADS}
        tune.bufsize ${tune.bufsize}
        tune.memory.hot-size ${HOT_BYTES}
        ${tune.threads !== undefined && cfg`nbthread ${tune.threads}`}
        ${fileLimit(settings)}`,
      "global-settings-250-shm-stats":
        shmStats.enabled &&
        runtime.version >= 303 &&
        cfg`
          ${runtime.version === 303 && cfg`expose-experimental-directives`}
          shm-stats-file ${shmStats.path}
          shm-stats-file-max-objects ${shmStats.maxObjects}`,
      "global-settings-300-paths": cfg`default-path origin ${runtime.stateDir}`,
      // Absolute paths, since all threads but the first load their scripts after `default-path` has ended.
      "global-settings-950-lua": cfg`
        ${runtime.version >= 301 && cfg`tune.lua.bool-sample-conversion normal`}
        lua-prepend-path ${`${runtime.stateDir}/lua/lib/?.lua`}
        ${loaded.map((name) => cfg`lua-load-per-thread ${`${runtime.stateDir}/lua/${name}`}`)}`,
      "global-top-100-resolvers": cfg`
        resolvers dns
        ${dns.nameservers.length > 0 ? dns.nameservers.map(nameserverLine) : cfg`parse-resolv-conf`}
        accepted_payload_size 8192
        hold valid ${Math.min(dns.cacheTime, SHORT_TTL_MS)}`,
    };
  },
};
