import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { DriverContext } from '../../../core/driver.ts';
import { mayDelegate } from '../../../core/task.ts';
import { at, sumAt, textAt } from '../../shared/fields.ts';
import { chosenKey, programSecrets, userHome, writeForProgram } from '../../shared/launch-settings.ts';
import { TranscriptFileReader } from '../../shared/transcript-file.ts';
import { sumUsage, type Usage } from '../../shared/usage.ts';
import type { Dialect, SessionRecord } from './dialect.ts';
import { hideSecretsFromBash } from './dialect.ts';

const EDITS = 'toolName = ["write_file", "replace"]';
const MCP_TOOLS = 'toolName = "*"\nmcpName = "*"';
/** Gemini CLI does not report that a response hit the models' limit of 65,536 tokens, so errand goes by its size. */
const TRUNCATED_AT_TOKENS = 65_500;

export const gemini: Dialect = {
  loginAdvice: 'Run "gemini" and sign in, or set GEMINI_API_KEY.',
  // A cancel, or a second prompt, makes Gemini CLI forget the whole turn so far.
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
        // Any `--policy` flag switches off the user's own policies, so they are named too.
        ...['--policy', join(home, 'policies')],
        ...['--policy', await writeForProgram(context, 'gemini-policy.toml', policyOf(context))],
        // Gemini CLI's file tools reach only the folder that it starts in, but the task may write all of its worktree.
        ...(worktree && worktree.path !== folder ? [`--include-directories=${worktree.path}`] : []),
        ...(agent.model ? [`--model=${agent.model.replace(/^google\//, '')}`] : []),
      ],
      env: {
        GEMINI_CLI_NO_RELAUNCH: 'true',
        // The `--skip-trust` flag takes effect after the settings are loaded, so it would leave out the project's
        // settings.
        GEMINI_CLI_TRUST_WORKSPACE: 'true',
        ...(agent.base_url && { GOOGLE_GEMINI_BASE_URL: agent.base_url.replace(/\/v1(beta)?\/?$/, '') }),
        ...(key && { GEMINI_API_KEY: key, GOOGLE_API_KEY: undefined }),
        ...(await hideSecretsFromBash(context, [...secrets, 'GEMINI_API_KEY'], 'GEMINI_CLI')),
      },
      secrets,
      confine: true,
      state: [home],
      // On SIGTERM, Gemini CLI kills the running tool, tells the model so, and carries on.
      stopsOnlyIfKilled: true,
    };
  },

  recordReader(context, sessionId) {
    // Gemini CLI writes a message again whenever it gains a part, so usage is counted once for each message id.
    const usageById = new Map<string, Usage>();
    const record: SessionRecord = { size: 0, usage: {} };
    const file = new TranscriptFileReader(
      () => findTranscript(context, sessionId),
      (entry) => {
        if (textAt(entry, 'type') !== 'gemini') return;
        record.size++;
        record.model = textAt(entry, 'model') || record.model;
        const usage = usageOf(at(entry, 'tokens'));
        usageById.set(textAt(entry, 'id'), usage);
        record.lastResponse = { text: '', truncated: (usage.output ?? 0) >= TRUNCATED_AT_TOKENS };
      },
    );
    return async () => {
      await file.read();
      return record.size > 0 ? { ...record, usage: sumUsage([...usageById.values()]) } : undefined;
    };
  },
};

function geminiHome(context: DriverContext): string {
  return join(context.env.GEMINI_CLI_HOME || userHome(context), '.gemini');
}

/**
 * Writes the task's access as a Gemini CLI policy. A rule of priority 350 overrides the tools that the user's settings
 * allow, but not the tools that they exclude.
 */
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
  const disabledTools = ['enter_plan_mode', 'ask_user', ...(mayDelegate(spec) ? [] : ['invoke_agent'])];
  return [...rules[spec.settings.access], rule(`toolName = ${JSON.stringify(disabledTools)}`, 'deny', 999)].join('\n');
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
