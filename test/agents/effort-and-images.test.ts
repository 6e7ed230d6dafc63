import { join } from 'node:path';
import { describe } from 'vitest';
import { test } from '../support/agents/bench.ts';
import { REAL_AGENTS } from '../support/agents/real.ts';
import { copiesIn, png } from '../support/images.ts';
import { startModel } from '../support/model.ts';

const { claude, codex, copilot, gemini, opencode, hermes, qwen } = REAL_AGENTS;

/** Fails the first time, so that the agent gets an objection. */
const FAILS_ONCE = ['--no-verify-baseline', '--verify', 'test -e ~/checked || ! touch ~/checked'];

/** How each program is set up, and what `effort: max` must become in its requests. */
const PROGRAMS = {
  claude: {
    entry: { model: 'claude-sonnet-5-5' },
    before(world) {
      world.env.CLAUDE_CODE_EFFORT_LEVEL = 'low';
      world.write(join(world.home, '.claude/settings.json'), '{"env": {"CLAUDE_CODE_EFFORT_LEVEL": "medium"}}');
    },
    sends: { output_config: { effort: 'max' } },
  },
  codex: { entry: { model: 'gpt-5.5' }, sends: { reasoning: { effort: 'xhigh' } } },
  gemini: { sends: { generationConfig: { thinkingConfig: { thinkingBudget: 24_576 } } } },
  opencode: { entry: { model: 'other' }, sends: { reasoning_effort: 'high' } },
  hermes: { entry: { model: 'other' }, warns: ['hermes ran without effort: max'] },
  copilot: { entry: { model: 'gpt-5-mini' }, sends: { reasoning_effort: 'high' } },
  qwen: { entry: { model: 'other' }, sends: { reasoning: { effort: 'xhigh' } } },
};

const aboutEffort = ({ warnings }) => warnings.flatMap((text) => /^.*without effort: \w+/.exec(text) ?? []);

const refusingImages = (error) => (request) =>
  JSON.stringify(request.body).includes('iVBOR') ? { status: 400, error } : 'Done, without looking.';

describe.concurrent('what reaches the model', () => {
  test.for(Object.keys(PROGRAMS))(
    '%s: the effort, and the pictures only once',
    async (name, { hire, world, expect, onTestFinished }) => {
      const { entry, before, sends = {}, warns = [] } = PROGRAMS[name];
      const model = await startModel('Done.');
      onTestFinished(() => model.close());
      const agent = await hire(REAL_AGENTS[name], 'Done.', entry && { ...entry, base_url: `${model.url}/v1` });
      const { requests } = entry ? model : agent;
      before?.(world);
      const pictures = [png(), png()];
      const flags = ['a.png', 'b.png'].flatMap((file, index) => ['--image', world.write(file, pictures[index])]);

      const outcome = await agent.delegate('--effort', 'max', ...flags, ...FAILS_ONCE);
      expect(outcome).toMatchObject({ status: 'completed', error: null });
      expect(aboutEffort(outcome)).toEqual(warns);
      expect(requests).toHaveLength(2);
      expect(requests[0].prompt).toContain('in order: a.png, b.png');
      for (const request of requests) {
        expect(request.body).toMatchObject(sends);
        expect(pictures.map((picture) => copiesIn(request, picture))).toEqual([1, 1]);
      }
    },
  );

  test("codex: a later ask has neither the earlier one's effort nor a second copy of its picture", async ({
    hire,
    world,
    expect,
  }) => {
    const agent = await hire(codex, 'Done.');
    const picture = png();
    await agent.errand('project', 'add', '--name', 'Shop');
    const ask = (...flags) => agent.outcome('ask', 'Shop', 'Look', '--agent', 'codex', ...flags);
    await ask('--effort', 'low', '--image', world.write('a.png', picture));
    await ask();
    expect(agent.requests.map((request) => [request.body.reasoning.effort, copiesIn(request, picture)])).toEqual([
      ['low', 1],
      ['medium', 1],
    ]);
  });

  test('copilot: a model that has no effort runs without', async ({ hire, expect }) => {
    const outcome = await (await hire(copilot, 'Done.', { model: 'other' })).delegate('--effort', 'low');
    expect(outcome.error).toBeNull();
    expect(aboutEffort(outcome)).toEqual(['copilot ran without effort: low']);
  });

  test("gemini: a trusted project's own settings outrank the effort", async ({ hire, world, expect }) => {
    const agent = await hire(gemini, 'Done.');
    world.write('.gemini/settings.json', '{"model": {"name": "gemini-2.5-pro"}}');
    expect(aboutEffort(await agent.delegate('--trust', '--effort', 'low'))).toEqual(['gemini ran without effort: low']);
    expect(agent.requests[0].model).toBe('gemini-2.5-pro');
  });
});

describe.concurrent('no program works blind', () => {
  test('claude, whose server refuses a picture and whose model has no effort', async ({ hire, world, expect }) => {
    const refusal = 'messages.0.content.0.image.source.base64.data: Could not process image';
    const agent = await hire(claude, refusingImages(refusal), { model: 'claude-haiku-4-5' });
    const outcome = await agent.delegate('--image', world.write('a.png', png()), '--effort', 'low');
    expect(outcome.error).toMatch(/cannot see the task's images.*server refused/);
    expect(aboutEffort(outcome)).toEqual(['claude ran without effort: low']);
  });

  test('claude, which cannot decode a picture', async ({ hire, world, expect }) => {
    const agent = await hire(claude, 'Done, without looking.');
    const damaged = png(3000, 10).fill(0, 100, 50_000);
    const { error } = await agent.delegate('--image', world.write('a.png', damaged));
    expect(error).toMatch(/cannot see the task's images.*could not be processed/);
  });

  test('opencode, whose settings do not say that the model sees', async ({ hire, world, expect }) => {
    const agent = await hire(opencode, 'Done, without looking.');
    const { error } = await agent.delegate('--image', world.write('a.png', png()));
    expect(error).toMatch(/cannot see the task's images.*scripted\/scripted.*modalities\.input/);
    expect(agent.requests).toEqual([]);
  });

  test('qwen, whose settings do not say that the model sees', async ({ hire, world, expect }) => {
    const agent = await hire(qwen, 'Done, without looking.');
    const { error } = await agent.delegate('--image', world.write('a.png', png()));
    expect(error).toMatch(/cannot see the task's images.*modalities\.image/);
    expect(agent.requests).toEqual([]);
  });

  test('hermes, whose server refuses a picture', async ({ hire, world, expect }) => {
    const agent = await hire(hermes, refusingImages('This model does not support image input'));
    const { error } = await agent.delegate('--image', world.write('a.png', png()));
    expect(error).toMatch(/cannot see the task's images.*server refused/);
  });
});
