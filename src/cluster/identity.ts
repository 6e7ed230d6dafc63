import { existsSync, readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { ErrandError } from '../core/errors.ts';
import { newId } from '../core/ids.ts';
import type { ProcessIdentity } from '../core/processes.ts';
import { isAlive, ownIdentity } from '../processes/identity.ts';
import { writeWhole } from '../workspace/files.ts';
import { withLock } from '../workspace/worktree/lock.ts';

interface Identity {
  name: string;
  process: ProcessIdentity;
}

/** The name of this home's worker. It outlasts a restart, since it is how that worker's tasks find it again. */
export function takeName(home: string): Promise<string> {
  const file = join(home, 'worker.json');
  return withLock(join(home, 'worker.lock'), async () => {
    const earlier: Identity | undefined = existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : undefined;
    if (earlier && isAlive(earlier.process)) {
      const advice = 'One worker serves any number of projects and pools: repeat --project and --pool.';
      throw new ErrandError('wrong_state', `A worker already runs here, as process ${earlier.process.pid}. ${advice}`);
    }
    const name = earlier?.name ?? `${hostname().split('.')[0]}-${newId().slice(0, 6)}`;
    await writeWhole(file, `${JSON.stringify({ name, process: ownIdentity() })}\n`);
    return name;
  });
}
