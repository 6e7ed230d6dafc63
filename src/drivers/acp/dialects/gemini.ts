import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { DriverContext } from '../../../core/driver.ts';
import { mayDelegate } from '../../../core/task.ts';
import { at, sumAt, textAt } from '../../shared/fields.ts';
import { chosenKey, programSecrets, userHome, writeForProgram } from '../../shared/keys.ts';
import { TranscriptFile } from '../../shared/transcript.ts';
import { sumUsage, type Usage } from '../../shared/usage.ts';
import type { Dialect, Ledger } from '../dialect.ts';
import { shellWithout } from './common.ts';

const EDITS = 'toolName = ["write_file", "replace"]';
const MCP_TOOLS = 'toolName = "*"\nmcpName = "*"';
/** Gemini CLI does not pass on that a reply ran into the models' limit of 65,536 tokens. Only its size tells. */
const FULL_REPLY_TOKENS = 65_500;

export const gemini: Dialect = {
  login: 'Run "gemini" and sign in, or set GEMINI_API_KEY.',
  // A cancel, or a second prompt, makes it forget the whole turn so far.
  steering: 'afterwards',
  asksFirst: true,
  hidesBrokenStreams: true,
  ownRefusal(output) {
    const path = /Path not in workspace: Attempted path "(.*?)"/.exec(output)?.[1];
    return (
      path && `Gemini CLI's file tools do not reach ${path}. A command may read it, or write it with access: full.`
    );
  },
  toolName: ({ id }) => id.replace(/__.*/, ''),

  async launch(context) {
    const { agent, folder, worktree } = context;
    const home = geminiHome(context);
    const secrets = await programSecrets(context, {
      vendor: ['GEMINI_*', 'GOOGLE_API_KEY', 'GOOGLE_APPLICATION_CREDENTIALS', 'GOOGLE_CLOUD_ACCESS_TOKEN'],
      userFiles: [join(home, 'settings.json')],
      projectFiles: ['.gemini/settings.json'],
    });
    const key = chosenKey(context);
    return {
      command: [
        ...(agent.command ?? []),
        ...['--acp', '--approval-mode', 'default'],
        // Naming a policy would otherwise put the user's own out of use.
        ...['--policy', join(home, 'policies')],
        ...['--policy', await writeForProgram(context, 'gemini-policy.toml', policyOf(context))],
        // Its file tools reach only its own folder, and the task may write all of its worktree.
        ...(worktree && worktree.path !== folder ? [`--include-directories=${worktree.path}`] : []),
        ...(agent.model ? [`--model=${agent.model.replace(/^google\//, '')}`] : []),
      ],
      env: {
        GEMINI_CLI_NO_RELAUNCH: 'true',
        // `--skip-trust` is read only after the settings, so the project's own would be left out.
        GEMINI_CLI_TRUST_WORKSPACE: 'true',
        ...(agent.base_url && { GOOGLE_GEMINI_BASE_URL: agent.base_url.replace(/\/v1(beta)?\/?$/, '') }),
        ...(key && { GEMINI_API_KEY: key, GOOGLE_API_KEY: undefined }),
        ...(await shellWithout(context, [...secrets, 'GEMINI_API_KEY'], 'GEMINI_CLI')),
      },
      secrets,
      confine: true,
      state: [home],
      // On SIGTERM it kills its tool, tells the model so, and carries on.
      stopsOnlyIfKilled: true,
    };
  },

  ledger(context, sessionId) {
    // A message is written again whenever it gains a part, so entries count by their id.
    const replies = new Map<string, Usage>();
    const ledger: Ledger = { size: 0, usage: {} };
    const file = new TranscriptFile(
      () => findTranscript(context, sessionId),
      (entry) => {
        if (textAt(entry, 'type') !== 'gemini') return;
        ledger.size++;
        ledger.model = textAt(entry, 'model') || ledger.model;
        const usage = usageOf(at(entry, 'tokens'));
        replies.set(textAt(entry, 'id'), usage);
        ledger.lastReply = { text: '', truncated: (usage.output ?? 0) >= FULL_REPLY_TOKENS };
      },
    );
    return () =>
      file.read().then(() => (ledger.size ? { ...ledger, usage: sumUsage([...replies.values()]) } : undefined));
  },
};

function geminiHome(context: DriverContext): string {
  return join(context.env.GEMINI_CLI_HOME || userHome(context), '.gemini');
}

/** Priority 350 outranks what the user's settings allow, and yields to what they exclude. */
function policyOf({ spec }: DriverContext): string {
  const rule = (match: string, decision: string, priority: number) =>
    `[[rule]]\n${match}\ndecision = "${decision}"\npriority = ${priority}\n`;
  const rules = {
    read: [
      ...[EDITS, 'toolName = "run_shell_command"', MCP_TOOLS].map((match) => rule(match, 'ask_user', 998)),
      rule(`${MCP_TOOLS}\ntoolAnnotations = { readOnlyHint = true }`, 'allow', 999),
    ],
    write: [rule(EDITS, 'ask_user', 350)],
    full: [],
  };
  // Plan mode waits for a person.
  const off = ['enter_plan_mode', 'ask_user', ...(mayDelegate(spec) ? [] : ['invoke_agent'])];
  return [...rules[spec.settings.access], rule(`toolName = ${JSON.stringify(off)}`, 'deny', 999)].join('\n');
}

async function findTranscript(context: DriverContext, sessionId: string): Promise<string | undefined> {
  const projects = join(geminiHome(context), 'tmp');
  for (const project of await readdir(projects)) {
    const chats = join(projects, project, 'chats');
    const names = await readdir(chats).catch(() => []);
    const name = names.find((one) => one.endsWith(`-${sessionId.slice(0, 8)}.jsonl`));
    if (name) return join(chats, name);
  }
  return undefined;
}

function usageOf(tokens: unknown): Usage {
  return {
    requests: 1,
    input: sumAt(tokens, 'input'),
    cachedInput: sumAt(tokens, 'cached'),
    output: sumAt(tokens, 'output', 'thoughts'),
  };
}
