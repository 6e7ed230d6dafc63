import { setTimeout as sleep } from 'node:timers/promises';
import { KILLED } from './killer.ts';
import { PROJECT } from './project.ts';

/** `land` prints about this many steps for a piece. */
const STEPS_OF_PIECE = 4;
const LONGEST_DELAY_MS = 100;

/**
 * Lands a batch of `pieces`, and gives what the last command printed. The first `kills` commands get SIGKILL soon after
 * a random one of their steps. A command is repeated if it was killed, or says that one of its processes was.
 */
export async function landBatch(world, { id, branch, pieces, kills }, random) {
  for (let killed = 0; ; ) {
    // With a process group of its own, half of the kills can take the command's git processes too.
    const { child, output, done } = world.start(['land', id, '--branch', branch, '--resolve'], {
      cwd: PROJECT,
      detached: true,
    });
    if (killed < kills) {
      const isRunning = () => child.exitCode === null && child.signalCode === null;
      const step = 1 + random.below(pieces * STEPS_OF_PIECE);
      while (isRunning() && output.stderr.split('\n').length <= step) await sleep(10);
      await sleep(random.below(LONGEST_DELAY_MS));
      if (isRunning()) process.kill(random.pick([1, -1]) * child.pid, 'SIGKILL');
    }
    const { signal, stdout, stderr } = await done;
    if (signal === 'SIGKILL') killed++;
    else if (!KILLED.test(stdout + stderr)) return { killed, said: stdout || stderr };
  }
}
