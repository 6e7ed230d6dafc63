import { once } from 'node:events';
import { readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { expect, onTestFinished } from 'vitest';
import { detach, outcomes, runnerOf } from '../recovery/support.ts';
import { gate } from '../support/gate.ts';
import { query, storeFile } from '../support/inspect.ts';
import { test } from '../support/test.ts';

const GIGABYTE = 2 ** 30;
const MOST_MEGABYTES = 300;
const LINES = `yes 'a line of output, about as long as those that a build or a test run prints' | head -c ${GIGABYTE}`;
const ONE_LINE = `head -c ${GIGABYTE} /dev/zero | tr '\\0' x`;
const ENDLESS = "tr '\\0' x < /dev/zero";
const TOO_LONG = { status: 'failed', error: expect.stringContaining('64 MB') };
const COMPLETED = { status: 'completed' };

const acpReply = (id, result) => `echo '${JSON.stringify({ jsonrpc: '2.0', id, result })}'`;
const update = { sessionUpdate: 'agent_message_chunk', content: { type: 'text', text: 'word '.repeat(2000) } };
const chunk = JSON.stringify({ jsonrpc: '2.0', method: 'session/update', params: { sessionId: 's', update } });
const ACP_CHATTER = `read -r _; ${acpReply(1, { protocolVersion: 1 })}
  read -r _; ${acpReply(2, { sessionId: 's' })}
  read -r _; yes '${chunk}' | head -n ${Math.ceil(GIGABYTE / chunk.length)}
  ${acpReply(3, { stopReason: 'end_turn' })}; read -r _`;

const program = (driver, script) => ({ agent: { driver, command: ['sh', '-c', script] } });
const token = (text) => `data: ${JSON.stringify({ choices: [{ delta: { content: text } }] })}\n\n`;

test.for([
  ['a program prints 1 GB', program('command', LINES), COMPLETED],
  ['a program prints one endless line', program('command', ENDLESS), TOO_LONG],
  ['a program prints a line of 1 GB on stderr', program('command', `${ONE_LINE} >&2; echo Done.`), COMPLETED],
  ['an ACP agent prints one endless line', program('acp', ENDLESS), TOO_LONG],
  ['an ACP agent says 1 GB', program('acp', ACP_CHATTER), COMPLETED],
  ['a shell command prints 1 GB', { shell: LINES }, COMPLETED],
  ['a shell command prints a line of 1 GB', { shell: ONE_LINE }, COMPLETED],
  ['a check prints 1 GB', { verify: LINES }, COMPLETED],
  ['a model server sends one endless line', { sends: 'x'.repeat(65_536) }, { exit_reason: 'provider_error' }],
  [
    'a model server sends tokens without end',
    { sends: token('word '.repeat(2000)) },
    { exit_reason: 'provider_error' },
  ],
])('%s', async ([name, { agent, shell, verify, sends }, expected], { world, model }) => {
  const bystander = gate('Unharmed.');
  await model({ Flood: shell ? [{ shell }, 'Done.'] : 'Done.', Bystander: [bystander] });
  world.write(join(world.errandHome, 'config.yaml'), JSON.stringify({ agents: agent ? { flooder: agent } : {} }));
  const flood = { goal: 'Flood', verify, agent: agent && 'flooder', base_url: sends && (await serveEndlessly(sends)) };
  const { tasks } = await detach(world, [flood, { goal: 'Bystander' }]);
  const { runner } = await runnerOf(world, tasks[0]);
  const peak = () => Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${runner.pid}/status`, 'utf8'))[1]) / 1024;

  const hasEnded = () => query(world, 'SELECT 1 FROM tasks WHERE ended_at IS NOT NULL').length > 0;
  await expect.poll(() => hasEnded() || peak() > MOST_MEGABYTES, { timeout: 200_000, interval: 200 }).toBe(true);
  console.log(`${name}: the runner's peak was ${peak().toFixed(0)} MB`);
  expect(peak()).toBeLessThan(MOST_MEGABYTES);
  bystander.open();
  expect(await outcomes(world, tasks[0])).toMatchObject([expected]);
  expect(await outcomes(world, tasks[1])).toMatchObject([{ summary: 'Unharmed.' }]);
  expect(statSync(storeFile(world)).size).toBeLessThan(64 << 20);
});

async function serveEndlessly(text) {
  const server = createServer((_, response) => {
    const source = new Readable({ read: () => source.push(text) });
    source.pipe(response.writeHead(200, { 'content-type': 'text/event-stream' }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/v1`;
}
