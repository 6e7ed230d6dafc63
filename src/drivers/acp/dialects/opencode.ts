import { join, resolve } from 'node:path';
import type { DriverContext } from '../../../core/driver.ts';
import { isRecord } from '../../../core/json.ts';
import { mayDelegate } from '../../../core/task.ts';
import { findProgram } from '../../../processes/programs.ts';
import type { Connection } from '../../../store/sqlite.ts';
import { at, numberAt, parseObject, sumAt, textAt } from '../../shared/fields.ts';
import { chosenKey, NO_KEY, programSecrets, userHome } from '../../shared/launch-settings.ts';
import { sumUsage, type Usage } from '../../shared/usage.ts';
import type { Dialect, SessionRecord } from './dialect.ts';
import { hideSecretsFromBash, providerKeys, readDatabase } from './dialect.ts';

const KEY_VARIABLE = 'ERRAND_OPENCODE_API_KEY';
const SETTINGS_FILES = ['opencode.json', 'opencode.jsonc'];
const FOLDERS = { CONFIG: '.config', DATA: '.local/share', STATE: '.local/state', CACHE: '.cache' };

export const opencode: Dialect = {
  loginAdvice: 'Run "opencode auth login", or set the key of its model\'s provider.',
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
    const bashVariables = await hideSecretsFromBash(context, [...secrets, ...(key ? [KEY_VARIABLE] : [])], 'OPENCODE');
    const bash = 'BASH_ENV' in bashVariables ? findProgram('bash', { env, cwd: folder }) : undefined;
    const settings = merge(parseObject(env.OPENCODE_CONFIG_CONTENT ?? ''), await settingsOf(context, key));
    return {
      command: [...(agent.command ?? []), 'acp'],
      env: {
        OPENCODE_CONFIG_CONTENT: JSON.stringify(settings),
        [KEY_VARIABLE]: key,
        ...bashVariables,
        ...(bash && { SHELL: bash }),
      },
      secrets,
      confine: true,
      state: (['CONFIG', 'DATA', 'STATE', 'CACHE'] as const).map((kind) => folderOf(context, kind)),
    };
  },

  // Over ACP, OpenCode reports only its last request's usage, and does not say that a response was cut off or retried.
  recordReader(context, sessionId) {
    const file = resolve(folderOf(context, 'DATA'), context.env.OPENCODE_DB || 'opencode.db');
    return async () => readDatabase(file, (database) => readSessionRecord(database, sessionId));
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
    // Without this, a refused tool call ends OpenCode's turn with no answer.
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

function readSessionRecord(database: Connection, sessionId: string): SessionRecord {
  const inSessionOrChild = 'session_id IN (SELECT id FROM session WHERE id = ?1 OR parent_id = ?1)';
  const responses = database
    .prepare(
      `SELECT id, session_id, data FROM message WHERE ${inSessionOrChild} AND data ->> 'role' = 'assistant' ORDER BY id`,
    )
    .all(sessionId)
    .map((row) => ({ row, data: parseObject(textAt(row, 'data')) }));
  const last = responses.findLast(({ row }) => at(row, 'session_id') === sessionId);
  const finished = responses.filter(({ data }) => at(data, 'finish'));
  const userMessage = database
    .prepare('SELECT time_created FROM message WHERE id = ?')
    .get(textAt(last?.data, 'parentID'));
  return {
    lastHeardAt: numberAt(userMessage, 'time_created'),
    size: finished.length,
    usage: sumUsage(finished.map(({ data }) => usageOf(data))),
    model: textAt(last?.data, 'modelID') || undefined,
    lastResponse: last && {
      text: textOfLastTry(database, textAt(last.row, 'id')),
      truncated: at(last.data, 'finish') === 'length',
      errorStatus: numberAt(last.data, 'error.data.statusCode'),
    },
  };
}

/** Each try at a request begins with a `step-start` part, and the parts of a failed try stay in the message. */
function textOfLastTry(database: Connection, messageId: string): string {
  const parts = database
    .prepare("SELECT data ->> 'type' AS type, data ->> 'text' AS text FROM part WHERE message_id = ? ORDER BY id")
    .all(messageId);
  return parts
    .slice(parts.findLastIndex((part) => at(part, 'type') === 'step-start') + 1)
    .map((part) => (at(part, 'type') === 'text' ? textAt(part, 'text') : ''))
    .join('');
}

function usageOf(response: unknown): Usage {
  return {
    requests: 1,
    input: sumAt(response, 'tokens.input', 'tokens.cache.read', 'tokens.cache.write'),
    cachedInput: sumAt(response, 'tokens.cache.read'),
    output: sumAt(response, 'tokens.output', 'tokens.reasoning'),
    costUsd: numberAt(response, 'cost'),
  };
}
