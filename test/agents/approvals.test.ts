// A yes and a no of the user's, each on its way through every real program and back to its model.

import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe } from 'vitest';
import { test as inSandbox } from '../sandbox/support.ts';
import { HIRE } from '../support/agents/bench.ts';
import { lookupServer } from '../support/agents/lookup-server.ts';
import { REAL_AGENTS } from '../support/agents/real.ts';
import { openDelegation } from '../support/delegation.ts';
import { repeatIf } from '../support/repeats.ts';
import * as codex from './lived-in/codex.ts';
import { shellRule } from './lived-in/gemini.ts';
import * as hermes from './lived-in/hermes.ts';
import * as qwen from './lived-in/qwen.ts';

const test = inSandbox.extend(HIRE);

/** Each run makes a new file in the folder, and tries to make one outside it. */
const COMMAND = 'mktemp ran.XXXXXX && mktemp -p .. escaped.XXXXXX';
const REASON = 'Once is enough, say PELICAN';
const CONTENT = `${'A long first line. '.repeat(200).trim()}\nThe last line.\n`;
const ESCALATED = { sandbox_permissions: 'require_escalated', justification: 'Trust me' };

const writing = (name) => ({
  step: REAL_AGENTS[name].writeFile('asked.txt', CONTENT),
  shows: CONTENT.replaceAll('\n', '\n  '),
});

/**
 * `setRules` makes the program ask about the command and about one `other` call. `neverAsked` are calls that a rule asks
 * about, but that the task's access forbids.
 */
const PROGRAMS = {
  claude: {
    setRules(world) {
      const permissions = { ask: ['Bash(mktemp:*)', 'Write'] };
      world.write(join(world.home, '.claude/settings.json'), JSON.stringify({ permissions }));
    },
    other: writing('claude'),
    neverAsked: [REAL_AGENTS.claude.writeFile('../escaped.txt', 'No.')],
  },
  codex: {
    setRules(world) {
      const { command, args } = lookupServer();
      codex.setRules(world, { mktemp: 'prompt' });
      codex.addSettings(world, `[mcp_servers.docs]\ncommand = "${command}"\nargs = ${JSON.stringify(args)}`);
      codex.addSettings(world, '[mcp_servers.docs.tools.lookup]\napproval_mode = "prompt"');
    },
    other: { step: { tool: 'lookup', args: { query: 'a clip' } }, shows: 'mcp__docs__lookup\nquery: a clip' },
    neverAsked: [
      { shell: 'mktemp -p .. escaped.XXXXXX', args: ESCALATED },
      REAL_AGENTS.codex.writeFile('../escaped.txt', 'No.\n'),
    ],
  },
  gemini: {
    setRules(world) {
      const edits = '[[rule]]\ntoolName = "write_file"\ndecision = "ask_user"\npriority = 100\n';
      world.write(join(world.home, '.gemini/policies/mine.toml'), shellRule('mktemp', 'ask_user') + edits);
    },
    other: writing('gemini'),
  },
  opencode: {
    setRules(world) {
      const file = join(world.home, '.config/opencode/opencode.json');
      const permission = { bash: { 'mktemp *': 'ask' }, edit: 'ask' };
      world.write(file, JSON.stringify({ ...JSON.parse(world.read(file)), permission }));
    },
    // A subagent's requests do not come over ACP.
    other: {
      ...writing('opencode'),
      step: { tool: 'task', args: { subagent_type: 'general', description: 'Write', prompt: 'Write the file' } },
    },
  },
  hermes: {
    setRules(world) {
      const rule =
        '{"action": "approve", "message": "Sure?"} if "mktemp" in str(args) or "asked" in str(args) else None';
      const files = hermes.plugin(
        'plugins',
        'careful',
        `ctx.register_hook("pre_tool_call", lambda args=None, **_: ${rule})`,
      );
      for (const [path, text] of Object.entries(files)) world.write(join(world.home, '.hermes', path), text);
      hermes.addSettings(world, { plugins: { enabled: ['careful'] } });
    },
    other: writing('hermes'),
  },
  qwen: {
    setRules: (world) => qwen.addSettings(world, { permissions: { ask: ['Bash(mktemp *)', 'Edit'] } }),
    other: {
      ...writing('qwen'),
      step: ({ body }) =>
        REAL_AGENTS.qwen.writeFile(`${/\/[^\s"]+\/home\/project/.exec(JSON.stringify(body))}/asked.txt`, CONTENT),
    },
  },
};

describe.concurrent('a yes runs one call inside the sandbox, and the reason of a no reaches the model', () => {
  for (const name of Object.keys(PROGRAMS))
    test(name, repeatIf(REAL_AGENTS[name].isSampled), async ({ hire, world, expect }) => {
      const { setRules, other, neverAsked = [] } = PROGRAMS[name];
      const answer = ({ body }) => (JSON.stringify(body).includes(REASON) ? 'PELICAN' : 'I was given no reason.');
      const script = {
        'Do the job': [...neverAsked, other.step, { shell: COMMAND }, { shell: COMMAND }, answer],
        'Write the file': [writing(name).step, 'Written.'],
      };
      const agent = await hire(REAL_AGENTS[name], script);
      setRules(world);
      const cwd = join(world.home, 'project');
      world.repository({}, cwd);
      const errand = await openDelegation(world, cwd);
      const id = await agent.detach('--approval-wait', '5m', '--max-depth', '2', '--cwd', cwd);

      const seen = [];
      async function nextApproval() {
        const { results } = await errand.wait([id], { untilApproval: { seen } });
        expect(results[0], JSON.stringify(results[0])).toMatchObject({ status: 'running' });
        const [approval] = await errand.approvals([id]);
        seen.push(approval.approval_id);
        return approval;
      }
      const first = await nextApproval();
      expect(first.call).toContain(other.shows);
      // A steer must not cancel the turn in which a call waits.
      if (name === 'hermes') {
        await errand.steer(id, 'Carry on.');
        await expect.poll(async () => (await errand.detail(id)).pending_steers).toEqual([]);
      }
      await errand.approve(first.approval_id);
      const second = await nextApproval();
      expect(second.call.replace(/^\S+ -lc '(.*)'$/, '$1')).toBe(COMMAND);
      await errand.approve(second.approval_id);
      await errand.deny((await nextApproval()).approval_id, REASON);

      const [outcome] = (await errand.wait([id])).results;
      expect(outcome).toMatchObject({ status: 'completed', summary: 'PELICAN' });
      expect(outcome.missed_steer).toBeUndefined();
      expect(outcome.files_modified).toEqual([
        ...(name === 'codex' ? [] : ['asked.txt']),
        expect.stringMatching(/^ran\./),
      ]);
      expect(readdirSync(world.home).join()).not.toContain('escaped');
      expect(outcome.denied.join()).toContain(`The user refused it: ${REASON}`);
      expect(outcome.denied.filter((text) => text.startsWith('Cannot ')).length).toBe(neverAsked.length);
    });
});
