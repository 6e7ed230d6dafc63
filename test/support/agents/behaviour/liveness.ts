import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { inNewSession, sleeper } from '../../../processes/support.ts';
import { repeatIf } from '../../repeats.ts';
import { has, slowly, test } from '../bench.ts';

const MUFFLE = fileURLToPath(new URL('../muffle.js', import.meta.url));

export function livenessCases(subject) {
  test(
    'streaming for five windows completes, and ps shows the last sign of life',
    repeatIf(subject.isSlow),
    async ({ hire, expect }) => {
      const words = () => Array.from({ length: Math.ceil((2.5 * agent.windowMs) / 200) }, (_, index) => `w${index}.`);
      const agent = await hire(subject, [() => ({ think: words(), text: words(), everyMs: 200 })]);
      const id = await agent.detach('--inactivity', `${agent.windowMs}ms`);

      await expect.poll(() => agent.requests.length).toBe(1);
      await expect
        .poll(agent.ps, { interval: 500 })
        .toMatchObject({ status: 'running', last_sign: expect.stringMatching(/text|reasoning|stderr/) });
      expect(await agent.outcome('wait', id)).toMatchObject({ error: null, summary: words().join('') });
      expect(agent.requests).toHaveLength(1);
    },
  );

  test(
    'silence ends within the window and a second, whatever pings come, and leaves no process',
    repeatIf(subject.isSampled),
    async ({ hire, expect }) => {
      const stray = sleeper();
      let silentSince;
      const hang = () => {
        silentSince ??= Date.now();
        return { hang: 'ping' };
      };
      const agent = await hire(subject, [{ text: 'Looking.', shell: `${inNewSession(stray)}; echo started` }, hang]);
      const outcome = await agent.delegate('--inactivity', `${agent.windowMs}ms`, '--tool-inactivity', '1m');

      expect(outcome).toMatchObject({ status: 'timeout', exit_reason: 'inactivity', summary: 'Looking.' });
      expect(outcome.error).toMatch(/^no sign of life from \w+ for .*last seen: (the result of|output on stderr)/);
      expect(agent.requests.at(-1).results.join()).toContain('started');
      expect(agent.requests.at(-1).pings).toBeGreaterThan(0);
      expect((await agent.ps()).ended_at - silentSince).toBeLessThan(agent.windowMs + 1000 * agent.slowdown);
      expect(stray.pids()).toEqual([]);
    },
  );

  test(
    'work past the ceiling ends as ceiling_active, with its text and files',
    repeatIf(subject.isSlow),
    async ({ hire, expect }) => {
      const agent = await hire(subject, [
        { text: 'Half done.', shell: 'echo half > out.md' },
        slowly('Late.', 600_000),
      ]);
      const outcome = await agent.delegate('--ceiling', `${2 * agent.startMs + agent.windowMs}ms`);

      expect(outcome).toMatchObject({
        exit_reason: 'ceiling_active',
        summary: 'Half done.',
        files_modified: ['out.md'],
      });
      expect(outcome.error).toMatch(/still at work at its ceiling.*last seen: (reasoning|output on stderr)/);
      await expect.poll(() => agent.requests.every(({ closed }) => closed)).toBe(true);
    },
  );

  test(
    'a silent tool lives while it uses the CPU, and not while it sleeps',
    repeatIf(subject.isSlow),
    async ({ hire, world, expect }) => {
      const nap = sleeper();
      // A quarter of a core, so that the other cases are not starved.
      const work = 'setInterval(() => { for (const end = Date.now() + 25; Date.now() < end; ); }, 100)';
      const agent = await hire(subject, [() => ({ shell: 'sh job.sh', args: subject.patientShell }), 'Too late.']);
      const window = `${agent.windowMs}ms`;
      world.write('job.sh', `node -e '${work}; setTimeout(process.exit, ${2 * agent.windowMs})'\ntouch worked\n${nap}`);
      const outcome = await agent.delegate('--inactivity', window, '--tool-inactivity', window);

      expect(outcome).toMatchObject({ exit_reason: 'inactivity', files_modified: ['worked'] });
      expect(outcome.error).toContain('last seen: CPU use by');
      if (has(subject, 'events')) expect(outcome.error).toMatch(/while its tool \w*(terminal|bash|shell|sh)\w* was/i);
      expect(nap.pids()).toEqual([]);
    },
  );

  if (has(subject, 'transcript')) transcriptCase(subject);
}

export function transcriptCase(subject) {
  test(
    'printing nothing while its own transcript grows completes',
    repeatIf(subject.isSampled),
    async ({ hire, world, expect }) => {
      const flag = join(world.root, 'muffled');
      let muffledAt;
      const script = async ({ turn }) => {
        muffledAt ??= world.write(flag, '') && Date.now();
        await sleep(agent.windowMs / 4);
        if (Date.now() - muffledAt < 3 * agent.windowMs) return { shell: `echo ${turn}` };
        rmSync(flag);
        return 'Done in silence.';
      };
      const agent = await hire(subject, script, { command: [MUFFLE, flag, subject.name] });
      const id = await agent.detach('--inactivity', `${agent.windowMs}ms`);

      await expect.poll(() => agent.requests.length).toBeGreaterThan(1);
      await expect.poll(agent.ps, { interval: 500 }).toMatchObject({ last_sign: 'growth of its transcript' });
      expect(await agent.outcome('wait', id)).toMatchObject({ error: null, summary: 'Done in silence.' });
    },
  );
}
