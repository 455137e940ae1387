/** Counts the parts of a report by verdict, in the order of `verdicts`. */
export function tallyBy<Verdict extends string>(verdicts: readonly Verdict[]) {
  return (parts: readonly { verdict: Verdict }[]): Record<Verdict, number> => {
    const counts = Object.fromEntries(verdicts.map((verdict) => [verdict, 0])) as Record<Verdict, number>;
    for (const { verdict } of parts) counts[verdict] += 1;
    return counts;
  };
}
