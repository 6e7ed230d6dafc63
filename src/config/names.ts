import { distance } from 'fastest-levenshtein';

/** The form in which names are compared: letter case and the way an accent is encoded make no difference. */
export function foldName(name: string): string {
  return name.trim().normalize('NFC').toLowerCase();
}

export function sameName(first: string, second: string): boolean {
  return foldName(first) === foldName(second);
}

/** Advice for a mistyped name: "Did you mean …?" with the nearest known names, or a list of choices if none is near. */
export function suggest(wrong: string, known: readonly string[]): string {
  if (known.length === 0) return '';
  const nearest = nearestNames(wrong, known).map((name) => `"${name}"`);
  if (nearest.length > 0) return `Did you mean ${nearest.join(' or ')}?`;
  return `Choose from: ${known.slice(0, 40).join(', ')}${known.length > 40 ? ', …' : '.'}`;
}

/** Up to three known names that `wrong` may be a mistyping of. */
export function nearestNames(wrong: string, known: readonly string[]): string[] {
  const typed = foldName(wrong).slice(0, 100);
  const scored = known.map((name) => ({ name, gap: gapBetween(typed, foldName(name)) }));
  const least = scored.reduce((gap, next) => Math.min(gap, next.gap), Number.POSITIVE_INFINITY);
  if (least > Math.max(2, typed.length / 3)) return [];
  return scored.flatMap(({ name, gap }) => (gap === least ? name : [])).slice(0, 3);
}

function gapBetween(typed: string, name: string): number {
  const overlaps = typed.length > 2 && (name.includes(typed) || typed.includes(name));
  return Math.min(distance(typed, name), overlaps ? 2 : Number.POSITIVE_INFINITY);
}
