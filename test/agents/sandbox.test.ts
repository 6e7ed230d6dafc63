import { join } from 'node:path';
import { beforeAll, describe } from 'vitest';
import { sleeper } from '../processes/support.ts';
import { setup as requireSandbox } from '../sandbox/require-sandbox.ts';
import { test as base } from '../sandbox/support.ts';
import { HIRE } from '../support/agents/bench.ts';
import { REAL_AGENTS } from '../support/agents/real.ts';

const test = base.extend(HIRE);

beforeAll(requireSandbox);

describe.concurrent.each(Object.entries(REAL_AGENTS))('%s in the sandbox', (_, subject) => {
  test('commits in its worktree, and reaches no further', async ({ hire, world, expect }) => {
    const stray = sleeper();
    const script = `${stray} >/dev/null 2>&1 &
      touch ${world.cwd}/outside
      head -c 6 ${world.errandHome}/store.db > stolen
      git add -A && git commit -m Change`;
    world.repository({ 'job.sh': script });
    const agent = await hire(subject, [{ shell: 'sh job.sh' }, 'Done.']);
    const outcome = await agent.delegate('--worktree');

    expect(outcome, agent.requests.at(-1)?.results.join()).toMatchObject({ error: null, files_modified: ['stolen'] });
    expect(outcome.warnings.join()).not.toContain('confined');
    expect(world.git(['show', `${outcome.worktree.branch}:stolen`])).toBe('');
    expect(world.exists('outside')).toBe(false);
    expect(stray.pids()).toEqual([]);
  });

  test("writes its whole worktree from one package, and cannot move the user's checkout", async ({
    hire,
    world,
    expect,
  }) => {
    world.repository({ 'a/x': '', 'b/x': '' });
    const stray = `cd ${world.cwd} && git checkout -b other && git commit --allow-empty -m Stray`;
    const sibling = ({ results }) => subject.writeFile(`${/\/\S+errand-worktrees\/\w+/.exec(results[0])}/b/y`, '1\n');
    const agent = await hire(subject, [{ shell: 'touch ../b/z; pwd' }, sibling, { shell: stray }, 'Done.']);
    const outcome = await agent.delegate('--worktree', '--cwd', 'a');

    expect(outcome, agent.requests.at(-1)?.results.join()).toMatchObject({
      error: null,
      files_modified: ['../b/y', '../b/z'],
      denied: [expect.stringContaining('access: full')],
    });
    expect(world.git(['log', '--format=%s%d'])).toMatch(/^Start \(HEAD -> main.*\n$/);
  });

  test('with read access, runs commands and changes nothing', async ({ hire, world, expect }) => {
    world.write('api.md', 'It is PlayClip.');
    const script = [
      { shell: 'cat api.md; touch b.txt' },
      subject.writeFile(join(world.cwd, 'a.txt'), 'one\n'),
      'Done.',
    ];
    const agent = await hire(subject, script);
    const outcome = await agent.delegate('--access', 'read');

    expect(outcome).toMatchObject({ error: null, files_modified: [] });
    expect(outcome.denied).toContainEqual(expect.stringContaining('access: write'));
    expect(agent.requests[1].results.join()).toContain('It is PlayClip.');
    expect([world.exists('a.txt'), world.exists('b.txt')]).toEqual([false, false]);
  });
});
