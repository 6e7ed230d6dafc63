import fc from 'fast-check';

/** Seeded, and quick unless FUZZ_RUNS asks for more. `share` is for properties whose every run is costly. */
export const runs = (share = 1) => ({ seed: 20_240_229, numRuns: Math.ceil((process.env.FUZZ_RUNS ?? 600) * share) });

/** Texts made of these pieces, which reach far deeper into a parser than random characters do. */
export const soup = (pieces, maxLength = 20) =>
  fc.array(fc.constantFrom(...pieces), { maxLength, size: 'max' }).map((parts) => parts.join(''));

/** Where to cut a text or a buffer, for `cutUp`. */
export const cuts = fc.array(fc.nat(), { maxLength: 8 });

export function cutUp(whole, places) {
  const ends = [...places.map((place) => place % (whole.length + 1)).sort((a, b) => a - b), whole.length];
  return ends.map((end, index) => whole.slice(ends[index - 1] ?? 0, end));
}

const junk = fc.oneof(fc.constantFrom(null, '', -1, 1e300, [], [null], {}), fc.jsonValue({ maxDepth: 2 }));

/** The sample as it is, or with any of its parts dropped or replaced by other JSON. */
export function damaged(sample) {
  const kept = Array.isArray(sample)
    ? fc.tuple(...sample.map(damaged))
    : typeof sample === 'object' && sample !== null
      ? fc.record(Object.fromEntries(Object.entries(sample).map(([name, part]) => [name, damaged(part)])))
      : fc.constant(sample);
  return fc.oneof({ arbitrary: kept, weight: 20 }, { arbitrary: junk, weight: 2 }, fc.constant(undefined));
}
