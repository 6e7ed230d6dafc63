import { describe, expect, onTestFinished, test } from 'vitest';
import { startModelServer } from '../../../src/demo/model-server.ts';
import { createBuiltinDriver } from '../../../src/drivers/builtin/index.ts';
import { endpointOf } from '../../../src/drivers/builtin/providers.ts';
import { KEYS } from './harness.ts';

const prepare = (entry, env) =>
  createBuiltinDriver().prepare(
    { name: 'builtin', driver: 'builtin', ...entry },
    { cwd: '/', env: { PATH: '', ...env } },
  );

async function ollamaWith(models) {
  const otherwise = (path, response) => response.end(path === '/api/tags' ? JSON.stringify({ models }) : '');
  const server = await startModelServer(() => '', { otherwise });
  onTestFinished(() => server.close());
  return { OLLAMA_HOST: new URL(server.url).host };
}

describe('with no model named', () => {
  test.each([
    [KEYS, /^anthropic\//],
    [{ ANTHROPIC_API_KEY: ' ', OPENAI_API_KEY: 'dummy-1' }, /^openai\//],
    [{ GOOGLE_API_KEY: 'dummy-1' }, /^google\//],
    [{ OPENROUTER_API_KEY: 'dummy-1' }, /^openrouter\//],
  ])('a key picks the provider, and is not kept (%#)', async (env, model) => {
    const agent = await prepare({}, env);
    expect(agent.model).toMatch(model);
    expect(JSON.stringify(agent)).not.toContain('dummy');
  });

  test("Ollama's first model that can call tools is taken", async () => {
    const models = [{ name: 'nomic-embed-text' }, { name: 'old', capabilities: ['completion'] }, { name: 'qwen3:8b' }];
    expect((await prepare({}, await ollamaWith(models))).model).toBe('ollama/qwen3:8b');
  });

  test('the refusal says how to connect one', async () => {
    for (const env of [{}, await ollamaWith([])]) {
      await expect(prepare({}, env)).rejects.toThrow(/Claude Code.*ANTHROPIC_API_KEY.*ollama pull.*--base-url/s);
    }
  });
});

test.each([
  [{ model: 'anthropic/x' }, /ANTHROPIC_API_KEY is not set/],
  [{ model: 'openai/x', api_key_env: 'MINE' }, /MINE is not set/],
  [{ model: 'openai/x', api_key_env: 'BROKEN' }, /BROKEN holds a line break/],
  [{ model: 'openai/x', api_key_env: 'sk-dummy' }, /not the key itself/],
  [{ model: 'openai/' }, /no name after/],
  [{ model: 'sonnet' }, /Put its provider first/],
  [{ base_url: 'http://models.test' }, /no model/],
  [{ model: 'x', base_url: 'localhost:8000' }, /must be like http/],
  [{ model: 'x', base_url: 'https://me:dummy@models.test' }, /cannot hold a login/],
])('%o is refused, and no key is shown', async (entry, message) => {
  const error = await prepare(entry, { OPENAI_API_KEY: 'dummy-1', BROKEN: 'dummy\n1' }).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: 'agent_unavailable', message: expect.stringMatching(message) });
  expect(error.message).not.toContain('dummy');
});

test.each([
  ['x', 'http://models.test', {}, 'http://models.test/v1'],
  ['x', 'http://models.test/api/v4/', {}, 'http://models.test/api/v4'],
  ['x', 'http://models.test/chat/completions', {}, 'http://models.test'],
  ['anthropic/x', 'https://models.test/anthropic', {}, 'https://models.test/anthropic/v1'],
  ['anthropic/x', undefined, { ANTHROPIC_BASE_URL: 'https://models.test' }, 'https://models.test/v1'],
  ['google/x', 'https://models.test', {}, 'https://models.test/v1beta'],
  ['ollama/x', undefined, {}, 'http://127.0.0.1:11434/v1'],
  ['ollama/x', undefined, { OLLAMA_HOST: '0.0.0.0' }, 'http://127.0.0.1:11434/v1'],
  ['ollama/x', undefined, { OLLAMA_HOST: ':9000' }, 'http://127.0.0.1:9000/v1'],
  ['ollama/x', undefined, { OLLAMA_HOST: '[::1]' }, 'http://[::1]:11434/v1'],
  ['ollama/x', undefined, { OLLAMA_HOST: 'https://models.test/' }, 'https://models.test/v1'],
])('%s with base_url %s and %o is served at %s', (model, base_url, env, url) => {
  expect(endpointOf({ model, base_url }, { ...KEYS, ...env }).url).toBe(url);
});

test.each([
  [{ model: 'meta/llama' }, 'meta/llama', KEYS.ERRAND_API_KEY],
  [{ model: 'compatible/openai/gpt-oss' }, 'openai/gpt-oss', KEYS.ERRAND_API_KEY],
  [{ model: 'openrouter/anthropic/x' }, 'anthropic/x', KEYS.OPENROUTER_API_KEY],
  [{ model: 'ollama/x' }, 'x', undefined],
  [{ model: 'anthropic/x', api_key_env: 'MINE' }, 'x', 'mine'],
])('%o gets only its own key', (entry, modelId, key) => {
  const endpoint = endpointOf({ ...entry, base_url: 'http://models.test' }, { ...KEYS, MINE: 'mine\r\n' });
  expect(endpoint).toMatchObject({ modelId, key });
});
