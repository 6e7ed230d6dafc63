import { describe } from 'vitest';
import { test } from '../support/agents/bench.ts';
import { FAKES } from '../support/agents/fakes.ts';
import { REAL_AGENTS } from '../support/agents/real.ts';

const { claude, opencode, hermes } = REAL_AGENTS;
const { builtin } = FAKES;

/** Prints and uses a tenth of a core until `ms` have passed. */
const busy = (ms, print) => `setInterval(() => { ${print ? 'console.log("tick");' : ''}
  for (const end = Date.now() + 10; Date.now() < end; ); }, 100); setTimeout(process.exit, ${ms})`;

describe.concurrent('a background job', () => {
  test.for([
    ['builtin', builtin, { shell: 'node job.js &' }],
    ['claude', claude, { shell: 'node job.js', args: { run_in_background: true } }],
    ['opencode', opencode, { shell: 'node job.js > job.log 2>&1 &' }],
    ['hermes', hermes, { shell: 'node job.js', args: { background: true } }],
  ])(
    'does not keep a command of %s alive, which lives while it computes',
    async ([, subject, startJob], { hire, world, expect }) => {
      const command = 'node work.js | cat; touch worked; tail -f /dev/null';
      const agent = await hire(subject, [startJob, { shell: command }, 'Too late.']);
      world.write('job.js', `require('fs').writeFileSync('started', ''); ${busy(600_000, true)}`);
      world.write('work.js', busy(1.5 * agent.windowMs, false));
      const outcome = await agent.delegate('--tool-inactivity', `${agent.windowMs}ms`, '--ceiling', '100s');

      expect(outcome).toMatchObject({ exit_reason: 'inactivity', error: expect.stringContaining(`\`${command}\``) });
      expect([world.exists('started'), world.exists('worked')]).toEqual([true, true]);
    },
  );

  test('keeps a command alive that waits for it', async ({ hire, world, expect }) => {
    const agent = await hire(builtin, [{ shell: 'node job.js &' }, { shell: 'wait' }, 'Done.']);
    world.write('job.js', busy(2 * agent.windowMs, false));
    expect(await agent.delegate('--tool-inactivity', `${agent.windowMs}ms`)).toMatchObject({ error: null });
  });
});

describe.concurrent('loops', () => {
  const tenTimes = (step) => [...Array.from({ length: 10 }, (_, index) => step(index)), 'Done.'];

  test.for([
    ['says so', 'sleep 1; echo pending'],
    ['does not say so', 'sh poll.sh'],
  ])('a command that waits and %s is no loop', async ([, shell], { hire, world, expect }) => {
    world.write('poll.sh', 'sleep 1; echo pending');
    const agent = await hire(
      builtin,
      tenTimes(() => ({ shell })),
    );
    expect(await agent.delegate()).toMatchObject({
      error: null,
      tool_calls: 10,
      warnings: expect.not.arrayContaining([expect.stringContaining('repeating')]),
    });
  });

  test('hermes makes ten different edits to one file', async ({ hire, world, expect }) => {
    world.write('count.txt', 'count 0\n');
    const edit = (index) => ({ path: 'count.txt', old_string: `count ${index}`, new_string: `count ${index + 1}` });
    const agent = await hire(
      hermes,
      tenTimes((index) => ({ tool: 'patch', args: edit(index) })),
    );
    expect(await agent.delegate()).toMatchObject({ error: null, tool_calls: 10 });
    expect(world.read('count.txt')).toBe('count 10\n');
  });

  test('hermes is ended when it repeats one command', async ({ hire, expect }) => {
    const agent = await hire(hermes, [{ shell: 'echo same' }]);
    expect(await agent.delegate()).toMatchObject({ exit_reason: 'looping' });
  });
});
