/** From the least to the most. */
export const ACCESS_LEVELS = ['read', 'write', 'full'] as const;

export type Access = (typeof ACCESS_LEVELS)[number];

export function allows(held: Access, needed: Access): boolean {
  return ACCESS_LEVELS.indexOf(held) >= ACCESS_LEVELS.indexOf(needed);
}

export function narrower(first: Access, second: Access): Access {
  return allows(first, second) ? second : first;
}
