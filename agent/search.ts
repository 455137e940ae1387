/** Something that HAProxy may have refused. */
export interface Suspect {
  leaveOut(): void;
  putBack(): void;
}

/** Brings HAProxy to the desired state as it is now, if HAProxy accepts that. */
type Trial = () => Promise<boolean>;

async function putBackByHalves(group: readonly Suspect[], isAccepted: Trial): Promise<void> {
  for (const suspect of group) suspect.putBack();
  if (await isAccepted()) return;
  for (const suspect of group) suspect.leaveOut();
  if (group.length === 1) return;
  const middle = Math.ceil(group.length / 2);
  for (const half of [group.slice(0, middle), group.slice(middle)]) await putBackByHalves(half, isAccepted);
}

/**
 * Finds the first group without which HAProxy accepts, and puts back by halves all of it that HAProxy also accepts.
 * If no group helps, none of the suspects is the cause, and all are put back.
 */
export async function leaveOutRefused(groups: readonly (readonly Suspect[])[], isAccepted: Trial): Promise<boolean> {
  for (const group of groups.filter(({ length }) => length > 0)) {
    let isFound = false;
    try {
      for (const suspect of group) suspect.leaveOut();
      if (!(await isAccepted())) continue;
      await putBackByHalves(group, isAccepted);
      isFound = true;
      return await isAccepted();
    } finally {
      if (!isFound) for (const suspect of group) suspect.putBack();
    }
  }
  return false;
}
