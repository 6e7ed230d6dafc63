/** A stretch in which a task showed signs of life, in seconds since it was submitted. */
export type Stretch = [from: number, to: number];

/** Signs that are closer together than this are one stretch. */
const UNBROKEN_SECONDS = 1.5;
const MOST_STRETCHES = 40;

/** The stretches with one more sign, `ms` after submission. Their number is bounded, and the oldest blur first. */
export function withSign(stretches: Stretch[] | undefined = [], ms: number): Stretch[] {
  const at = Math.max(0, Math.round(ms / 100) / 10);
  const last = stretches.at(-1);
  if (last && at - last[1] < UNBROKEN_SECONDS) return stretches.with(-1, [last[0], Math.max(last[1], at)]);
  const grown: Stretch[] = [...stretches, [at, at]];
  return grown.length > MOST_STRETCHES ? withoutFaintestGap(grown, at) : grown;
}

/** Closes the gap that is shortest for its age. */
function withoutFaintestGap(stretches: Stretch[], now: number): Stretch[] {
  const gaps = stretches.slice(1).map(([to], index) => {
    const from = stretches[index]?.[1] ?? 0;
    return (to - from) / (now - from);
  });
  const index = gaps.indexOf(Math.min(...gaps));
  const [from = 0, , , to = now] = stretches.slice(index, index + 2).flat();
  return stretches.toSpliced(index, 2, [from, to]);
}
