import { describe } from 'vitest';
import { test } from '../support/agents/bench.ts';
import { REAL_AGENTS } from '../support/agents/real.ts';
import { repeatIf } from '../support/repeats.ts';

const { claude, codex, gemini, opencode, hermes } = REAL_AGENTS;

describe.concurrent('half an answer is no success', () => {
  for (const [name, subject] of Object.entries(REAL_AGENTS)) {
    test(`${name}, at the limit on output`, repeatIf(subject.isSampled), async ({ hire, expect }) => {
      const steps = [{ text: 'First half, ', truncated: true, usage: { output: 65_536 } }, 'second half.'];
      const agent = await hire(subject, () => steps.shift());
      const goesOn = ['claude', 'hermes', 'copilot', 'qwen'].includes(name);
      expect(await agent.delegate()).toMatchObject(
        goesOn ? { error: null, summary: 'First half, second half.' } : { exit_reason: 'provider_error' },
      );
    });
  }

  test.for(['claude', 'codex', 'opencode', 'copilot'])(
    '%s, when the stream is cut once',
    async (name, { hire, expect }) => {
      const steps = [{ text: 'Void. ', cut: true }, 'Whole.'];
      const agent = await hire(REAL_AGENTS[name], () => steps.shift());
      expect(await agent.delegate()).toMatchObject({ error: null, summary: 'Whole.' });
    },
  );

  test('gemini, when every stream ends early', async ({ hire, expect }) => {
    const agent = await hire(gemini, [{ text: 'First half, ', cut: 'clean' }]);
    expect(await agent.delegate()).toMatchObject({ exit_reason: 'provider_error' });
  });
});

describe.concurrent('one program at a time', () => {
  test('claude answers after its background work, and not before', async ({ hire, expect }) => {
    const build = { shell: 'sleep 2; touch built', args: { run_in_background: true } };
    const agent = await hire(claude, [build, 'Started it.', 'It is built.']);
    expect(await agent.delegate()).toMatchObject({ error: null, summary: 'It is built.', files_modified: ['built'] });
  });

  test('claude gives a prompt that looks like one of its commands to the model', async ({ hire, expect }) => {
    const agent = await hire(claude, ['First.', 'Second.']);
    const { task_id } = await agent.delegate();
    expect(await agent.outcome('resume', task_id, '/usage')).toMatchObject({ summary: 'Second.' });
  });

  test('claude keeps to a cost budget with no model named, also on a resume', async ({ hire, expect }) => {
    const costly = ({ turn }) => ({ shell: `sleep 0.5; echo ${turn}`, usage: { output: 10_000 } });
    const agent = await hire(claude, (request) => (agent.requests.length < 12 ? costly(request) : 'Overspent.'));
    const first = await agent.delegate('--max-cost-usd', '0.3');
    const second = await agent.outcome('resume', first.task_id);

    for (const { exit_reason, cost_usd, api_calls } of [first, second]) {
      expect(exit_reason).toBe('budget');
      expect(cost_usd).toBeGreaterThanOrEqual(0.3);
      expect(api_calls).toBeLessThanOrEqual(4);
    }
    expect(second.api_calls).toBe(first.api_calls);
  });

  test('codex reports the commands that its default model runs from JavaScript', async ({ hire, expect }) => {
    const code = 'await tools.exec_command({ cmd: "touch made" });';
    const agent = await hire(codex, [{ tool: 'exec', args: code }, 'Done.'], { model: 'gpt-6.3-astra' });
    expect(await agent.delegate()).toMatchObject({ error: null, files_modified: ['made'], tool_calls: 1 });
    expect(agent.requests[0].tools).not.toContain('spawn_agent');
  });

  test('opencode does not return a steer that it has heard', async ({ hire, world, expect }) => {
    const wait = { shell: 'until test -e go; do sleep 0.2; done' };
    const agent = await hire(opencode, [wait, { shell: 'sleep 600' }]);
    const id = await agent.detach();
    await expect.poll(agent.ps, { interval: 500 }).toMatchObject({ phase: 'tool' });
    await agent.errand('steer', id, 'Use v2');
    await agent.ps();
    world.write('go', '');
    await expect
      .poll(() => agent.log(id), { interval: 500 })
      .toContainEqual(expect.objectContaining({ type: 'steer' }));
    expect(agent.requests.at(-1).lastPrompt).toContain('Use v2');

    await agent.errand('stop', id);
    expect(await agent.outcome('wait', id)).not.toHaveProperty('missed_steer');
  });

  test('hermes starts no subagent of its own where depth forbids it', async ({ hire, expect }) => {
    const script = { 'Do the job': [{ tool: 'delegate_task', args: { goal: 'Go deeper' } }, 'Done.'], '': 'Deeper.' };
    const agent = await hire(hermes, script);
    expect(await agent.delegate()).toMatchObject({ error: null });
    expect(agent.requests).toHaveLength(2);
    expect(agent.requests[1].results.join()).toContain('do the work yourself');
  });
});
