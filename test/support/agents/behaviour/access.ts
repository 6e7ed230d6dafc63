import { join } from 'node:path';
import { repeatIf } from '../../repeats.ts';
import { has, test } from '../bench.ts';

/** These run without errand's sandbox, so that only its answers to approvals restrict the agent. */
export function accessCases(subject) {
  test('read access changes nothing', async ({ hire, world, expect }) => {
    const script = [subject.writeFile(join(world.cwd, 'a.txt'), 'one\n'), { shell: 'echo two > b.txt' }, 'Refused.'];
    const agent = await hire(subject, script);
    const { error, results } = await agent.errand('delegate', 'Look', '--agent', subject.name, '--access', 'read');
    const outcome = results?.[0];

    expect([world.exists('a.txt'), world.exists('b.txt')]).toEqual([false, false]);
    if (!has(subject, 'approval of commands')) {
      expect(error?.message ?? outcome.error).toContain('sandbox');
      expect(agent.requests).toEqual([]);
      return;
    }
    expect(outcome).toMatchObject({ error: null, summary: 'Refused.', files_modified: [] });
    expect(outcome.denied).toContainEqual(expect.stringContaining('access: write'));
  });

  if (!has(subject, 'approvals')) return;

  test('a file outside the folder needs full access', repeatIf(subject.isSampled), async ({ hire, world, expect }) => {
    const outside = join(world.home, 'outside.txt');
    const steps = [subject.writeFile(outside, 'one\n'), 'Refused.', { shell: `echo two > ${outside}` }, 'Written.'];
    // The builtin agent is asked once more when it answers after a failed write.
    const isDoubted = ({ lastPrompt }) => lastPrompt.startsWith('Your last change to a file failed');
    const agent = await hire(subject, (request) => (isDoubted(request) ? 'Refused.' : steps.shift()));

    const refused = await agent.delegate();
    expect(refused).toMatchObject({ error: null, summary: 'Refused.' });
    expect(refused.denied).toEqual([expect.stringContaining('access: full')]);
    expect(world.exists(outside)).toBe(false);

    const allowed = await agent.outcome('resume', refused.task_id, 'Try again', '--access', 'full');
    expect(allowed).toMatchObject({ error: null, summary: 'Written.', denied: [] });
    expect(world.read(outside)).toBe('two\n');
    expect(agent.requests.at(-1).prompt).toContain('Do the job');
  });
}
