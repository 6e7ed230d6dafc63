/** A span of time in which a task showed signs of life, in seconds since it was submitted. */
export type TimeSpan = [from: number, to: number];

/** Signs of life that are closer together than this belong to one span. */
const UNBROKEN_SECONDS = 1.5;
const MOST_SPANS = 40;

/** Adds a sign of life, `ms` after submission. The number of spans is bounded, so old spans are joined as new ones come. */
export function withSign(spans: TimeSpan[] | undefined = [], ms: number): TimeSpan[] {
  const at = Math.max(0, Math.round(ms / 100) / 10);
  const last = spans.at(-1);
  if (last && at - last[1] < UNBROKEN_SECONDS) return spans.with(-1, [last[0], Math.max(last[1], at)]);
  const grown: TimeSpan[] = [...spans, [at, at]];
  return grown.length > MOST_SPANS ? withoutSmallestGap(grown, at) : grown;
}

/** Joins the two spans whose gap is shortest for its age, which is the gap that a reader would miss least. */
function withoutSmallestGap(spans: TimeSpan[], now: number): TimeSpan[] {
  const gaps = spans.slice(1).map(([to], index) => {
    const from = spans[index]?.[1] ?? 0;
    return (to - from) / (now - from);
  });
  const index = gaps.indexOf(Math.min(...gaps));
  const [from = 0, , , to = now] = spans.slice(index, index + 2).flat();
  return spans.toSpliced(index, 2, [from, to]);
}
