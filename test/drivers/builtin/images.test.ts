import { join } from 'node:path';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { expect } from 'vitest';
import { copiesIn, png } from '../../support/images.ts';
import { test as base } from '../../support/test.ts';
import { inOrder, openAgent, rawServer, serve, WIRES } from './harness.ts';

const PICTURE = png();
const DONE = { type: 'answer', text: 'Done' };
const copies = ({ requests }) => requests.map((request) => copiesIn(request, PICTURE));

/** `withPicture` holds the options of a task that has one picture. */
const test = base.extend({
  withPicture: async ({ world }, use) => {
    world.write(join(world.errandHome, 'images/digest'), PICTURE);
    const images = [{ id: 'first', name: 'shot.png', mediaType: 'image/png', digest: 'digest' }];
    await use({ home: world.errandHome, spec: { images } });
  },
});

test.for([...WIRES.map(({ model }) => model), 'openrouter/anthropic/claude-sonnet-5.5'])(
  '%s gets a picture once, also after an objection and a resume',
  async (model, { withPicture }) => {
    const agent = await openAgent('Done', { model, ...withPicture });
    expect([await agent.turn(), await agent.turn('Mend it')]).toEqual([DONE, DONE]);
    const resumed = await openAgent('Done', { model, ...withPicture, journal: agent.journal, taskId: 'task-2' });
    await resumed.turn('Go on');

    expect([...copies(agent), ...copies(resumed)]).toEqual([1, 1, 1]);
    expect(agent.requests[0].prompt).toContain('Do the job\n\nAttached images, in order: shot.png');
    expect(JSON.stringify(agent.requests[0].body)).toContain('image/png');
    expect(JSON.stringify(agent.journal.entries)).not.toContain(PICTURE.toString('base64'));
  },
);

test('a picture outlasts a summary, and is not itself summarised', async ({ withPicture }) => {
  const script = inOrder({ tool: 'look', text: 'x'.repeat(8000), usage: { input: 9000 } }, 'Notes', 'Done');
  const agent = await openAgent(script, { ...withPicture, entry: { context_window: 10_000 } });
  expect(await agent.turn()).toEqual(DONE);
  expect(copies(agent)).toEqual([1, 0, 1]);
});

test('a picture counts in an estimate of tokens', async ({ withPicture }) => {
  const inputWith = async (options) => {
    const uncounted = { text: 'Done', usage: { input: 0, output: 0 } };
    const agent = await openAgent([uncounted], { settings: { max_tokens: 1e6 }, ...options });
    await agent.turn();
    return agent.eventsOf('usage')[0].input;
  };
  expect((await inputWith(withPicture)) - (await inputWith({}))).toBeCloseTo(2000, -3);
});

test('a refused picture fails its own task, and not the next of the conversation', async ({ withPicture }) => {
  const server = await serve((request) => (copiesIn(request, PICTURE) ? { status: 400, error: 'No images' } : 'Done'));
  const agent = await openAgent(undefined, { server, ...withPicture });
  expect(await agent.turn()).toMatchObject({ reason: 'provider_error', error: expect.stringContaining('No images') });
  const next = await openAgent(undefined, { server, journal: agent.journal, taskId: 'task-2' });
  expect(await next.turn()).toEqual(DONE);
});

test("a library caller's model gets a picture, and fails if it says that it dropped it", async ({ withPicture }) => {
  const server = await serve('Done');
  const object = createOpenAICompatible({ name: 'other', baseURL: server.url })('other');
  expect(await (await openAgent(undefined, { server, object, ...withPicture })).turn()).toEqual(DONE);
  expect(copies(server)).toEqual([1]);

  const start = { type: 'stream-start', warnings: [{ type: 'unsupported', feature: 'user message part type: file' }] };
  const blind = {
    provider: 'blind',
    modelId: 'blind',
    doStream: async () => ({ stream: ReadableStream.from([start]) }),
  };
  const { error } = await (await openAgent(undefined, { server, object: blind, ...withPicture })).turn();
  expect(error).toContain("cannot see the task's images");
});

test('an Ollama model without vision does not start', async ({ withPicture }) => {
  const server = await rawServer((response) => response.end('{"capabilities": ["completion", "tools"]}'));
  await expect(openAgent(undefined, { server, model: 'ollama/qwen3', ...withPicture })).rejects.toThrow('only text');
  expect(server.requests).toEqual([{ url: '/api/show', body: { model: 'qwen3' } }]);
});
