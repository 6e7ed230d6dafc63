import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { PROJECT } from './project.ts';

const TWO_SHELLS = ['shell', 'shell'];
const skipLanding = () => ({ killed: 0, said: 'nothing' });
const trigger = (when, action) => `CREATE TRIGGER sabotage ${when} BEGIN ${action}; END`;

/**
 * For each count, a way to break errand that must raise it. A count that stays at 0 under this proves nothing. `kinds`
 * are the tasks of the round, `sql` runs before them, and `land` takes the place of the landing that it is given.
 */
export const SABOTAGE = {
  lost: {
    how: 'the store drops results',
    kinds: TWO_SHELLS,
    kill: 'runner',
    sql: trigger('BEFORE INSERT ON records', 'SELECT raise(IGNORE)'),
  },
  doubled: {
    how: "the store forgets a call's key",
    kinds: TWO_SHELLS,
    kill: 'caller',
    sql: trigger('AFTER INSERT ON batches', 'UPDATE batches SET key = NULL'),
  },
  repeated: {
    how: 'the store forgets conversations',
    kinds: TWO_SHELLS,
    kill: 'runner',
    sql: trigger('BEFORE INSERT ON journal', 'SELECT raise(IGNORE)'),
  },
  left: {
    how: 'a process sheds its parent, session, variables and tag',
    kinds: TWO_SHELLS,
    kill: 'runner',
    stray: `env -i HOME="$HOME" PATH="$PATH" setsid -w sh -c 'sleep 600 &' >/dev/null 2>&1 23>&-;`,
  },
  editsLost: {
    how: 'the branch is lost after a landing',
    kinds: ['passes'],
    async land(world, land) {
      const result = await land();
      world.git(['branch', '-f', 'landed-0', 'main'], PROJECT);
      return result;
    },
  },
  landedTwice: {
    how: 'errand forgets what it has landed',
    kinds: ['passes'],
    async land(world, land) {
      await land();
      // Once the user has reverted the piece, only errand's record keeps it from landing again.
      const revert = world.git(['commit-tree', '-m', 'Revert', '-p', 'landed-0', 'main^{tree}'], PROJECT).trim();
      world.git(['branch', '-f', 'landed-0', revert], PROJECT);
      const folder = join(world.errandHome, 'worktree-records');
      for (const name of readdirSync(folder).filter((each) => each.endsWith('.json'))) {
        const record = JSON.parse(world.read(join(folder, name)));
        world.write(join(folder, name), JSON.stringify({ ...record, landings: undefined }));
      }
      return land();
    },
  },
  falseSuccesses: {
    how: 'the store takes a failed check for a pass',
    kinds: ['fails'],
    land: skipLanding,
    sql: trigger(
      'AFTER UPDATE OF exit_reason ON tasks',
      "UPDATE tasks SET status = 'completed', exit_reason = 'completed' WHERE exit_reason = 'verify_failed'",
    ),
  },
  checkout: {
    how: 'the store forgets that a task wants a worktree',
    kinds: ['passes'],
    sql: trigger('AFTER INSERT ON specs', "UPDATE specs SET spec = json_set(spec, '$.worktree', json('false'))"),
  },
};
