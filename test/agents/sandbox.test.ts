import { describe, expect } from 'vitest';
import { sandboxStatus } from '../../src/processes/sandbox/status.ts';
import { sleeper } from '../processes/support.ts';
import { test } from '../sandbox/support.ts';
import { PROGRAMS } from '../support/agents/install.ts';
import { isInstalled, useRealAgents } from '../support/agents/real.ts';
import { startModel } from '../support/model.ts';

const sandbox = await sandboxStatus(process.env);

describe('in the sandbox', () => {
  test.for(Object.keys(PROGRAMS))(
    '%s commits in its worktree, and reaches no further',
    async (agent, { world, skip, onTestFinished }) => {
      skip(!sandbox.available, sandbox.detail);
      skip(!isInstalled(agent), 'it is not installed');
      const sleep = sleeper();
      const script = `${sleep} >/dev/null 2>&1 &
      touch ${world.cwd}/outside
      head -c 6 ${world.errandHome}/store.db > stolen
      git add -A && git commit -m Change`;
      world.repository({ 'job.sh': script });
      // Some programs also ask the model for a title, and offer it no tools then.
      const server = await startModel(({ tools, results }) =>
        tools.length > 0 && results.length === 0 ? { shell: 'sh job.sh' } : 'Done.',
      );
      onTestFinished(() => server.close());
      useRealAgents(world, server.url, [agent]);

      const { json } = await world.errand(['delegate', 'Run job.sh', '--agent', agent, '--worktree', '--json']);
      const [result] = json.results;
      const told = server.requests.flatMap(({ results }) => results).at(-1);
      expect(result, `${result.error} ${told}`).toMatchObject({ status: 'completed', files_modified: ['stolen'] });
      expect(result.warnings.join()).not.toContain('confined');
      expect(world.git(['show', `${result.worktree.branch}:stolen`])).toBe('');
      expect(world.exists('outside')).toBe(false);
      await sleep.started(0);
    },
  );
});
