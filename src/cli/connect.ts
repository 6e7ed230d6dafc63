import { enter } from '../compose/enter.ts';
import type { Entrance } from '../compose/entrance.ts';
import type { Delegation } from '../core/delegation.ts';
import { ErrandError } from '../core/errors.ts';

/** Runs `use` with errand as the person at the keyboard, or inside a task as that task. */
export async function withErrand<Result>(
  use: (errand: Delegation, entrance: Entrance) => Promise<Result>,
  { trust }: { trust?: boolean } = {},
): Promise<Result> {
  const cwd = currentFolder();
  const entrance = await enter({ env: process.env });
  try {
    return await use(entrance.as({ kind: 'user', cwd, trust }), entrance);
  } finally {
    await entrance.close();
  }
}

export function currentFolder(): string {
  try {
    return process.cwd();
  } catch (cause) {
    throw new ErrandError('not_found', 'The current folder no longer exists. Change to another one.', { cause });
  }
}
