import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { night, worker } from '../support/landing.ts';
import { test } from '../support/test.ts';

const LINES = '1\n2\n3\n4\n5\n6\n7\n8\n9\n';
const COMMIT = 'git add -A && git commit -qm';
const short = (id) => id.slice(0, 8);

test("pieces land in order as the user's commits, and the checkout and its uncommitted edits stay out", async ({
  world,
  model,
}) => {
  const { git, run, land, subjects, inbox } = night(world, { text: LINES, staged: 'old' });
  await model(
    worker({
      Extend: 'cat base > top',
      'Make the base. It is needed.': 'echo base > base',
      Commit: `echo a > a && ${COMMIT} 'Add a' && sed -i s/9/nine/ text && ${COMMIT} '# Spell nine' && echo rest > rest`,
      Squash: `echo s > s && git reset -q HEAD~ && git add -A && git -c user.name=Bot commit -qm 'Squashed'`,
      Idle: 'true',
    }),
  );
  world.write('text', LINES.replace('1', 'mine'));
  world.write('staged', 'new');
  world.write('untracked', 'mine');
  git('add', 'staged');
  const tasks = [
    { goal: 'Extend', after: 'b' },
    { goal: 'Make the base. It is needed.', name: 'b', verify: 'test -f base' },
  ];
  const { id, ids } = await run([...tasks, 'Commit', 'Squash', 'Idle']);
  const checkout = () => [
    readFileSync(`${world.cwd}/.git/index`),
    git('rev-parse', 'HEAD'),
    world.read('text'),
    readdirSync(world.cwd),
  ];
  const [before, refsBefore] = [checkout(), git('for-each-ref')];

  const dry = await land(id, '--dry-run');
  expect([dry.states, dry.next, git('for-each-ref')]).toEqual([
    ['landed', 'landed', 'landed', 'landed', 'unchanged'],
    [],
    refsBefore,
  ]);

  const { branch, results, code, next } = await land(id);
  expect([branch, code, checkout()]).toEqual([`errand/land-${short(id)}`, 0, before]);
  expect(results.map(({ task_id, files, commits }) => [ids.indexOf(task_id), files, commits.length])).toEqual([
    [0, ['top'], 1],
    [1, ['base'], 1],
    [2, ['a', 'rest', 'text'], 3],
    [3, ['s'], 1],
    [4, [], 0],
  ]);
  expect(subjects(branch)).toEqual(['Make the base', 'Extend', 'Add a', '# Spell nine', 'Commit', 'Squashed']);
  expect(git('log', '-1', '--format=%b', results[1].commits[0])).toMatch(
    /It is needed\.\n\n- step 1 of .*\n\nEvidence: passed.*\nCheck: test -f base\nErrand-Task: \w+$/,
  );
  expect(new Set(git('log', '--format=%an %ae %cn %ce', `main..${branch}`).split('\n'))).toEqual(
    new Set(['The Owner owner@example.com The Owner owner@example.com']),
  );
  expect(git('log', '-p', `main..${branch}`)).not.toMatch(/mine|staged|untracked/);
  expect(next).toContain(`git push -u origin ${branch}`);
  expect(await inbox()).toEqual([]);

  const tip = git('rev-parse', branch);
  expect([new Set((await land(id)).states), git('rev-parse', branch)]).toEqual([new Set(['unchanged']), tip]);

  // Pruning takes the worktrees only once the user has merged the branch.
  const worktrees = () => git('worktree', 'list').split('\n').length - 1;
  await world.errand(['gc']);
  expect(worktrees()).toBe(4);
  git('stash', '-u');
  git('merge', branch);
  await world.errand(['gc']);
  expect([worktrees(), git('for-each-ref', 'refs/errand')]).toEqual([0, '']);
});

test('a piece that conflicts or breaks an earlier check is left out, and resolve sends it back', async ({
  world,
  model,
}) => {
  const { git, run, land, subjects, inbox } = night(world, { text: LINES, name: 'old' });
  const told = {};
  const answer = (goal, shell) => (prompt) => {
    told[goal] = prompt;
    return shell;
  };
  await model(
    worker({
      First: 'sed -i s/5/first/ text && echo old > uses',
      Second: [
        `echo x > x && sed -i s/5/second/ text && ${COMMIT} 'Own commit' && echo y > y`,
        answer('Second', `grep -q '^<<<<<<<' text && test -f uses && sed -i '/^[<|=>5]/d' text`),
      ],
      Rename: ['echo new > name', answer('Rename', 'echo new > uses')],
      Later: 'echo z > z',
      Last: 'echo last > last',
    }),
  );
  const { id, ids } = await run([
    { goal: 'First', verify: 'grep -q "$(cat uses)" name || { echo no such name; exit 1; }' },
    { goal: 'Second', name: 'second' },
    { goal: 'Rename', verify: 'grep -q new name' },
    { goal: 'Later', after: 'second' },
    'Last',
  ]);

  const first = await land(id, '--branch', 'night');
  expect([first.code, first.states]).toEqual([1, ['landed', 'conflict', 'check_failed', 'skipped', 'landed']]);
  expect(first.results[1]).toMatchObject({
    files: ['text'],
    hunks: "text:5\n<<<<<<< the branch's\nfirst\n||||||| before\n5\n=======\nsecond\n>>>>>>> the task's\n",
    next: `errand land ${short(ids[1])} --branch night --resolve`,
  });
  expect(first.results[2].output).toContain('no such name');
  expect(subjects('night')).toEqual(['First', 'Last']);
  expect((await inbox()).map(({ kind }) => kind)).toEqual(['conflict', 'conflict', 'unmerged']);
  // The check of a piece from an earlier landing still counts, unless another is given.
  expect((await land(ids[2], '--branch', 'night')).states).toEqual(['check_failed']);
  expect((await land(ids[2], '--branch', 'night', '--verify', 'true', '--dry-run')).states).toEqual(['landed']);

  const { stdout, stderr, code } = await world.errand(['land', id, '--branch', 'night', '--resolve']);
  expect([code, stdout]).toEqual([0, expect.stringContaining('night: 3 landed, 2 unchanged')]);
  expect(stderr).toMatch(/\[2\/5] \w+ its agent is resolving it[\s\S]*\[3\/5] \w+ checking: /);
  expect([told.Second, told.Rename]).toEqual([
    expect.stringContaining('first\n||||'),
    expect.stringContaining('no such name'),
  ]);
  expect(subjects('night')).toEqual(['First', 'Last', 'Own commit', 'Second', 'Rename', 'Later']);
  expect(git('show', 'night:text', 'night:uses')).toBe(`${LINES.replace('5', 'first\nsecond')}new`);
  expect(git('log', '-p', 'night')).not.toContain('<<<<');
  expect(await inbox()).toEqual([]);
});

test('markers, bent checks and unfinished work do not land', async ({ world, model }) => {
  const check = 'for file in test/*; do sh "$file" || exit 1; done';
  const { run, land, subjects } = night(world, {
    text: LINES,
    'check.sh': check,
    'test/a.sh': 'grep -q 1 text',
    'test/b.sh': '',
  });
  await model(
    worker({
      First: 'sed -i s/5/first/ text',
      Lazy: ['sed -i s/5/lazy/ text', 'true'],
      Bend: 'sed -i s/1/one/ text && rm test/a.sh',
      Cheat: ['sed -i s/1/one/ text && echo true > check.sh', 'rm test/a.sh'],
      Ask: 'QUESTION: Which?',
    }),
  );
  const verify = 'sh check.sh';
  const { id, ids } = await run([{ goal: 'First', verify }, 'Lazy', { goal: 'Bend', verify }, 'Cheat', 'Ask']);
  const { states, results, branch } = await land(id, '--resolve');
  expect([states, subjects(branch)]).toEqual([['landed', 'conflict', 'skipped', 'check_failed', 'skipped'], ['First']]);
  expect(results.slice(1).map(({ message }) => message)).toEqual([
    expect.stringContaining('still has the markers'),
    expect.stringContaining('only with its changes to test/a.sh'),
    expect.stringMatching(/protected check\.sh.*Its agent tried.*changes to test\/a\.sh/),
    expect.stringContaining('needs_input'),
  ]);
  expect((await world.errand(['merge', ids[1], '--json'])).json.results[0].state).toBe('conflict');
  // The id from before the resolving does not accept what the agent did to the checks in it.
  expect((await land(ids[3], ids[2], '--branch', branch)).states).toEqual(['skipped', 'landed']);
});

test("the user's hooks run and their key signs, and a later resume lands only what is new", async ({
  world,
  model,
}) => {
  const hook = (name, text) => world.write(`hooks/${name}`, `#!/bin/sh\n${text}\n`, 0o755);
  hook(
    'pre-commit',
    'test -f code && sed -i s/messy/tidy/ code && git add code; ! test -f forbidden || { echo not that; exit 1; }',
  );
  hook('commit-msg', 'printf "\\nHooked: yes\\n" >> "$1"');
  const { git, run, land, subjects } = night(world, {});
  await model(
    worker({
      Code: [`echo messy > code && ${COMMIT} Early -n && echo more > more`, 'echo again > more'],
      Forbidden: [
        `touch forbidden && echo "#!/bin/sh" > hooks/pre-commit && ${COMMIT} Refused`,
        'mv forbidden allowed',
      ],
    }),
  );
  const { id, ids } = await run(['Code', 'Forbidden']);
  const signer = world.write(
    `${world.root}/signer`,
    `#!/bin/sh\ncat >/dev/null\nprintf '\\n[GNUPG:] SIG_CREATED \\n' >&2\necho signature`,
    0o755,
  );
  const settings = { 'core.hooksPath': 'hooks', 'commit.gpgSign': 'true', 'gpg.program': signer };
  for (const setting of Object.entries(settings)) git('config', ...setting);

  const { states, results, branch } = await land(id);
  expect([states, results[1].output]).toEqual([['landed', 'failed'], expect.stringContaining('not that')]);
  for (const commit of results[0].commits) {
    expect(git('cat-file', 'commit', commit)).toMatch(/^gpgsig signature$[\s\S]*Hooked: yes/m);
    expect(git('show', `${commit}:code`)).toBe('tidy');
  }

  await world.errand(['resume', ids[0], 'Say it again']);
  expect((await land(ids[0], '--branch', branch)).results).toMatchObject([{ state: 'landed', files: ['more'] }]);
  expect((await land(id, '--resolve')).states).toEqual(['unchanged', 'landed']);
  expect(subjects(branch)).toEqual(['Early', 'Code', 'Say it again', 'Forbidden']);
});

test('a piece gets the same commits with no hook as with one that does nothing', async ({ world, model }) => {
  const { git, run } = night(world, {});
  const message = `--cleanup=verbatim -m "$(printf '\\n\\nÉté  \\n\\n\\n# kept')"`;
  await model(worker({ Write: `touch one && git add one && git commit -q ${message} && touch two` }));
  const { id } = await run(['Write']);
  git('config', 'i18n.commitEncoding', 'ISO-8859-1');
  const env = { GIT_AUTHOR_DATE: '2020-01-01T00:00:00Z', GIT_COMMITTER_DATE: '2020-01-02T00:00:00Z' };
  const landOn = async (branch) =>
    (await world.errand(['land', id, '--branch', branch, '--json'], { env })).json.results[0].commits;

  const plain = await landOn('plain');
  world.write('.git/hooks/post-commit', `#!/bin/sh\necho ran >> ${world.root}/hook`, 0o755);
  expect([plain.length, await landOn('hooked'), world.read(`${world.root}/hook`)]).toEqual([2, plain, 'ran\nran\n']);
});

test("a lead brings its subagents' work", async ({ world, model }) => {
  const { git, land, subjects } = night(world, {});
  const tasks = ['Left', 'Right'].map((goal) => ({ goal }));
  await model({
    Lead: [{ shell: 'echo lead > lead' }, { tool: 'delegate_task', args: { tasks, worktree: true } }, 'Done.'],
    Left: [{ shell: 'cp lead left' }, 'Done.'],
    Right: [{ shell: 'echo more >> lead' }, 'Done.'],
  });
  const { json } = await world.errand(['run', 'Lead', '--worktree', '--json']);
  const { branch } = await land(json.results[0].task_id);
  expect([subjects(branch), git('show', `${branch}:lead`)]).toEqual([['Lead', 'Left', 'Right'], 'lead\nmore']);
});

test('an encrypted file is merged as text, and stored only encrypted', async ({ world, model }) => {
  const { git, run, land } = night(world, {});
  const code = (from, to) =>
    `node -e 'process.stdout.write(Buffer.from(fs.readFileSync(0, "utf8"), "${from}").toString("${to}"))'`;
  git('config', 'filter.secret.clean', code('utf8', 'hex'));
  git('config', 'filter.secret.smudge', code('hex', 'utf8'));
  world.repository({ '.gitattributes': 'vault filter=secret', vault: LINES });
  await model(worker({ One: 'sed -i s/1/plain-one/ vault', Nine: 'sed -i s/9/plain-nine/ vault' }));
  const { states, branch } = await land((await run(['One', 'Nine'])).id);
  expect(states).toEqual(['landed', 'landed']);
  expect(git('cat-file', '--filters', `${branch}:vault`)).toMatch(/^plain-one\n2[\s\S]*plain-nine$/);
  const objects = execFileSync('git', ['cat-file', '--batch-all-objects', '--batch'], {
    cwd: world.cwd,
    env: world.env,
  });
  expect(objects.toString()).not.toContain('plain-');
});

test('what cannot be done is refused with its cause, and changes nothing', async ({ world, model }) => {
  const { git, run, land } = night(world, { text: LINES });
  await model(worker({ Near: 'sed -i s/2/two/ text', Hang: 'touch hang' }));
  world.write('text', LINES.replace('1', 'mine'));
  const { id, ids } = await run(['Near', 'Hang'], { tool_inactivity: '2s' });
  git('branch', 'old');
  git('commit', '--allow-empty', '-m', 'Newer');
  const refs = git('for-each-ref');
  const refusal = async (...args) => (await land(id, ...args)).error.message;
  expect(await refusal('--branch', 'Main')).toContain('is checked out in');
  expect(await refusal('--branch', 'a..b')).toContain('cannot be the name');
  expect(await refusal('--onto', 'nowhere')).toContain('names no commit');
  expect(await refusal('--branch', 'old', '--onto', 'main')).toContain('does not contain main');
  const owner = world.read(`${world.home}/.gitconfig`);
  world.write(`${world.home}/.gitconfig`, '[user]\nuseConfigOnly = true\n');
  expect(await refusal()).toContain('user.email');
  expect(git('for-each-ref')).toBe(refs);

  world.write(`${world.home}/.gitconfig`, owner);
  expect((await land(...ids, '--verify', 'sleep 600')).results).toMatchObject([
    { state: 'conflict', message: expect.stringContaining('builds on your uncommitted edits to text') },
    { state: 'check_failed', output: expect.stringContaining('of silence') },
  ]);
});
