import { join, resolve } from 'node:path';
import type { DriverContext } from '../../../core/driver.ts';
import { isRecord } from '../../../core/json.ts';
import { mayDelegate } from '../../../core/task.ts';
import { findProgram } from '../../../processes/programs.ts';
import type { Connection } from '../../../store/sqlite.ts';
import { at, numberAt, parseObject, sumAt, textAt } from '../../shared/fields.ts';
import { chosenKey, NO_KEY, programSecrets, userHome } from '../../shared/keys.ts';
import { sumUsage, type Usage } from '../../shared/usage.ts';
import type { Dialect, Ledger } from '../dialect.ts';
import { peek, providerKeys, shellWithout } from './common.ts';

const KEY_VARIABLE = 'ERRAND_OPENCODE_API_KEY';
const SETTINGS_FILES = ['opencode.json', 'opencode.jsonc'];
const FOLDERS = { CONFIG: '.config', DATA: '.local/share', STATE: '.local/state', CACHE: '.cache' };

export const opencode: Dialect = {
  login: 'Run "opencode auth login", or set the key of its model\'s provider.',
  steering: 'join',
  asksFirst: true,
  announcesTools: true,
  // A resumed session would otherwise keep its earlier model.
  sessionModel: (context) => (context.session === undefined ? undefined : modelOf(context)),

  async launch(context) {
    const { agent, env, folder } = context;
    const secrets = await programSecrets(context, {
      vendor: ['OPENCODE_*', ...providerKeys(context)],
      userFiles: [...SETTINGS_FILES.map((name) => join(folderOf(context, 'CONFIG'), name)), env.OPENCODE_CONFIG ?? ''],
      projectFiles: SETTINGS_FILES,
    });
    const key = chosenKey(context);
    const hiding = await shellWithout(context, [...secrets, ...(key ? [KEY_VARIABLE] : [])], 'OPENCODE');
    const bash = 'BASH_ENV' in hiding ? findProgram('bash', { env, cwd: folder }) : undefined;
    const settings = merge(parseObject(env.OPENCODE_CONFIG_CONTENT ?? ''), await settingsOf(context, key));
    return {
      command: [...(agent.command ?? []), 'acp'],
      env: {
        OPENCODE_CONFIG_CONTENT: JSON.stringify(settings),
        [KEY_VARIABLE]: key,
        ...hiding,
        ...(bash && { SHELL: bash }),
      },
      secrets,
      confine: true,
      state: (['CONFIG', 'DATA', 'STATE', 'CACHE'] as const).map((kind) => folderOf(context, kind)),
    };
  },

  // Over the protocol it tells only its last request's usage, and neither a cut reply nor a retried one.
  ledger(context, sessionId) {
    const file = resolve(folderOf(context, 'DATA'), context.env.OPENCODE_DB || 'opencode.db');
    return async () => peek(file, (database) => readLedger(database, sessionId));
  },
};

function folderOf(context: DriverContext, kind: keyof typeof FOLDERS): string {
  return join(context.env[`XDG_${kind}_HOME`] || join(userHome(context), FOLDERS[kind]), 'opencode');
}

function modelOf({ agent }: DriverContext): string | undefined {
  return agent.base_url && agent.model ? `errand/${agent.model}` : agent.model;
}

async function settingsOf(context: DriverContext, key: string | undefined): Promise<object> {
  const { agent, spec, processes } = context;
  const { access } = spec.settings;
  return {
    ...(agent.model && { model: modelOf(context) }),
    ...providerSettings(context, key),
    permission: {
      // The name of every MCP tool has an underscore in it.
      ...(access === 'read' && { '*_*': 'ask', bash: 'ask', edit: 'ask' }),
      ...(access === 'write' && !(await processes.canConfine()) && { edit: 'ask' }),
      ...(!mayDelegate(spec) && { task: 'deny' }),
      question: 'deny',
    },
    // Otherwise a refusal ends its turn with no answer.
    experimental: { continue_loop_on_deny: true },
  };
}

function providerSettings({ agent }: DriverContext, key: string | undefined): object {
  const apiKey = key ? `{env:${KEY_VARIABLE}}` : NO_KEY;
  if (!agent.base_url && !key) return {};
  if (!agent.model) throw new Error(`The agent "${agent.name}" needs a model to go with its base_url or api_key_env.`);
  if (!agent.base_url) return { provider: { [agent.model.replace(/\/.*/, '')]: { options: { apiKey } } } };
  const options = { baseURL: agent.base_url, apiKey };
  return {
    provider: { errand: { npm: '@ai-sdk/openai-compatible', options, models: { [agent.model]: {} } } },
    small_model: `errand/${agent.model}`,
  };
}

function merge(base: unknown, over: unknown): unknown {
  if (!isRecord(base) || !isRecord(over)) return over;
  return { ...base, ...Object.fromEntries(Object.entries(over).map(([key, value]) => [key, merge(base[key], value)])) };
}

function readLedger(database: Connection, sessionId: string): Ledger {
  const family = 'session_id IN (SELECT id FROM session WHERE id = ?1 OR parent_id = ?1)';
  const replies = database
    .prepare(`SELECT id, session_id, data FROM message WHERE ${family} AND data ->> 'role' = 'assistant' ORDER BY id`)
    .all(sessionId)
    .map((row) => ({ row, data: parseObject(textAt(row, 'data')) }));
  const last = replies.findLast(({ row }) => at(row, 'session_id') === sessionId);
  const finished = replies.filter(({ data }) => at(data, 'finish'));
  const answered = database
    .prepare('SELECT time_created FROM message WHERE id = ?')
    .get(textAt(last?.data, 'parentID'));
  return {
    answering: numberAt(answered, 'time_created'),
    size: finished.length,
    usage: sumUsage(finished.map(({ data }) => usageOf(data))),
    model: textAt(last?.data, 'modelID') || undefined,
    lastReply: last && {
      text: lastAttempt(database, textAt(last.row, 'id')),
      truncated: at(last.data, 'finish') === 'length',
      errorStatus: numberAt(last.data, 'error.data.statusCode'),
    },
  };
}

/** Each attempt at a request begins a step, and the parts of a failed one stay in the message. */
function lastAttempt(database: Connection, messageId: string): string {
  const parts = database
    .prepare("SELECT data ->> 'type' AS type, data ->> 'text' AS text FROM part WHERE message_id = ? ORDER BY id")
    .all(messageId);
  return parts
    .slice(parts.findLastIndex((part) => at(part, 'type') === 'step-start') + 1)
    .map((part) => (at(part, 'type') === 'text' ? textAt(part, 'text') : ''))
    .join('');
}

function usageOf(reply: unknown): Usage {
  return {
    requests: 1,
    input: sumAt(reply, 'tokens.input', 'tokens.cache.read', 'tokens.cache.write'),
    cachedInput: sumAt(reply, 'tokens.cache.read'),
    output: sumAt(reply, 'tokens.output', 'tokens.reasoning'),
    costUsd: numberAt(reply, 'cost'),
  };
}
