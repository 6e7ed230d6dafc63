import { join } from 'node:path';
import { beforeAll, describe } from 'vitest';
import { sleeper } from '../processes/support.ts';
import { setup as requireSandbox } from '../sandbox/require-sandbox.ts';
import { test as base } from '../sandbox/support.ts';
import { HIRE } from '../support/agents/bench.ts';
import { REAL_AGENTS } from '../support/agents/real.ts';
import { repeatIf } from '../support/repeats.ts';
import { tools } from '../workspace/tools.ts';

const test = base.extend(HIRE);

beforeAll(requireSandbox);

describe.concurrent.each(Object.entries(REAL_AGENTS))('%s in the sandbox', (_, subject) => {
  test('commits in its worktree, and reaches no further', repeatIf(subject.isSlow), async ({ hire, world, expect }) => {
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

  test(
    "writes its whole worktree from one package, and cannot move the user's checkout",
    repeatIf(subject.isSampled),
    async ({ hire, world, expect }) => {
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
    },
  );

  test(
    'with read access, runs commands and changes nothing',
    repeatIf(subject.isSampled),
    async ({ hire, world, expect }) => {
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
    },
  );
});

test("a refusal is found wherever Gemini CLI's terminal breaks its line", async ({ hire, world, expect }) => {
  const start = `touch: cannot touch '${world.home}/`.length;
  // These put column 80 inside the path, on each side of a space, and inside the reason.
  const names = [90, 78, 77, 68, 67, 60].map((end) => 'x'.repeat(end - start));
  const commands = names.map((name) => ({ shell: `echo before; touch ~/${name}; echo after` }));
  const agent = await hire(REAL_AGENTS.gemini, [...commands, 'Done.']);
  expect((await agent.delegate()).denied).toEqual(names.map((name) => expect.stringContaining(`/${name}'`)));
});

test.concurrent.for(['claude', 'codex'])(
  "%s as a lead reads its subagent's worktree and no other, and merges it",
  async (name, { hire, world, expect }) => {
    world.repository({ a: 'foreign text' });
    const foreign = await tools(world).make();
    const subject = REAL_AGENTS[name];
    const found = (pattern, { results }) => pattern.exec(results[0].replaceAll('\\', ''))[1];
    const folder = (request) => found(/"path":"(.*?)"/, request);
    const agent = await hire(subject, {
      Lead: [
        { tool: 'delegate_task', args: { goal: 'Child', worktree: true } },
        (request) => ({ shell: `cat ${folder(request)}/b ${foreign.path}/a; touch ${folder(request)}/c` }),
        (request) => {
          const file_path = `${folder(request)}/b`;
          return name === 'claude' ? { tool: 'Read', args: { file_path } } : { shell: `cat ${file_path}` };
        },
        (request) => subject.writeFile(`${folder(request)}/d`, 'mine\n'),
        (request) => ({
          tool: 'control_task',
          args: JSON.parse(found(/"control_task","arguments":(\{.*?\})/, request)),
        }),
        'Done.',
      ],
      Child: [{ shell: 'echo by the child > b' }, 'Done.'],
    });
    const outcome = await agent.outcome('run', 'Lead', '--agent', name, '--worktree');

    const { results } = agent.requests.at(-1);
    expect(outcome, results.join()).toMatchObject({ status: 'completed' });
    for (const text of results.slice(1, 3)) expect(text).toContain('by the child');
    expect(results.join()).not.toContain('foreign text');
    expect(world.git(['status', '--short'], outcome.worktree.path)).toBe('?? b\n');
  },
);

test('Codex with read access sees its own worktree and no other, and changes nothing', async ({
  hire,
  world,
  expect,
}) => {
  world.repository({ a: 'own text' });
  const foreign = await tools(world).make();
  world.write(`${foreign.path}/a`, 'foreign text');
  const agent = await hire(REAL_AGENTS.codex, [{ shell: `cat a ${foreign.path}/a; touch b` }, 'Done.']);
  const outcome = await agent.outcome('delegate', 'Read', '--agent', 'codex', '--worktree', '--access', 'read');
  const [seen] = agent.requests.at(-1).results;
  expect([seen.includes('own text'), seen.includes('foreign text'), outcome.files_modified]).toEqual([true, false, []]);
});
