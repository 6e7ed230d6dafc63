import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, vi } from 'vitest';
import { inNewSession, sleeper } from '../processes/support.ts';
import { slowly, test } from '../support/agents/bench.ts';
import { FAKES, trick } from '../support/agents/fakes.ts';

vi.setConfig({ maxConcurrency: 10 });

const { builtin, claude, codex, acp, command } = FAKES;
const SPEAKERS = { claude, codex, acp };

/** The pid of the program that runs the tool. */
const NOTE_PID = { shell: 'echo $PPID > pid' };
const probe = (world) => () => process.kill(Number(world.read('pid')), 0);

describe.concurrent.each(Object.entries({ ...SPEAKERS, command }))('%s', (_, subject) => {
  test('gone silent and deaf to SIGTERM, it is killed and its slot is free', async ({ hire, world, expect }) => {
    const script = { Stall: [trick({ ignoreSigterm: true }), NOTE_PID, { hang: 'body' }], Follow: 'Followed.' };
    const agent = await hire(subject, script);
    const tasks = [{ goal: 'Stall', inactivity: `${agent.windowMs}ms` }, { goal: 'Follow' }];
    const file = world.write(join(world.root, 'tasks.json'), JSON.stringify({ tasks, concurrency: 1 }));
    const { results } = await agent.errand('delegate', '--tasks', file, '--agent', subject.name);

    expect(results.map(({ exit_reason }) => exit_reason)).toEqual(['inactivity', 'completed']);
    expect(probe(world)).toThrow('ESRCH');
  });

  test('a death in mid-turn is told with the signal and the end of stderr', async ({ hire, expect }) => {
    const agent = await hire(subject, [trick({ stderr: 'out of memory\n', pause: 50, die: 'SIGKILL' })]);
    expect(await agent.delegate()).toMatchObject({
      exit_reason: 'agent_died',
      error: expect.stringMatching(/SIGKILL.*out of memory$/s),
    });
  });

  test('a version that prints its usage and exits is a launch error, once', async ({ hire, world, expect }) => {
    const script = `#!/bin/sh
      test "$1" = --version && echo 9.8.7 && exit
      echo started >> ${world.root}/starts; echo 'error: unknown option' >&2; exit 2`;
    const agent = await hire(subject, 'Unheard.', { command: [world.write(join(world.root, 'new'), script, 0o755)] });
    const { exit_reason, error } = await agent.delegate();

    expect({ exit_reason, error }).toEqual({ exit_reason: 'launch_error', error: expect.stringContaining('unknown') });
    // A command agent might take `--version` for a task.
    expect(error.includes('9.8.7')).toBe(subject !== command);
    expect(world.read(join(world.root, 'starts'))).toBe('started\n');
  });
});

test.concurrent.for(Object.keys(SPEAKERS))('%s answers and never exits', async (name, { hire, world, expect }) => {
  const agent = await hire(SPEAKERS[name], [trick({ ignoreSigterm: true }), NOTE_PID, 'Done.']);
  expect(await agent.delegate()).toMatchObject({ status: 'completed', summary: 'Done.' });
  expect(probe(world)).toThrow('ESRCH');
});

describe.concurrent('answers', () => {
  const background = (...tasks) => ({ type: 'system', subtype: 'background_tasks_changed', tasks });
  const interim = [
    background({ task_id: 'build' }),
    { type: 'result', is_error: false, terminal_reason: 'completed', result: 'Started it.' },
    { type: 'system', subtype: 'session_state_changed', state: 'idle' },
  ];

  test('an interim result is passed over for the real one', async ({ hire, expect }) => {
    const agent = await hire(claude, [
      trick({ print: interim, pause: 500 }),
      trick({ print: [background()] }),
      'Built.',
    ]);
    expect(await agent.delegate()).toMatchObject({ status: 'completed', summary: 'Built.' });
  });

  test('an exit after an interim result is no success', async ({ hire, expect }) => {
    const agent = await hire(claude, [trick({ print: interim, pause: 100, exit: 0 })]);
    expect(await agent.delegate()).toMatchObject({ status: 'failed', exit_reason: 'agent_died' });
  });

  test.for(['claude', 'codex'])('the sign-offs of %s do not replace its report', async (name, { hire, expect }) => {
    const report = 'Found:\n- the lock is taken twice\n- the test hides it';
    const steps = [report, 'Done.', 'Anything else?'].map((text) => ({ text, ...trick({}) }));
    const agent = await hire(FAKES[name], [...steps, 'Bye.']);
    expect((await agent.delegate()).summary).toBe(`${report}\n\nDone.\n\nAnything else?\n\nBye.`);
  });
});

describe.concurrent('notices', () => {
  const NOTICES = {
    claude: { type: 'system', subtype: 'api_retry', error: 'Reconnecting' },
    codex: { method: 'error', params: { willRetry: true, error: { message: 'Reconnecting' } } },
  };
  const COMPACTIONS = {
    claude: { type: 'system', subtype: 'status', status: 'compacting' },
    codex: { method: 'item/started', params: { item: { type: 'contextCompaction' } } },
  };

  describe.each(Object.keys(NOTICES))('of %s', (name) => {
    test('four retries and then an answer complete, with a warning', async ({ hire, expect }) => {
      const agent = await hire(FAKES[name], [trick({ print: Array(4).fill(NOTICES[name]) }), 'Done.']);
      const { status, warnings } = await agent.delegate();
      expect(status).toBe('completed');
      expect(warnings).toContain(`${name} had to retry 4 requests: Reconnecting`);
    });

    test('retries for ever keep nothing alive', async ({ hire, expect }) => {
      const agent = await hire(FAKES[name], [trick({ printForever: NOTICES[name] })]);
      expect(await agent.delegate('--inactivity', `${agent.windowMs}ms`)).toMatchObject({
        exit_reason: 'inactivity',
        error: expect.stringContaining('only retry notices (Reconnecting)'),
      });
    });

    test('a compaction may outlast the window in silence', async ({ hire, expect }) => {
      const compact = () => trick({ print: [COMPACTIONS[name]], pause: 2 * agent.windowMs });
      const agent = await hire(FAKES[name], [compact, 'Done.']);
      expect(await agent.delegate('--inactivity', `${agent.windowMs}ms`)).toMatchObject({ status: 'completed' });
      expect(agent.requests.map(({ turn }) => turn)).toEqual([0, 1]);
    });
  });

  test('a compaction that never ends has its own bound', async ({ hire, expect }) => {
    const agent = await hire(claude, [trick({ print: [COMPACTIONS.claude] }), { hang: 'headers' }]);
    const bound = `${agent.startMs}ms`;
    expect(await agent.delegate('--tool-inactivity', bound, '--startup', bound)).toMatchObject({
      exit_reason: 'inactivity',
      error: expect.stringContaining('the start of a compaction'),
    });
  });
});

describe.concurrent('surroundings', () => {
  test('two approvals at once are both answered, one under an unknown session', async ({ hire, world, expect }) => {
    const options = ['allow_once', 'reject_once'].map((kind) => ({ kind, optionId: kind }));
    const ask = (sessionId, path) => ({
      method: 'session/request_permission',
      params: { sessionId, options, toolCall: { toolCallId: path, kind: 'edit', locations: [{ path }] } },
    });
    const request = [ask(undefined, join(world.cwd, 'in')), ask('unknown', join(world.home, 'out')), { method: 'new' }];
    const agent = await hire(acp, [trick({ request }), 'Done.']);

    expect((await agent.delegate()).denied).toEqual([expect.stringMatching(/home\/out.*access: full/)]);
    expect(JSON.parse(agent.requests[1].results[0])).toMatchObject([
      { outcome: { optionId: 'allow_once' } },
      { outcome: { optionId: 'reject_once' } },
      { error: { code: -32601 } },
    ]);
  });

  test("an unrelated process is untouched, though it is just like the task's", async ({
    hire,
    world,
    expect,
    onTestFinished,
  }) => {
    const stray = sleeper();
    const [program, ...args] = stray.command.split(' ');
    const unrelated = spawn(program, args, { cwd: world.cwd, env: world.env, detached: true });
    onTestFinished(() => void unrelated.kill());
    const agent = await hire(claude, [{ shell: inNewSession(stray) }, 'Done.']);

    expect(await agent.delegate()).toMatchObject({ status: 'completed' });
    expect(stray.pids()).toEqual([unrelated.pid]);
  });

  test('after a sleep of ten windows that drops the connection, the request is made again', async ({
    hire,
    expect,
  }) => {
    const steps = [() => ({ ...slowly('Void.', 3000), cut: true }), () => 'Done.'];
    const agent = await hire(builtin, () => steps.shift()());
    const id = await agent.detach('--inactivity', '1s');
    await expect.poll(() => agent.requests.length).toBe(1);
    const { runner_pid } = await agent.ps();
    process.kill(runner_pid, 'SIGSTOP');
    await sleep(10_000);
    process.kill(runner_pid, 'SIGCONT');

    expect(await agent.outcome('wait', id)).toMatchObject({ error: null, summary: 'Done.' });
  });
});
