import { expect } from 'vitest';
import { effortOf } from '../../src/drivers/shared/effort.ts';
import { SERVER, test } from './desk.ts';

const effortsOf = (spec) => [spec.agent, ...spec.fallbacks].map((agent) => effortOf({ agent, spec }));

test('a fallback keeps its own effort unless the call sets one, and so does a resume', async ({ desk }) => {
  const entry = { driver: 'builtin', model: 'small', base_url: SERVER };
  const cheap = { ...entry, effort: 'low', fallback: ['plain', 'strong'] };
  desk.config({ agents: { cheap, plain: entry, strong: { ...entry, effort: 'max' } } });

  const spec = await desk.delegate({ agent: 'cheap' });
  expect(effortsOf(spec)).toEqual(['low', 'low', 'max']);
  expect(effortsOf(await desk.resume(spec))).toEqual(['low', 'low', 'max']);
  expect(effortsOf(await desk.resume(spec, { effort: 'high' }))).toEqual(['high', 'high', 'high']);
});

test('a fallback that takes over at once keeps its own effort too', async ({ desk }) => {
  const strong = { driver: 'builtin', model: 'small', base_url: SERVER, effort: 'max' };
  desk.config({ agents: { codex: { effort: 'low', fallback: ['strong'] }, strong } });
  expect(effortsOf(await desk.delegate({ agent: 'codex' }))).toEqual(['max']);
});

test("a lead's effort does not pass to its subagents", async ({ desk }) => {
  expect(effortsOf(await desk.delegate({}, desk.as(await desk.run({ effort: 'max' }))))).toEqual([undefined]);
});
