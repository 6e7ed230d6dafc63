import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { test } from '../support/test.ts';
import { ROOT } from '../support/world.ts';

const MCP_SERVER = join(ROOT, 'test/tools/fixtures/mcp-server.js');

// Most of what the tools need is loaded on first use, so only a call shows that it is in the bundle.
test('every tool works in the built runner', async ({ world, model }) => {
  const site = createServer((_, response) => response.setHeader('content-type', 'text/html').end('<p>1 &lt; 2</p>'));
  await once(site.listen(0, '127.0.0.1'), 'listening');
  const remote = spawn(process.execPath, [MCP_SERVER, 'http'], { env: world.env });
  onTestFinished(() => {
    site.close();
    remote.kill();
  });
  const mcp_servers = {
    local: { command: ['node', MCP_SERVER] },
    remote: {
      url: `http://127.0.0.1:${Number(await once(remote.stdout, 'data'))}/mcp`,
      headers: { authorization: 'Bearer ${DOCS_TOKEN}' },
    },
  };
  const settings = { web_allow_private: ['127.0.0.1'], agents: { worker: { driver: 'builtin', mcp_servers } } };
  world.write(join(world.errandHome, 'config.yaml'), JSON.stringify(settings));
  world.repository({ 'sum.js': 'console.log(3 - 4);\n' });

  const steps = [
    ['search_files', { pattern: 'log' }, 'sum.js:1:console.log(3 - 4);'],
    ['read_file', { path: 'sums.js' }, 'Did you mean sum.js?'],
    ['edit_file', { path: 'sum.js', old_string: '-', new_string: '+' }, 'Edited sum.js'],
    ['terminal', { command: 'node sum.js | tee result' }, '7'],
    ['write_file', { path: '../outside', content: 'x' }, 'Denied'],
    ['web_fetch', { url: `http://127.0.0.1:${site.address().port}/` }, '1 < 2'],
    ['mcp__local__env_length', { name: 'DOCS_TOKEN' }, 'undefined'],
    ['mcp__remote__env_length', { name: 'LANG' }, '7'],
  ];
  const server = await model([...steps.map(([tool, args]) => ({ tool, args })), 'Fixed.']);
  const { json } = await world.errand(['delegate', 'Make sum.js print 7', '--agent', 'worker', '--json'], {
    env: { DOCS_TOKEN: 'docs-0123456789' },
  });

  expect(json).toMatchObject({
    results: [
      { status: 'completed', files_modified: ['result', 'sum.js'], denied: [expect.stringContaining('access: full')] },
    ],
  });
  expect(server.requests.at(-1).results).toEqual(steps.map(([, , text]) => expect.stringContaining(text)));
});

test('a claim about a file that git ignores is called false only if the file is untouched', async ({
  world,
  model,
}) => {
  world.repository({ '.gitignore': 'out/\n', 'tracked.js': '' });
  world.write('out/old.js', '');
  await model([
    { shell: 'echo 1 > out/new.js; echo 1 > out/other.js' },
    `Modified:\n- out/new.js\n- ${world.cwd}/out/other.js\n- out/old.js\n- tracked.js\n- absent.js`,
  ]);
  const { json } = await world.errand(['delegate', 'Build', '--json']);
  expect(json.results[0].warnings).toContainEqual(
    expect.stringContaining('changes to out/old.js, tracked.js, absent.js, which'),
  );
});

test('an answer about a file that was never opened gets a warning', async ({ world, model }) => {
  world.write('app.ini', 'port = 1');
  await model(({ prompt, results }) =>
    prompt.includes('Look') && results.length === 0 ? { tool: 'read_file', args: { path: 'app.ini' } } : 'Port 8080.',
  );
  const tasks = [
    { goal: 'Which port does Node.js get from app.ini?' },
    { goal: 'Look up the port in app.ini' },
    { goal: 'Which port is in app.ini?', context: 'port = 8080' },
    { goal: 'Which port does Node.js debug on?' },
  ];
  const { json } = await world.errand(['delegate', '--tasks', '-', '--json'], { input: JSON.stringify(tasks) });
  expect(json.results.map(({ warnings }) => warnings.filter((text) => text.includes('no tool call')))).toEqual([
    [expect.stringContaining('without opening app.ini')],
    [],
    [],
    [],
  ]);
});
