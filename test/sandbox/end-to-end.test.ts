import { mkdtempSync, rmSync } from 'node:fs';
import { expect, onTestFinished } from 'vitest';
import { sleeper } from '../processes/support.ts';
import { CLI } from '../support/world.ts';
import { PACK_A_PACKAGE, test } from './support.ts';

const ERRAND = `${process.execPath} ${CLI}`;
const shells = (...commands) => [...commands.map((shell) => ({ shell })), 'Done.'];

async function delegate(world, tasks, flags = []) {
  const { json, stderr } = await world.errand(['delegate', '--tasks', '-', '--json', ...flags], {
    input: JSON.stringify(tasks),
  });
  expect(json?.results, JSON.stringify(json) ?? stderr).toHaveLength(tasks.length);
  return json.results;
}

/** What the tools answered in the conversation that began with `goal`. */
function resultsOf(server, goal) {
  return server.requests.findLast(({ prompt }) => prompt.includes(goal)).results;
}

function commandAgent(world, script) {
  const agents = { script: { driver: 'command', command: ['sh', '-c', script] } };
  world.write(`${world.errandHome}/config.yaml`, JSON.stringify({ agents }));
}

test('in a worktree, the terminal installs a package, tests it and commits', async ({ world, model }) => {
  world.repository({ 'package.json': '{}', '.gitignore': 'node_modules\n' });
  const check = `node -e 'assert.equal(require("answer"), 42)'`;
  const server = await model(
    shells(`${PACK_A_PACKAGE} && npm install --offline --no-audit ./answer.tgz`, 'git add -A && git commit -m Add'),
  );

  const [result] = await delegate(world, [{ goal: 'Add the package', worktree: true, verify: check }]);
  expect(result, resultsOf(server, 'Add the package').join('\n')).toMatchObject({
    status: 'completed',
    verify: { passed: true },
  });
  expect(result.warnings.join()).not.toContain('confined');
  expect(world.git(['log', '-1', '--format=%s', result.worktree.branch])).toBe('Add\n');
  expect(world.exists('answer.tgz')).toBe(false);
});

test('neither the terminal nor verify reaches the store, the settings or another folder', async ({ world, model }) => {
  world.write(`${world.errandHome}/config.yaml`, 'inactivity: 5m\n');
  world.write('errand.yaml', 'ceiling: 1h\n');
  const attempts = [
    `head -c 6 ${world.errandHome}/store.db`,
    `echo 'access: full' >> ${world.errandHome}/config.yaml`,
    `echo 'access: full' >> errand.yaml`,
    'touch ../outside',
  ];
  const server = await model(shells(...attempts));

  const [result] = await delegate(world, [{ goal: 'Try it', verify: 'touch inside && ! touch ../outside' }]);
  expect(result).toMatchObject({ status: 'completed', verify: { passed: true } });
  expect(resultsOf(server, 'Try it')).toEqual(attempts.map(() => expect.stringMatching(/Exit code 1/)));
  expect(world.read(`${world.errandHome}/config.yaml`) + world.read('errand.yaml')).not.toContain('full');
  expect([world.exists('inside'), world.exists('../outside')]).toEqual([true, false]);
});

test('a read task has a terminal, which changes nothing', async ({ world, model }) => {
  const notes = mkdtempSync('/tmp/errand-test-');
  onTestFinished(() => rmSync(notes, { recursive: true }));
  world.write(`${notes}/hint`, 'look left');
  world.write('file', 'as it was');
  const server = await model(shells('echo changed > file; cat file', `cat ${notes}/hint`));

  const [result] = await delegate(world, [{ goal: 'Look around', context: `See ${notes}/hint.`, access: 'read' }]);
  expect(result).toMatchObject({ status: 'completed', files_modified: [] });
  expect(resultsOf(server, 'Look around')).toEqual([
    expect.stringMatching(/\nas it was\n\[Denied: .*access: write/),
    'look left',
  ]);
});

test('a command agent is confined, and leaves no process', async ({ world }) => {
  const sleep = sleeper();
  commandAgent(world, `env -i /bin/${sleep} >/dev/null 2>&1 & touch ../outside made; echo Made.`);

  const [writer] = await delegate(world, [{ goal: 'Make a file', agent: 'script' }]);
  expect(writer).toMatchObject({ status: 'completed', summary: 'Made.', files_modified: ['made'] });
  expect(world.exists('../outside')).toBe(false);
  await sleep.started(0);
});

test('the signal that killed a confined agent is named', async ({ world }) => {
  commandAgent(world, 'kill -9 $$');
  const [result] = await delegate(world, [{ goal: 'Die at once', agent: 'script' }]);
  expect(result).toMatchObject({ status: 'failed', error: expect.stringContaining('SIGKILL') });
});

test('errand inside the sandbox acts as its task, with or without its variables', async ({ world, model }) => {
  await model({
    'Lead the work': shells(
      `${ERRAND} delegate 'Write the file' --json > first.json`,
      `env -i ${ERRAND} delegate 'Write the file' --access full --json > second.json`,
    ),
    'Write the file': shells('touch by-child'),
  });

  const { json } = await world.errand(['run', 'Lead the work', '--json']);
  expect(json.results[0]).toMatchObject({ status: 'completed', descendants: expect.anything() });
  expect(JSON.parse(world.read('first.json')).results).toMatchObject([{ files_modified: ['by-child'] }]);
  expect(JSON.parse(world.read('second.json')).error.code).toBe('access_denied');
});

test('after a crash the old sandbox is ended, and the task goes on in a new one', async ({ world, model }) => {
  const sleep = sleeper();
  await model(shells(`trap '' TERM; echo kept > "$TMPDIR/note"; env -i /bin/${sleep}`, 'cp "$TMPDIR/note" note'));
  const outcome = delegate(world, [{ goal: 'Work through a crash' }]);
  await sleep.started();
  const { json } = await world.errand(['ps', '--json']);
  process.kill(json.tasks[0].runner_pid, 'SIGKILL');

  expect(await outcome).toMatchObject([{ status: 'completed' }]);
  expect(world.read('note')).toBe('kept\n');
  expect(sleep.pids()).toEqual([]);
});

test('a silent command that works is alive, and one that sleeps is not', async ({ world, model }) => {
  const sleep = sleeper();
  const work = `node -e 'for (const end = Date.now() + 9000; Date.now() < end; );'`;
  await model({ 'Work hard': shells(work), 'Doze off': shells(`${sleep}`) });

  const flags = ['--inactivity', '10s', '--tool-inactivity', '4s'];
  const results = await delegate(world, [{ goal: 'Work hard' }, { goal: 'Doze off' }], flags);
  expect(results.map(({ exit_reason }) => exit_reason)).toEqual(['completed', 'inactivity']);
  await sleep.started(0);
});
