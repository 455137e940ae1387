import { type Command, command } from "../../shared/haproxy/plan/commands.ts";
import type { Retired } from "../../shared/haproxy/plan/running.ts";
import { DYNAMIC_BACKENDS } from "../../shared/haproxy/runtime.ts";
import type { RunningProxy } from "./proxy.ts";
import type { Session } from "./session.ts";

/** A request that was routed just before a change still finds its backend for this long. */
const GRACE_MS = 1000;

/** HAProxy stops all its threads for each deletion, and a pod's move waits for one turn of them. */
const REMOVALS_PER_TURN = 32;

const GONE = /deleted|No such (server|backend)/i;

const retiredAt = new WeakMap<Retired, number>();

/** The commands that delete a server or backend. HAProxy refuses the `del` while it is still in use. */
function removal(retired: Retired, isOverdue: boolean, version: number): Command[] {
  const attempt = (...words: string[]): Command => command(words, /^/);
  const removeServer = (name: string): Command[] => [
    // A server that left alone is in maintenance already, unless something else has interfered.
    ...(retired.kind === "backend" || isOverdue
      ? [attempt("set", "server", `${retired.backend}/${name}`, "state", "maint")]
      : []),
    ...(isOverdue ? [attempt("shutdown", "sessions", "server", `${retired.backend}/${name}`)] : []),
    attempt("del", "server", `${retired.backend}/${name}`),
  ];
  if (retired.kind === "server") return removeServer(retired.server.name);
  const servers = retired.servers.flatMap(removeServer);
  if (version < DYNAMIC_BACKENDS) return servers;
  return [attempt("unpublish", "backend", retired.backend), ...servers, attempt("del", "backend", retired.backend)];
}

/**
 * Deletes retired servers and backends once their requests have ended, and cuts those that outlast the timeout.
 * With `wanted`, tries only these names, and at once, since new backends need them.
 */
export async function drain(
  proxy: Pick<RunningProxy, "api" | "running" | "inTurn" | "saver">,
  version: number,
  timeoutMs: number,
  wanted?: ReadonlySet<string>,
): Promise<void> {
  const { api, running, saver } = proxy;
  const ids = [...(wanted ?? running.retired.keys())];
  const remove = async (some: string[], session: Session): Promise<void> => {
    const now = performance.now();
    const due = some.flatMap((id) => {
      const retired = running.retired.get(id);
      if (!retired) return [];
      if (!retiredAt.has(retired)) retiredAt.set(retired, now);
      const age = now - (retiredAt.get(retired) ?? now);
      const isDue = wanted || retired.kind === "server" || age >= GRACE_MS;
      const limit = (retired.kind === "server" ? retired.timeout : undefined) ?? timeoutMs;
      return isDue ? [{ id, commands: removal(retired, age > limit, version), givesUp: age > limit + 10_000 }] : [];
    });
    const replies = await api.run(
      due.flatMap((one) => one.commands),
      session,
    );
    for (const { id, commands, givesUp } of due) {
      const deletions = replies.splice(0, commands.length).filter((_, at) => commands[at]?.line.startsWith("del "));
      // Give up on a backend that HAProxy never deletes. If its name is needed again, the add fails and reloads.
      if (!givesUp && !deletions.every((reply) => GONE.test(reply))) continue;
      running.retired.delete(id);
      saver.isBehind = true;
    }
  };
  await api.withSession(async (session) => {
    for (let start = 0; start < ids.length; start += REMOVALS_PER_TURN) {
      await proxy.inTurn(() => remove(ids.slice(start, start + REMOVALS_PER_TURN), session));
    }
  });
}
