import { expect, test } from 'vitest';
import { costOf, priceOf } from '../../src/config/models.ts';

const builtin = (model, more = {}) => ({ name: 'builtin', driver: 'builtin', model, ...more });
const GPT_4O = { input: 2.5, output: 10, cached_input: 1.25 };

test('the table knows a model by its configured and by its reported name', async () => {
  expect(await priceOf(builtin('openai/gpt-4o'), undefined, {})).toEqual(GPT_4O);
  expect(await priceOf(builtin('openai/gpt-4o'), 'gpt-4o-2024-08-06', {})).toEqual(GPT_4O);
  expect(await priceOf({ name: 'codex', driver: 'codex' }, 'gpt-4o', {})).toEqual(GPT_4O);
  expect(await priceOf(builtin('openrouter/openai/gpt-4o'), 'openai/gpt-4o', {})).toMatchObject({ input: 2.5 });
});

test('a local model is free, and an unknown model or server has no price', async () => {
  expect(await priceOf(builtin('ollama/qwen3'), 'qwen3', {})).toEqual({ input: 0, output: 0 });
  expect(await priceOf(builtin('openai/none-such'), undefined, {})).toBeUndefined();
  expect(await priceOf(builtin('constructor'), undefined, {})).toBeUndefined();
  expect(await priceOf(builtin('gpt-4o', { base_url: 'http://127.0.0.1:1' }), undefined, {})).toBeUndefined();
  expect(await priceOf(builtin('gpt-4o', { base_url: 'https://llm.example' }), undefined, {})).toBeUndefined();
});

test('settings override the table, with or without the prefix', async () => {
  const mine = { input: 1, output: 2 };
  expect(await priceOf(builtin('openai/gpt-4o'), 'gpt-4o-2024-08-06', { 'openai/gpt-4o': mine })).toBe(mine);
  expect(await priceOf(builtin('ollama/qwen3'), undefined, { qwen3: mine })).toBe(mine);
  expect(await priceOf(builtin('mine', { base_url: 'http://127.0.0.1:1' }), '/models/a.gguf', { mine })).toBe(mine);
});

test('cached input is a part of the input', () => {
  expect(costOf(GPT_4O, { input: 1_000_000, cachedInput: 400_000, output: 100_000 })).toBe(3);
  expect(costOf({ input: 2, output: 0 }, { input: 1_000_000, cachedInput: 400_000 })).toBe(2);
});
