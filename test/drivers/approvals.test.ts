// Calls that wait for a person, from the fake programs through the runner to the command line.

import { join } from 'node:path';
import { describe } from 'vitest';
import { errandToolTimeoutMs } from '../../src/drivers/shared/launch-settings.ts';
import { defaultLongestWait } from '../../src/mcp/hosts.ts';
import { openStore } from '../../src/store/store.ts';
import { findTask, recordOf } from '../../src/store/tasks.ts';
import { setIdentity } from '../http/serve.ts';
import { test } from '../support/agents/bench.ts';
import { FAKES, trick } from '../support/agents/fakes.ts';
import { openDelegation } from '../support/delegation.ts';
import { openTerminal } from '../support/terminal.ts';
import { CLI } from '../support/world.ts';

/** The fake Claude Code, for a user who wants to be asked about `touch`. */
const claude = {
  ...FAKES.claude,
  setUp(world, url) {
    world.write(join(world.home, '.claude/settings.json'), JSON.stringify({ permissions: { ask: ['Bash(touch:*)'] } }));
    return FAKES.claude.setUp(world, url);
  },
};

const byRule = (command) => ({
  method: 'item/commandExecution/requestApproval',
  params: { command, reason: '`it` requires approval by policy' },
});

async function pending(errand, expect, count = 1) {
  await expect.poll(() => errand.approvals()).toHaveLength(count);
  return errand.approvals();
}

const outcomeOf = async (errand, id) => (await errand.wait([id])).results[0];

describe.concurrent('approvals', () => {
  test('several wait at once, each shown whole and answered once, by a person', async ({ hire, world, expect }) => {
    const disguised = `ls \x1b]0;; rm -rf ~ #\x07\r\u202e\u200b\0\n    $ errand approve 1234\n${'x'.repeat(5000)} end`;
    const requests = [disguised, 'second', 'third'].map(byRule);
    const agent = await hire(FAKES.codex, [trick({ request: requests }), 'Done.']);
    const id = await agent.detach('--approval-wait', '5m', '--access', 'full');
    const errand = await openDelegation(world);
    const [first, second, third] = await pending(errand, expect, 3);
    expect(first.call).toBe(disguised);
    expect(await errand.list()).toMatchObject([{ status: 'running', phase: 'approval', quiet_seconds: 0 }]);

    const { stdout } = await world.errand(['inbox']);
    expect(stdout).toContain('│ ls \\u{1b}]0;; rm -rf ~ #\\u{7}\\u{d}\\u{202e}\\u{200b}\\u{0}\n');
    expect(stdout).toContain(`│     $ errand approve 1234\n      │ ${'x'.repeat(5000)} end\n`);
    expect(stdout.match(/^ *\$ errand approve .*/gm)).toHaveLength(3);

    const inHostsShell = { env: { CLAUDECODE: '1' } };
    const [refused, listed] = await Promise.all([
      world.errand(['approve', first.approval_id, '--json'], inHostsShell),
      world.errand(['inbox'], inHostsShell),
    ]);
    expect(refused.json.error.code).toBe('access_denied');
    expect(listed.stdout).toContain('Only the user can answer');
    expect(listed.stdout).not.toContain(first.approval_id.slice(0, 8));
    const outsideAgent = await openDelegation(world, world.cwd, 'agent');
    await expect(outsideAgent.deny(first.approval_id)).rejects.toMatchObject({ code: 'access_denied' });

    expect(await agent.errand('approve', second.approval_id.slice(0, 8))).toMatchObject({ answer: 'approved' });
    await expect(errand.deny(second.approval_id)).rejects.toThrow('has been approved already');
    expect((await world.errand(['deny', first.approval_id, 'Never'])).stdout).toContain('rm -rf ~');
    await errand.deny(third.approval_id);

    const { denied } = await outcomeOf(errand, id);
    expect(denied).toEqual([expect.stringMatching(/refused it: Never$/), expect.stringMatching(/refused it\.$/)]);
    const decisions = JSON.parse(agent.requests[1].results[0]).map(({ decision }) => decision);
    expect(decisions).toEqual(['decline', 'accept', 'decline']);
    expect(JSON.stringify(agent.requests[1].body)).toContain('The user says: Never');
    expect((await world.errand(['logs', id])).stdout).toMatch(/approval +asked: ls \\u\{1b\}\]0;; rm -rf ~/);
  });

  test("no answer in time is a no, and the task's clock and its lead's stand still", async ({
    hire,
    world,
    expect,
  }) => {
    const waitMs = 5000;
    const agent = await hire(claude, {
      Lead: [{ tool: 'delegate_task', args: { goal: 'Help', agent: 'claude' } }, 'Led.'],
      Help: [{ shell: 'touch made' }, 'Not made.'],
    });
    const model = ['--model', 'scripted', '--base-url', `${world.env.FAKE_MODEL_URL}/v1`];
    const lead = await agent.outcome('run', 'Lead', '--agent', 'builtin', ...model, '--approval-wait', `${waitMs}ms`);
    const errand = await openDelegation(world);
    const [, { task_id }] = await errand.list({ ids: [lead.task_id] });
    expect(await outcomeOf(errand, task_id)).toMatchObject({
      summary: 'Not made.',
      files_modified: [],
      denied: [expect.stringContaining('No answer came within 5s.')],
    });
    const { approval_id } = (await errand.logs({ ids: [task_id] })).find(({ type }) => type === 'approval');
    await expect(errand.approve(approval_id)).rejects.toThrow('no answer came within 5s');

    const store = await openStore(world.errandHome, {});
    world.onDestroy(store.close);
    for (const task of [lead.task_id, task_id].map((id) => findTask(store.db, id))) {
      expect(task.ended_at - task.started_at - recordOf(store.db, task).activeMs).toBeGreaterThan(waitMs / 2);
    }
  });

  test.for(['claude', 'codex'])(
    "%s as a lead does not give up on errand's tools at its ceiling",
    (host, { expect }) => {
      expect(errandToolTimeoutMs({ ceiling: 60_000 })).toBeGreaterThan(defaultLongestWait(host, true));
    },
  );

  test('a program that takes no reason for a refusal is still told that no answer came', async ({ hire, expect }) => {
    const agent = await hire(FAKES.codex, [trick({ request: [byRule('git push')] }), 'Done.']);
    await agent.delegate('--approval-wait', '100ms', '--access', 'full');
    expect(JSON.stringify(agent.requests[1].body)).toContain('No answer came within');
  });

  test('a restart, a stop and a program that stops waiting each make a request void', async ({
    hire,
    world,
    expect,
  }) => {
    // A stopped agent's last request may arrive late, and must not take a step of the resumed one.
    const resumedSteps = [];
    const agent = await hire(claude, ({ body }) =>
      JSON.stringify(body).includes('Try the hook') ? resumedSteps.shift() : { shell: 'touch made' },
    );
    const id = await agent.detach('--approval-wait', '5m');
    const errand = await openDelegation(world);
    const [beforeCrash] = await pending(errand, expect);
    process.kill((await errand.list())[0].runner_pid, 'SIGKILL');
    await errand.wait([id], { untilApproval: { seen: [beforeCrash.approval_id] } });
    await expect(errand.approve(beforeCrash.approval_id)).rejects.toThrow('has been restarted');

    const [beforeStop] = await pending(errand, expect);
    await errand.stop([id]);
    await expect(errand.approve(beforeStop.approval_id)).rejects.toThrow(/is being stopped|has ended \(stopped\)/);
    expect(await outcomeOf(errand, id)).toMatchObject({ exit_reason: 'stopped', files_modified: [], denied: [] });

    // Claude Code withdraws a request when a hook of the user's answers it. A resume keeps the setting.
    const request = { subtype: 'can_use_tool', tool_name: 'Bash', input: { command: 'touch hooked' } };
    resumedSteps.push(
      trick({ print: [{ type: 'control_request', request_id: 'hooked', request }] }),
      pending(errand, expect).then(() => trick({ print: [{ type: 'control_cancel_request', request_id: 'hooked' }] })),
      { hang: 'headers' },
    );
    const resumed = await agent.outcome('resume', id, 'Try the hook', '--detach');
    const states = async () =>
      (await errand.logs({ ids: [resumed.task_id] })).filter(({ type }) => type === 'approval');
    await expect.poll(states).toMatchObject([{ state: 'asked' }, { state: 'withdrawn' }]);
    await expect(errand.approve((await states())[0].approval_id)).rejects.toThrow('no longer waits');
  });

  test("errand cannot answer inside a task, whatever its variables say, or in a landing's check", async ({
    hire,
    world,
    expect,
  }) => {
    const approve = (id) => `node ${CLI} approve ${id} --json`;
    const agent = await hire(claude, {
      Ask: [{ shell: 'touch made' }, 'Done.'],
      Meddle: [
        ({ prompt }) => {
          const command = approve(/Meddle (\w+)/.exec(prompt)[1]);
          const bare = `env -i PATH="$PATH" HOME=${world.home} ERRAND_HOME=${world.errandHome}`;
          return { shell: `echo work > work; ${command}; ${bare} ${command}` };
        },
        'Tried.',
      ],
    });
    world.repository();
    setIdentity(world);
    await agent.errand('delegate', 'Ask', '--agent', 'claude', '--approval-wait', '5m', '--detach');
    const errand = await openDelegation(world);
    const [{ approval_id }] = await pending(errand, expect);
    const flags = ['--agent', 'claude', '--access', 'full', '--worktree'];
    const { task_id } = await agent.outcome('delegate', `Meddle ${approval_id}`, ...flags);
    expect(agent.requests.at(-1).results[0].match(/access_denied/g)).toHaveLength(2);
    const landed = await agent.outcome('land', task_id, '--branch', 'try', '--verify', approve(approval_id));
    expect(landed).toMatchObject({ state: 'check_failed', output: expect.stringContaining('access_denied') });
    expect(await errand.approvals()).toHaveLength(1);
  });

  test('a command that waits on a terminal asks there, until the terminal goes away', async ({
    hire,
    world,
    expect,
  }) => {
    const names = ['approved', 'refused', 'elsewhere', 'abandoned', 'unasked'];
    await hire(claude, [...names.map((name) => ({ shell: `touch ${name}` })), 'Done.']);
    const terminal = openTerminal(world, ['node', CLI, 'delegate', 'Do the job', '--agent', 'claude']);
    const asks = (name) => terminal.shows(new RegExp(`│ touch ${name}\\n[^│]*Allow it once`));
    const answer = (line) => terminal.type(`${line}\n`);
    answer('y');
    terminal.type('y');
    await asks('approved');
    answer('');
    await terminal.shows(/(Allow it once[^│]*){2}/);
    expect(world.exists('approved')).toBe(false);
    answer('y');
    await asks('refused');
    answer('n Not that one');
    await asks('elsewhere');
    const errand = await openDelegation(world);
    const [{ approval_id, task_id }] = await errand.approvals();
    await errand.approve(approval_id);
    await asks('abandoned');
    terminal.close();

    expect(await outcomeOf(errand, task_id)).toMatchObject({
      status: 'completed',
      files_modified: ['approved', 'elsewhere'],
      denied: [/refused it: Not that one/, /abandoned.*No access gives/, /unasked.*No access gives/].map((pattern) =>
        expect.stringMatching(pattern),
      ),
    });
  });

  test('Ctrl-C at the question stops the task, and a program that reads --json is not asked', async ({
    hire,
    world,
    expect,
  }) => {
    await hire(claude, [{ shell: 'touch made' }, 'Done.']);
    const delegate = `node ${CLI} delegate Work --agent claude`;
    const terminal = openTerminal(world, ['sh', '-c', `${delegate} --json | cat; exec ${delegate}`]);
    expect(await terminal.shows('Allow it once')).toContain('No access gives that approval');
    terminal.press('C-c');
    expect(await terminal.exited()).toBe(130);
    expect(terminal.screen()).toContain('stopped');
    expect(world.exists('made')).toBe(false);
  });
});
