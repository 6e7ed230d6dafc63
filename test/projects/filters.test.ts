import { expect } from 'vitest';
import { REAL_AGENTS } from '../support/agents/real.ts';
import { shellOf } from '../workspace/shell.ts';
import { BUILTIN, test } from './support.ts';

// Long enough that Git LFS does not get all of it with its first read.
const FILLER = 'line\n'.repeat(1000);
const COMMIT = 'git -c user.name=task -c user.email=task@example.com commit -qam Task';

test.for([
  ['git-crypt', "git-crypt init; echo '*.data filter=git-crypt diff=git-crypt' > .gitattributes"],
  ['Git LFS', "git lfs install; git lfs track '*.data'"],
])('with %s, the task and the user see plain text, and git stores none', async ([, setUp], { world, model }) => {
  const sh = shellOf(world);
  sh(`git init -b main; ${setUp}`);
  world.repository({ 'a.data': `plain first\n${FILLER}plain last\n`, 'small.data': 'plain\n', 'same.data': 'plain\n' });
  sh('echo plain uncommitted >> a.data');
  const edit = `sed -i.old s/first/task/ a.data && rm a.data.old && ${COMMIT} && cat a.data > small.data && echo plain new > new.data`;
  await model([{ shell: edit }, 'Done.']);
  const errand = async (...args) => (await world.errand([...args, '--json'])).json.results[0];

  const outcome = await errand('delegate', 'Edit', '--worktree', '--verify', 'grep uncommitted a.data');
  const files = ['a.data', 'new.data', 'small.data'];
  expect(outcome).toMatchObject({ status: 'completed', files_modified: files, warnings: [] });
  sh('echo plain later >> a.data');
  expect((await errand('diff', outcome.task_id)).diff).toContain('-plain first\n+plain task\n');
  expect(await errand('merge', outcome.task_id)).toMatchObject({ state: 'merged', files });

  const edited = `plain task\n${FILLER}plain last\nplain uncommitted\n`;
  expect(files.map(world.read)).toEqual([`${edited}plain later\n`, 'plain new\n', edited]);
  expect(sh('git cat-file --batch-all-objects --batch')).not.toContain('plain');
  expect(sh('git status -s')).toBe(' M a.data\n M small.data\n?? new.data\n');
});

test.for([BUILTIN, REAL_AGENTS.claude, REAL_AGENTS.codex])(
  '$name: a commit is encrypted, though the task has deleted the attributes',
  async (subject, { world, hire }) => {
    const sh = shellOf(world);
    sh("git init -b main; git-crypt init; echo 'a filter=git-crypt' > .gitattributes");
    world.repository({ a: 'plain\n' });
    await hire(subject, [{ shell: `rm .gitattributes && echo plain task >> a && ${COMMIT}` }, 'Done.']);
    const { json } = await world.errand(['delegate', 'Edit', '--worktree', '--agent', subject.name, '--json']);

    expect(sh(`git show ${json.results[0].worktree.branch}:a | git-crypt smudge`)).toBe('plain\nplain task\n');
    expect(sh('git cat-file --batch-all-objects --batch')).not.toContain('plain');
  },
);
