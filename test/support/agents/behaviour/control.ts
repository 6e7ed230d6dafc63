import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { inNewSession, sleeper } from '../../../processes/support.ts';
import { repeatIf } from '../../repeats.ts';
import { has, test } from '../bench.ts';

const mentions = ({ body }, text) => JSON.stringify(body).includes(text);

export function controlCases(subject) {
  const shell = (command) => ({ shell: command, args: subject.patientShell });

  if (!has(subject, 'conversation')) {
    test('a stop leaves no process, and steer and resume are refused in words', async ({ hire, expect }) => {
      const [stray, tool] = [sleeper(), sleeper()];
      const agent = await hire(subject, [shell(`${inNewSession(stray)}; ${tool}`)]);
      const id = await agent.detach();
      await expect.poll(tool.pids, { interval: 300 }).toHaveLength(1);

      expect((await agent.errand('steer', id, 'Use v2')).error.message).toContain('cannot be steered');
      await agent.errand('stop', id);
      expect(await agent.outcome('wait', id)).toMatchObject({ status: 'interrupted', exit_reason: 'stopped' });
      expect([...stray.pids(), ...tool.pids()]).toEqual([]);
      expect((await agent.errand('resume', id)).error.message).toContain('keeps no conversation');
    });
    return;
  }

  test(
    'a steer reaches the model without harm to the running tool',
    repeatIf(subject.isSampled),
    async ({ hire, world, expect }) => {
      const agent = await hire(subject, [
        shell('touch waiting; until test -e go; do sleep 0.2; done; echo tool $((6 * 7))'),
        (request) => (mentions(request, 'Use v2 instead') ? 'Used v2.' : 'Used v1.'),
      ]);
      const id = await agent.detach();
      await expect.poll(() => world.exists('waiting')).toBe(true);
      await agent.errand('steer', id, 'Use v2 instead');
      // Running another command first gives the runner time to act.
      await agent.ps();
      world.write('go', '');

      const outcome = await agent.outcome('wait', id);
      expect(outcome).toMatchObject({ error: null, summary: 'Used v2.' });
      expect(outcome).not.toHaveProperty('missed_steer');
      expect(mentions(agent.requests.at(-1), 'tool 42')).toBe(true);
      expect(await agent.log(id)).toContainEqual(expect.objectContaining({ type: 'steer', text: 'Use v2 instead' }));
    },
  );

  test('a stop leaves no process and returns the unheard steer, and a resume remembers', async ({ hire, expect }) => {
    const [stray, tool] = [sleeper(), sleeper()];
    const agent = await hire(subject, (request) => {
      if (mentions(request, 'Now finish')) return 'Finished.';
      return shell(request.turn === 0 ? 'echo learnt $((6 * 7))' : `${inNewSession(stray)}; ${tool}`);
    });
    const id = await agent.detach();
    await expect.poll(() => agent.requests.length).toBe(2);
    await expect.poll(tool.pids, { interval: 300 }).toHaveLength(1);
    expect(stray.pids()).toHaveLength(1);
    await agent.errand('steer', id, 'Use v2 instead');
    await agent.errand('stop', id);

    const stopped = await agent.outcome('wait', id);
    expect(stopped).toMatchObject({ exit_reason: 'stopped', missed_steer: 'Use v2 instead' });
    expect([...stray.pids(), ...tool.pids()]).toEqual([]);
    expect(agent.requests).toHaveLength(2);

    const resumed = await agent.outcome('resume', id, 'Now finish');
    expect(resumed).toMatchObject({ error: null, summary: 'Finished.', tokens: { input: 100, output: 20 } });
    expect(resumed.warnings.join()).not.toContain('conversation');
    expect(mentions(agent.requests.at(-1), 'Do the job')).toBe(true);
    expect(mentions(agent.requests.at(-1), 'learnt 42')).toBe(true);
  });

  if (!subject.conversationsIn) return;

  test(
    'when its runner is killed, the command in flight is ended and not repeated',
    repeatIf(subject.isSlow),
    async ({ hire, world, expect }) => {
      const tool = sleeper();
      const agent = await hire(subject, (request) =>
        mentions(request, 'unknown effect') ? 'Checked.' : shell(`echo ran >> runs; ${tool}`),
      );
      const id = await agent.detach();
      await expect.poll(() => world.exists('runs')).toBe(true);
      await expect.poll(tool.pids, { interval: 300 }).toHaveLength(1);
      process.kill((await agent.ps()).runner_pid, 'SIGKILL');

      expect(await agent.outcome('wait', id)).toMatchObject({
        error: null,
        summary: 'Checked.',
        files_modified: ['runs'],
      });
      expect(mentions(agent.requests.at(-1), 'Do the job')).toBe(true);
      expect(world.read('runs')).toBe('ran\n');
      expect(tool.pids()).toEqual([]);
    },
  );

  test(
    'a resume of a conversation that the program has lost says so, and tells the goal again',
    repeatIf(subject.isSampled),
    async ({ hire, world, expect }) => {
      const agent = await hire(subject, 'Done.');
      const { task_id } = await agent.delegate();
      rmSync(join(world.home, subject.conversationsIn), { recursive: true });

      const { error, warnings } = await agent.outcome('resume', task_id, 'Now finish');
      expect({ error, warnings }).toEqual({
        error: null,
        warnings: expect.arrayContaining([expect.stringMatching(/lost/)]),
      });
      expect(agent.requests.at(-1)).toMatchObject({
        turn: 0,
        prompt: expect.stringMatching(/Do the job.*Now finish/s),
      });
    },
  );
}
