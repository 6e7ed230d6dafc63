// The real terminal interfaces are woken when their background work ends. callers.test.ts covers their headless runs.

import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { describe } from 'vitest';
import { processTable } from '../../src/processes/process-table.ts';
import { connect } from '../../src/store/sqlite.ts';
import { openInterface } from '../support/agents/interfaces.ts';
import { NOTICE, useWakeableHost } from '../support/agents/waking.ts';
import { test } from '../support/test.ts';

/** In its default mode, Claude Code has the model judge the start of a subagent. */
const ARGUMENTS = { claude: ['--permission-mode', 'acceptEdits'] };
const NEW_SESSION = { claude: '/clear', codex: '/new', opencode: '/new' };

/** The world's MCP servers and hooks, which are all that can wake a session. */
function wakers(world) {
  const homeOf = processTable.variableReader('HOME');
  return execFileSync('ps', ['axww', '-o', 'pid=,command='], { encoding: 'utf8' })
    .split('\n')
    .filter((line) => /mcp --host|errand-claude-hook/.test(line) && homeOf(Number.parseInt(line, 10)) === world.home);
}

const noticesIn = (request) => [...JSON.stringify(request.body).matchAll(NOTICE)].map(([, id]) => id);

async function start(terminal, name) {
  await terminal.say(`Start ${name} now`);
  await terminal.shows(`Started ${name}, may rest`);
}

describe.concurrent.each(['claude', 'codex', 'opencode'])('%s', (host) => {
  test('delegates in the background, goes idle, is woken once and fetches the result', async ({ world, expect }) => {
    const { notices, requests, finish } = await useWakeableHost(world, host);
    const terminal = await openInterface(world, host, { args: ARGUMENTS[host] });
    const finishAndHear = async (name) => {
      const { batch_id } = await finish(name);
      await terminal.shows(`Heard: ${name} is done`);
      return batch_id;
    };

    // A session that fetches an outcome by itself is not woken for it.
    await terminal.say('Collect alpha now');
    await terminal.shows('Heard: alpha is done');

    if (host === 'opencode') {
      terminal.press('Tab');
      await terminal.shows('Plan ·');
    }
    await start(terminal, 'beta');
    const beta = await finishAndHear('beta');
    if (host === 'opencode') {
      expect(notices[0].request.lastPrompt).toMatch(/plan mode/i);
      expect(notices[0].request.lastPrompt).not.toMatch(/from plan to build/i);
    }

    // The person interrupts a later turn.
    await start(terminal, 'gamma');
    await terminal.say('Ponder life now');
    await expect.poll(() => requests.at(-1).pings).toBeGreaterThan(0);
    const pondering = requests.at(-1);
    terminal.press('Escape');
    if (host === 'opencode') await terminal.shows('again to interrupt').then(() => terminal.press('Escape'));
    await expect.poll(() => pondering.closed).toBe(true);
    const gamma = await finishAndHear('gamma');
    expect(noticesIn(requests.at(-1))).toEqual([beta, gamma]);
    // Claude Code has put the interrupted prompt back into the input, and the wake-up has left it there.
    if (host === 'claude') await terminal.shows(/─\n❯\sPonder life now/).then(() => terminal.press('C-u'));

    // A new session hears only of its own work. Of the three, only OpenCode keeps the earlier session open.
    await start(terminal, 'delta');
    await terminal.say(NEW_SESSION[host]);
    await expect.poll(terminal.screen).not.toContain('Started delta');
    if (host === 'opencode') {
      terminal.press('Tab');
      await terminal.shows('Build ·');
    }
    await start(terminal, 'epsilon');
    const { batch_id: delta } = await finish('delta');
    if (host === 'opencode') await expect.poll(() => notices.length).toBe(3);
    const epsilon = await finishAndHear('epsilon');
    expect(noticesIn(notices.at(-1).request)).toEqual([epsilon]);

    // A subagent of the host is told to wait. If it does not, the session that it belongs to is woken.
    const subcontracted = [];
    if (host !== 'codex') {
      await terminal.say('Subcontract eta now');
      const subagentsReply = () => requests.findLast(({ prompt }) => prompt.includes('Take eta now'))?.results[0];
      await expect.poll(subagentsReply).toContain('Make the call in `next` to wait');
      await terminal.shows('Subcontracted eta');
      subcontracted.push(await finishAndHear('eta'));
    }

    await start(terminal, 'zeta');
    expect(wakers(world)).not.toEqual([]);
    expect(await terminal.quit()).toBe(0);
    // Codex's daemon would by default keep the server for a minute.
    await expect.poll(() => wakers(world), { timeout: 40_000 }).toEqual([]);
    await finish('zeta');
    expect(notices.map(({ id }) => id)).toEqual([
      beta,
      gamma,
      ...(host === 'opencode' ? [delta] : []),
      epsilon,
      ...subcontracted,
    ]);
  });
});

test.concurrent('codex without its daemon is woken too, and finds no wake-up left at its next resume', async ({
  world,
  expect,
}) => {
  const { notices, finish } = await useWakeableHost(world, 'codex');
  const terminal = await openInterface(world, 'codex', { args: ['--no-daemon'] });
  await start(terminal, 'alpha');
  await start(terminal, 'beta');
  await finish('alpha');
  await terminal.shows('Heard: alpha is done');

  // Codex has just looked at its queue, and looks again in ten seconds. The person quits in between.
  const queue = connect(join(world.home, '.codex/queue_1.sqlite'), { readOnly: true });
  world.onDestroy(() => queue.close());
  const queued = () => queue.prepare('SELECT 1 FROM queued_items').all().length;
  await finish('beta');
  await expect.poll(() => queued() + notices.length).toBe(2);
  await terminal.quit();
  await expect.poll(() => wakers(world)).toEqual([]);
  expect(queued()).toBe(0);
});

test.concurrent('claude tells its model to wait if a project switches hooks off', async ({ world }) => {
  await useWakeableHost(world, 'claude');
  world.write('.claude/settings.json', '{ "disableAllHooks": true }');
  const terminal = await openInterface(world, 'claude');
  await terminal.say('Start alpha now');
  await terminal.shows('Started alpha, must wait');
});
