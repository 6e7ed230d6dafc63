/** A seeded source of numbers from 0 up to 1: a counter, scrambled by MurmurHash3's finaliser. */
export function seeded(seed) {
  let counter = seed;
  const next = () => {
    counter = (counter + 0x9e3779b9) | 0;
    let bits = Math.imul(counter ^ (counter >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  };
  const below = (limit) => Math.floor(next() * limit);
  return { below, pick: (choices) => choices[below(choices.length)] };
}
