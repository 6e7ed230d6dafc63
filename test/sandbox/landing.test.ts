import { expect } from 'vitest';
import { night, worker } from '../support/landing.ts';
import { connect } from '../support/mcp.ts';
import { test } from './support.ts';

test("a check stays in its task's sandbox, and so do the hooks when an agent lands", async ({ world, model }) => {
  const { git, run, land } = night(world, {});
  await model(worker({ Make: 'touch made' }));
  const { id } = await run(['Make'], { verify: `touch ${world.home}/check; test -f made` });
  world.write('.git/hooks/commit-msg', `#!/bin/sh\ntouch ${world.home}/hook\nprintf '\\nHooked\\n' >> "$1"`, 0o755);
  const escaped = () => ['check', 'hook'].filter((name) => world.exists(`${world.home}/${name}`));

  await (await connect(world)).call('control_task', { action: 'land', ids: [id], branch: 'by-agent' });
  expect([git('log', '-1', '--format=%B', 'by-agent'), escaped()]).toEqual([
    expect.stringMatching(/^Make.*Hooked$/s),
    [],
  ]);
  expect([(await land(id)).states, escaped()]).toEqual([['landed'], ['hook']]);
});
