import { beforeAll, describe } from 'vitest';
import { setup as requireSandbox } from '../sandbox/require-sandbox.ts';
import { test as base } from '../sandbox/support.ts';
import { HIRE } from '../support/agents/bench.ts';
import { REAL_AGENTS } from '../support/agents/real.ts';
import { repeatIf } from '../support/repeats.ts';

const test = base.extend(HIRE);

beforeAll(requireSandbox);

describe.concurrent.each(Object.entries(REAL_AGENTS))('%s in the sandbox', (_, subject) => {
  test(
    'has its refused write listed, and not the errors of an old log',
    repeatIf(subject.isSlow),
    async ({ hire, world, expect }) => {
      world.write('old.log', `touch: cannot touch '${world.home}/old': Read-only file system\n`);
      world.write('job.sh', `touch ${world.home}/new`);
      const commands = ['cat old.log', 'grep -n touch old.log; node missing.js', 'sh job.sh'];
      const agent = await hire(subject, [...commands.map((shell) => ({ shell })), 'Done.']);
      const { denied } = await agent.delegate();

      const results = agent.requests.at(-1)?.results.join();
      expect(results).toContain(`${world.home}/old`);
      expect(denied, results).toEqual([expect.stringMatching(/home\/new.*access: full/)]);
    },
  );
});
