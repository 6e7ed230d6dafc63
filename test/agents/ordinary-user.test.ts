import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished } from 'vitest';
import { test } from '../sandbox/support.ts';
import { REAL_AGENTS, useRealAgents } from '../support/agents/real.ts';
import { startModel } from '../support/model.ts';
import { CLI } from '../support/world.ts';

const USER_ID = 54_321;
// A user namespace gives the test another user id and no capabilities, and this checkout stays readable wherever it is.
const AS_USER = ['--user', `--map-user=${USER_ID}`, `--map-group=${USER_ID}`];

test.runIf(process.getuid() === 0)(
  'where the rest runs as root, each program also works for a user',
  async ({ world }) => {
    const names = Object.keys(REAL_AGENTS);
    const server = await startModel([{ shell: 'echo "user $(id -u)" | tee "$ERRAND_TASK_ID"' }, 'Done.']);
    onTestFinished(() => server.close());
    useRealAgents(world, server.url);
    const tasks = names.map((agent) => ({ goal: 'Say who you are', agent }));
    const file = world.write(join(world.root, 'tasks.json'), JSON.stringify(tasks));
    const command = [process.execPath, CLI, 'delegate', '--tasks', file, '--sandbox', 'required', '--json'];
    const running = promisify(execFile)('unshare', [...AS_USER, ...command], { cwd: world.cwd, env: world.env });
    const { stdout, stderr } = await running.catch((failure) => failure);

    expect(stdout, stderr).not.toBe('');
    const { results } = JSON.parse(stdout);
    expect(results).toMatchObject(names.map((agent) => ({ agent, error: null, summary: 'Done.' })));
    for (const { task_id } of results) expect(world.read(task_id)).toBe(`user ${USER_ID}\n`);
  },
);
