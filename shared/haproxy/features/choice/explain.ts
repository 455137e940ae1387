// As `pick` in choice.lua.
import { keyOf } from "../../../base/objects.ts";
import type { WeightedBackend } from "../../../routing/model.ts";
import { settersOf } from "../../../routing/setters.ts";
import { matchPcre } from "../../explain/pcre.ts";
import { bytesOf, cookieOf, linesOf, type Request } from "../../explain/request.ts";
import type { Trace } from "../../explain/trace.ts";
import { sessionIdOf } from "./session-id.ts";

type Canary = NonNullable<WeightedBackend["canary"]>;

const KEYWORDS = new Map([
  ["always", true],
  ["never", false],
]);

/** True for the canary, false for the main, and undefined to leave it to the next rule. */
function byHeader(request: Request, header: NonNullable<Canary["header"]>): boolean | undefined {
  const lines = [header.name, header.name.replaceAll("_", "-")]
    .map((name) => linesOf(request, name))
    .find(({ length }) => length > 0);
  if (!lines) return undefined;
  if (header.picksMain) return false;
  const value = lines.join(", ");
  if (header.value !== undefined) return value === bytesOf(header.value) || undefined;
  if (header.pattern !== undefined) return matchPcre(header.pattern, value) ? true : undefined;
  return KEYWORDS.get(value) ?? (header.anyValue || undefined);
}

function wishFor(request: Request, { canary }: WeightedBackend): boolean | undefined {
  const { header, cookie } = canary ?? {};
  return (header && byHeader(request, header)) ?? (cookie ? KEYWORDS.get(cookieOf(request, cookie)) : undefined);
}

function holdsSession(request: Request, { policy: { affinity }, target }: WeightedBackend): boolean {
  return (
    !!affinity && /^[a-z\d.]+\|([a-z\d]+)$/i.exec(cookieOf(request, affinity.cookie.name))?.[1] === sessionIdOf(target)
  );
}

function hasPods({ cluster }: Trace, { target }: WeightedBackend): boolean {
  return cluster.externalNames.get(keyOf(target)) !== undefined || cluster.endpoints(target).some(({ ready }) => ready);
}

function offer({ alternatives, describe }: Trace, backend: WeightedBackend, cases: string): void {
  const { canary, owner } = backend;
  const setters = settersOf(
    canary?.setBy ?? [],
    "canary.weight",
    "canary.weightTotal",
    "canary.header",
    "canary.cookie",
  );
  alternatives.push({ backend, when: canary ? `as a canary, ${cases}` : cases, sources: describe(owner, setters) });
}

export function explainChoice(trace: Trace): void {
  const {
    request,
    rule: { backends },
  } = trace;
  const [main, ...others] = backends;
  if (!main) return;
  const total = backends.reduce((sum, { weight }) => sum + weight, 0);
  const share = ({ weight }: WeightedBackend): string => `for ${weight} in ${total} requests`;
  if (!request.headers) {
    for (const side of others) {
      const { header, cookie } = side.canary ?? {};
      const cases = [header && `by the header ${header.name}`, cookie && `by the cookie ${cookie}`, share(side)];
      offer(trace, side, cases.filter(Boolean).join(", else "));
    }
    return;
  }
  if (holdsSession(request, main)) return;
  // Manifests seldom hold endpoints, so their lack counts only where the main has some.
  const open = others.filter((side) => !side.canary || hasPods(trace, side) || !hasPods(trace, main));
  const wanted = open.find((side) => holdsSession(request, side)) ?? open.find((side) => wishFor(request, side));
  const { allowedSources, deniedSources } = wanted?.canary?.guards ?? {};
  if (wanted && (allowedSources || deniedSources)) offer(trace, wanted, "for the clients that its address lists admit");
  else if (wanted) trace.chosen = wanted;
  else
    for (const side of open)
      if (side.weight > 0 && wishFor(request, side) === undefined) offer(trace, side, share(side));
}
