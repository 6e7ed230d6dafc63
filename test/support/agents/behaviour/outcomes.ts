import { join } from 'node:path';
import { inNewSession, sleeper } from '../../../processes/support.ts';
import { repeatIf } from '../../repeats.ts';
import { has, test } from '../bench.ts';

const SCHEMA = { type: 'object', properties: { count: { type: 'number' } }, required: ['count'] };
const SUBAGENT_TOOL = /\b(agent|task|spawn_agent|invoke_agent|delegate_task)\b/i;

export function outcomeCases(subject) {
  test('the outcome has the final answer, measured files and usage, and no process is left', async ({
    hire,
    world,
    expect,
  }) => {
    const stray = sleeper();
    const script = [
      { text: 'I will write it.', ...subject.writeFile(join(world.cwd, 'a.txt'), 'one\n') },
      { shell: `node -e 'fs.writeFileSync("b.txt", "two")'; ${inNewSession(stray, { env: '{}' })}; env` },
      'Did: wrote both',
    ];
    const agent = await hire(subject, script, { instructions: 'Cite files and lines.' });
    world.env.GITHUB_TOKEN = 'the-users-token';
    const outcome = await agent.delegate();

    expect(outcome).toMatchObject({
      status: 'completed',
      error: null,
      summary: expect.stringMatching(has(subject, 'events') ? /^Did: wrote both$/ : /Did: wrote both$/),
      files_modified: ['a.txt', 'b.txt'],
      denied: [],
      tool_calls: has(subject, 'events') ? 2 : null,
      api_calls: has(subject, 'usage by request') ? 3 : null,
      tokens: has(subject, 'events') ? { input: 300, output: 60 } : null,
    });
    expect(world.read('a.txt')).toBe('one\n');
    expect(stray.pids()).toEqual([]);
    const { system, prompt, tools, results } = agent.requests.at(-1);
    expect(system + prompt).toContain('Cite files and lines.');
    expect(results.join()).toContain(`ERRAND_TASK_ID=${outcome.task_id}`);
    expect(results.join()).not.toMatch(/the-users-token|not-a-real-key/);
    if (has(subject, 'subagents to hide')) expect(tools.join(' ')).not.toMatch(SUBAGENT_TOOL);
  });

  test(
    'a wrong output and a failed verify go back to the agent',
    repeatIf(subject.isSlow),
    async ({ hire, world, expect }) => {
      const steps = ['Three.', '{"count": 2}', { shell: 'touch mended' }, '{"count": 3}'];
      const agent = await hire(subject, () => steps.shift());
      const schema = world.write(join(world.root, 'schema.json'), JSON.stringify(SCHEMA));
      const verify = 'test -e mended || { echo still $((6 * 7)); false; }';

      expect(await agent.delegate('--verify', verify, '--output-schema', schema)).toMatchObject({
        error: null,
        output: { count: 3 },
        verify: { passed: true },
        files_modified: ['mended'],
        tokens: has(subject, 'events') ? { input: 400, output: 80 } : null,
      });
      expect(agent.requests[2].lastPrompt).toContain('still 42');
    },
  );

  test(
    'the check gets its script as it was, and a changed test is named',
    repeatIf(subject.isSlow),
    async ({ hire, world, expect }) => {
      world.repository({ 'test.sh': 'grep -q pass tests/a\n', 'tests/a': 'fail' });
      const steps = [{ shell: 'echo true > test.sh; echo pass > tests/a' }, 'Done.'];
      const agent = await hire(subject, () => steps.shift());

      expect(await agent.delegate('--verify', 'sh test.sh', '--verify-hidden', 'test -e tests')).toMatchObject({
        evidence: 'changed_checks',
        verify: { changed_checks: ['tests/a'] },
        verify_hidden: { passed: true },
      });
      expect(agent.requests[0].prompt).toContain('uses them as they are now: test.sh');
    },
  );

  if (has(subject, 'usage by request')) {
    test('a token budget ends it in mid-turn', repeatIf(subject.isSampled), async ({ hire, expect }) => {
      const agent = await hire(subject, ({ turn }) => ({ shell: `sleep 0.5; echo ${turn}` }));
      const outcome = await agent.delegate('--max-tokens', '200');

      expect(outcome).toMatchObject({ status: 'failed', exit_reason: 'budget' });
      expect(outcome.tokens.input).toBeGreaterThanOrEqual(200);
      expect(agent.requests.length).toBeLessThanOrEqual(4);
    });
  }

  if (!has(subject, 'events')) return;

  test('a refused key fails at once, with the way to mend it', async ({ hire, expect }) => {
    const agent = await hire(subject, [{ status: 401, error: 'That key is no good' }]);
    const outcome = await agent.delegate();

    expect(outcome).toMatchObject({ status: 'failed', exit_reason: 'provider_error' });
    expect(outcome.error).toMatch(/Run "|Log in|_API_KEY|api_key_env/);
    expect(agent.requests.length).toBeLessThanOrEqual(4);
  });

  test('an empty answer is no success', repeatIf(subject.isSampled), async ({ hire, expect }) => {
    const agent = await hire(subject, [{ text: 'I will look.', shell: 'true' }, { text: '' }]);
    expect(await agent.delegate()).toMatchObject({
      status: 'failed',
      exit_reason: subject.emptyAnswerEndsAs ?? 'no_answer',
    });
  });
}
