import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { night, worker } from '../support/landing.ts';
import { test } from '../support/test.ts';
import { seeded } from './random.ts';

const KILLS = Number(process.env.LAND_KILLS ?? 12);
const NAMES = ['a', 'b', 'c', 'd'];

test('a landing that is killed at random moments lands nothing twice and loses nothing', async ({ world, model }) => {
  const random = seeded(Number(process.env.CHAOS_SEED ?? 1));
  const { git, run, land, subjects, inbox } = night(world, { shared: 'start\n' });
  const job = (name) => `touch ${name}1 && git add -A && git commit -qm 'Own ${name}' && touch ${name}2`;
  const resolve = `sed -i '/^[<|=>]/d' shared`;
  await model(
    worker({
      ...Object.fromEntries(NAMES.map((name) => [`Make ${name}`, job(name)])),
      'Append x': 'echo x >> shared',
      'Append y': ['echo y >> shared', resolve],
    }),
  );
  const { id } = await run(['Append x', 'Append y', ...NAMES.map((name) => `Make ${name}`)], { verify: 'true' });
  const expected = ['Append x', 'Append y', ...NAMES.flatMap((name) => [`Own ${name}`, `Make ${name}`])];
  const counts = { kills: 0, caughtHalfWay: 0, branches: 0 };

  while (counts.kills < KILLS) {
    const branch = `night-${counts.branches++}`;
    const landed = () => (git('branch', '--list', branch) ? subjects(branch) : []);
    while (counts.kills < KILLS && landed().length < expected.length) {
      // The session of its own lets the kill reach the command's git processes too, as a closed terminal does.
      const command = world.start(['land', id, '--branch', branch, '--resolve'], { detached: true });
      const steps = () => command.output.stderr.match(/committing|resolving|landed/g)?.length ?? 0;
      const wanted = random.below(4);
      while (command.child.exitCode === null && steps() < wanted) await sleep(2);
      await sleep(random.below(300));
      if (command.child.exitCode === null)
        process.kill(random.pick([1, -1]) * command.child.pid, random.pick(['SIGKILL', 'SIGKILL', 'SIGINT']));
      await command.done;
      counts.kills++;
      // The branch holds whole pieces only.
      expect(landed()).toEqual(expected.slice(0, landed().length));
      expect(landed().at(-1) ?? '').not.toMatch(/^Own/);
      if (landed().length % expected.length > 0) counts.caughtHalfWay++;
    }
    expect((await land(id, '--branch', branch, '--resolve')).code).toBe(0);
    expect([landed(), git('show', `${branch}:shared`)]).toEqual([expected, 'start\nx\ny']);
  }
  console.log(`Landings of ${expected.length} commits: ${JSON.stringify(counts)}`);
  expect(counts.caughtHalfWay).toBeGreaterThan(0);
  expect([await inbox(), git('status', '--porcelain'), git('worktree', 'list').split('\n').length]).toEqual([
    [],
    '',
    7,
  ]);
  expect(git('branch', '--list', 'errand/*').split('\n')).toHaveLength(6);
});
