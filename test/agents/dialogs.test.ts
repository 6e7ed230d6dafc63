import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import { openInterface } from '../support/agents/interfaces.ts';
import { HEADLESS, useRealAgents } from '../support/agents/real.ts';
import { test } from '../support/test.ts';

const DELEGATE = { tool: 'mcp__errand__delegate_task', args: { goal: 'Do the work', agent: 'claude' } };

/** Sets up the host, and a Claude Code worker whose user has a rule to ask before `touch`. */
async function prepare({ world, model }, host, script) {
  const { url } = await model(script);
  useRealAgents(world, url, [host, 'claude']);
  world.write(join(world.home, '.claude/settings.json'), JSON.stringify({ permissions: { ask: ['Bash(touch:*)'] } }));
  world.write(join(world.errandHome, 'config.yaml'), 'approval_wait: 10m\n');
  expect((await world.errand(['setup', host])).code).toBe(0);
}

/** A host's model that delegates, and waits until a reply matches `end`. It then says the match. */
function waitingFor(end) {
  return ({ results, tools }) => {
    const call = ({ tool, args }) => ({ tool: tools.find((name) => tool.endsWith(name)) ?? tool, args });
    const reply = results.at(-1)?.replace(/\\+"/g, '"');
    if (reply === undefined) return call(DELEGATE);
    const next = /"tool":"wait_task","arguments":(\{.*?\})/.exec(reply);
    if (end.test(reply) || !next) return `Heard: ${end.exec(reply)?.[0] ?? reply}`;
    return call({ tool: 'mcp__errand__wait_task', args: JSON.parse(next[1]) });
  };
}

/** Each step is the keys to press, and what the dialog shows once it has taken them. */
const STEPS = {
  claude: (choice, label) => [
    [['Right'], 'Leave it in the inbox'],
    ...['Approve', 'Deny'].slice(0, choice).map((option) => [['Down'], `❯ ◯ ${option}`]),
    [['Space'], `▸ ${label}`],
    [['Down'], 'Type something'],
  ],
  codex: (choice) => [[[`${choice + 1}`], 'Field 2/2']],
};

async function answer(terminal, host, choice, label, reason?) {
  for (const [keys, shown] of STEPS[host](choice, label)) {
    terminal.press(...keys);
    await terminal.shows(shown);
  }
  if (reason) await terminal.say(reason);
  else terminal.press('Enter');
  if (host !== 'claude') return;
  await terminal.shows('❯ Accept');
  terminal.press('Enter');
}

test.concurrent.for(['claude', 'codex'])(
  "the user approves one call and denies another in %s's own dialog, on a small terminal",
  async (host, { world, model }) => {
    const longest = `touch approved # ${'x'.repeat(189)} END`;
    await prepare({ world, model }, host, {
      'Hand it over': waitingFor(/Told: Not today/),
      'Do the work': [
        { shell: longest },
        { shell: 'touch denied' },
        ({ results }) => `Told: ${/Not today/.exec(results[1])}`,
      ],
    });
    const terminal = await openInterface(world, host, { columns: 80, rows: 24 });
    await terminal.say('Hand it over');

    const screen = await terminal.shows('x END');
    expect(screen.replace(/↩\s+/g, '')).toContain(`> ${longest}`);
    await answer(terminal, host, 1, 'Approve');
    await terminal.shows('> touch denied');
    await answer(terminal, host, 2, 'Deny', 'Not today');
    await terminal.shows('Heard: Told: Not today');
    expect(['approved', 'denied'].filter(world.exists)).toEqual(['approved']);
    await terminal.quit();
  },
);

// Claude Code and Codex cancel a dialog when they run headless. With full access, Codex declines it.
test.concurrent.for([
  ['claude', []],
  ['codex', ['--dangerously-bypass-approvals-and-sandbox']],
])('%s %j, with nobody to ask, leaves the approval in the inbox', async ([host, flags], { world, model }) => {
  await prepare({ world, model }, host, {
    'Hand it over': waitingFor(/"state":"\w+"/),
    'Do the work': [{ shell: 'touch approved' }, 'Done.'],
  });
  const run = promisify(execFile)(host, [...HEADLESS[host], ...flags, 'Hand it over'], world);
  run.child.stdin.end();
  expect((await run).stdout).toContain('Heard: "state":"pending"');
  expect((await world.errand(['inbox', '--json'])).json.items).toMatchObject([{ detail: 'touch approved' }]);
});
