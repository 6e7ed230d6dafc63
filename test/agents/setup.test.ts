// Whether what `errand setup` writes and says is true of the real hosts.

import { spawn } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, vi } from 'vitest';
import { HEADLESS, useRealAgents } from '../support/agents/real.ts';
import { NO_OBSTACLES, OBSTACLES, trustInGemini } from '../support/host-obstacles.ts';
import { startModel } from '../support/model.ts';
import { test } from '../support/test.ts';
import { CLI } from '../support/world.ts';

vi.setConfig({ maxConcurrency: 2 });

/** Runs a command for which the world's `etc` is /etc, so that it finds an administrator's files there, and no others. */
async function runWithEtc(world, command) {
  const etc = join(world.root, 'etc');
  mkdirSync(etc, { recursive: true });
  const kept = ['passwd', 'group', 'hosts', 'alternatives', 'ssl'].flatMap((name) => [
    '--ro-bind-try',
    `/etc/${name}`,
    `/etc/${name}`,
  ]);
  const variables = Object.entries({ ...world.env, PWD: world.cwd }).map((pair) => pair.join('='));
  const args = [
    '--dev-bind',
    '/',
    '/',
    '--die-with-parent',
    '--bind',
    etc,
    '/etc',
    ...kept,
    '--',
    'env',
    '-i',
    ...variables,
  ];
  const child = spawn('bwrap', [...args, ...command], { cwd: world.cwd, stdio: ['ignore', 'pipe', 'pipe'] });
  const [stdout, stderr] = await Promise.all([text(child.stdout), text(child.stderr)]);
  return { stdout, stderr };
}

/** Hermes has a `delegate_task` of its own, and Codex gives a tool's name without its server's. */
const delegateTool = (host, tools) =>
  tools.find((tool) => (host === 'codex' ? tool === 'delegate_task' : /errand.*delegate_task/.test(tool)));

/** Sets a host up, changes its settings, and returns what setup then says and which tools the host offers its model. */
async function setUpAndRun({ world, onTestFinished }, host, change, script = 'Done.') {
  const { url, requests, close } = await startModel(script);
  onTestFinished(close);
  useRealAgents(world, url, [host]);
  const setUp = () => runWithEtc(world, [process.execPath, CLI, 'setup', host, '--json']);
  trustInGemini(world);
  await setUp();
  change(world);
  const { warnings } = JSON.parse((await setUp()).stdout);
  const flags = HEADLESS[host].filter((flag) => flag !== '--skip-trust');
  const { stdout, stderr } = await runWithEtc(world, [host, ...flags, 'Hand it over']);
  const isOffered = requests.some(({ tools }) => delegateTool(host, tools));
  return { warnings, isOffered, printed: stdout + stderr };
}

describe.concurrent.each(Object.keys(HEADLESS))('%s', (host) => {
  // A host takes seconds to start. Set ALL_OBSTACLES=1 to try more than the first, such as after an upgrade of one.
  test.for(OBSTACLES[host].slice(0, process.env.ALL_OBSTACLES ? undefined : 1))(
    'lacks errand, as setup warns: %s',
    async ([words, change], { world, onTestFinished, expect }) => {
      const { warnings, isOffered, printed } = await setUpAndRun({ world, onTestFinished }, host, change);
      expect(isOffered, printed).toBe(false);
      expect(warnings).toEqual([expect.stringContaining(words)]);
    },
  );

  test("loads errand when setup is silent, and passes it a company's variables", async ({
    world,
    onTestFinished,
    expect,
  }) => {
    const company = {
      AWS_SECRET_ACCESS_KEY: 'not-a-real-aws-key',
      AWS_DEFAULT_REGION: 'eu-north-1',
      AZURE_CLIENT_ID: 'a-client',
      GOOGLE_CLOUD_PROJECT: 'a-project',
      GOOGLE_APPLICATION_CREDENTIALS: '/no/such/file',
      HTTPS_PROXY: 'http://worker:not-a-real-password@127.0.0.1:1',
      NO_PROXY: '127.0.0.1',
      NODE_EXTRA_CA_CERTS: '/dev/null',
      GIT_SSL_CAINFO: '/dev/null',
    };
    const agents = { env: { command: ['sh', '-c', 'env > seen; echo Saved.'], env_allow: ['AWS_*', 'GOOGLE_*'] } };
    const script = ({ tools, turn }) =>
      turn > 0 ? 'Done.' : { tool: delegateTool(host, tools), args: { goal: 'Save it', agent: 'env' } };
    const change = () => {
      NO_OBSTACLES[host](world);
      Object.assign(world.env, company);
      world.write(join(world.errandHome, 'config.yaml'), JSON.stringify({ agents }));
    };
    const { warnings, isOffered, printed } = await setUpAndRun({ world, onTestFinished }, host, change, script);
    expect({ warnings, isOffered }, printed).toEqual({ warnings: [], isOffered: true });
    const expected = Object.entries(company).map((pair) => pair.join('='));
    expect(world.read('seen').split('\n')).toEqual(expect.arrayContaining(expected));
  });
});
