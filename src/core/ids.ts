/** 64 random bits as hex: short enough for a model to copy, and any prefix is as random as the rest. */
export function newId(): string {
  const uuid = crypto.randomUUID();
  return uuid.slice(0, 8) + uuid.slice(-8);
}
