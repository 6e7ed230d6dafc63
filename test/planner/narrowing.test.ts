import fc from 'fast-check';
import { expect } from 'vitest';
import { ErrandError } from '../../src/core/errors.ts';
import { ALL_SETTINGS } from '../../src/core/settings/lists.ts';
import { SERVER, test } from './desk.ts';

const NARROWED = ALL_SETTINGS.filter(({ child }) => typeof child === 'object');
const MODEL = { model: 'small', base_url: SERVER };
const items = fc.subarray(['A', 'B', 'C'], { minLength: 1 });

/** Small ranges, so that parents and children often differ in both directions. */
const VALUES = {
  count: ({ min }) => fc.integer({ min: Math.max(min, 1), max: 9 }),
  dollars: () => fc.integer({ min: 1, max: 9 }),
  duration: () => fc.integer({ min: 1, max: 600 }).map((minutes) => `${minutes}m`),
  // `required` would be refused on a machine without a sandbox.
  choice: ({ choices }) => fc.constantFrom(...choices.filter((choice) => choice !== 'required')),
  boolean: () => fc.boolean(),
  names: () => items,
  list: () => items,
  hosts: () => fc.oneof(fc.boolean(), items),
  prices: () => fc.integer({ min: 1, max: 9 }).map((price) => ({ small: { input: price, output: price } })),
};

/** Whether a child's value is within its parent's. This is written apart from the product's comparison on purpose. */
const IS_WITHIN = {
  lower: (child, parent) => child <= parent,
  earlier: (child, parent, { choices }) => choices.indexOf(child) <= choices.indexOf(parent),
  later: (child, parent, { choices }) => choices.indexOf(child) >= choices.indexOf(parent),
  subset: (child, parent) => parent === true || [child || []].flat().every((item) => [parent].flat().includes(item)),
  same: (child, parent) => JSON.stringify(child) === JSON.stringify(parent),
};

function layer(place, mayHold = () => true) {
  const settings = NARROWED.filter((setting) => setting.where.includes(place) && mayHold(setting));
  const fields = settings.map((setting) => [setting.name, VALUES[setting.type](setting)]);
  return fc.record(Object.fromEntries(fields), { requiredKeys: [] });
}

const agentsCall = layer('call', ({ agentMaySet }) => agentMaySet);

/** The parent is planned under the first settings. Everything else is written afterwards, as its task could do. */
const scenario = fc.record({
  before: layer('user'),
  parentsCall: layer('call'),
  user: layer('user'),
  project: layer('project'),
  entry: layer('entry'),
  env: layer('env'),
  defaults: agentsCall,
  call: agentsCall,
  way: fc.constantFrom('delegate', 'batch', 'run', 'resume', 'ask'),
});

test('no child gets more than its parent, in any setting that narrows', async ({ desk, world }) => {
  const checked = new Set();

  async function planChild({ user, project, entry, env, defaults, call, way }, parent) {
    const prices = { prices: { small: { input: 1, output: 1 } } };
    desk.config({ ...MODEL, ...prices, ...user, agents: { helper: entry } });
    const cwd = await desk.project('App', { ...project, agents: { Main: entry } });
    for (const [name, value] of Object.entries(env)) {
      world.env[variableOf(name)] = name === 'prices' ? JSON.stringify(value) : String(value);
    }
    const caller = desk.as(parent, { defaults });
    const request = { agent: 'helper', cwd, ...call };
    if (way === 'ask') return desk.ask('App', call, caller);
    if (way === 'batch') return desk.delegate({ ...request, tasks: [{ goal: 'One' }, { goal: 'Two' }] }, caller);
    if (way === 'resume') return desk.resume(await desk.delegate({ agent: 'helper', cwd }), call, caller);
    return desk[way](request, caller);
  }

  const property = fc.asyncProperty(scenario, async (given) => {
    for (const { name } of NARROWED) delete world.env[variableOf(name)];
    desk.config({ ...MODEL, prices: { small: { input: 5, output: 5 } }, ...given.before });
    const parent = await desk.run({ cwd: await desk.project('App'), ...given.parentsCall });
    const child = await planChild(given, parent).catch((error) => {
      // A refusal gives the child nothing, so the promise holds.
      if (!(error instanceof ErrandError && error.code === 'access_denied')) throw error;
    });
    if (!child) return;

    for (const setting of NARROWED) {
      const { name, child: rule } = setting;
      const limit = parent.settings[name];
      if (limit === undefined || (given.way === 'ask' && rule.ask === 'own')) continue;
      if (name === 'prices' && parent.settings.max_cost_usd === undefined) continue;
      const value = child.settings[name];
      const isWithin = value !== undefined && IS_WITHIN[rule.narrow](value, limit, setting);
      expect(isWithin, `${name}: ${JSON.stringify(value)} under ${JSON.stringify(limit)}`).toBe(true);
      checked.add(name);
    }
  });
  await fc.assert(property, { seed: 20_261_227, numRuns: 200 });
  expect([...checked].sort()).toEqual(NARROWED.map(({ name }) => name).sort());
});

function variableOf(name) {
  return `ERRAND_${name.toUpperCase()}`;
}
