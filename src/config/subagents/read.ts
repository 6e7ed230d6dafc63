// Reads one subagent file of Claude Code, Codex, Gemini CLI or OpenCode.

import { basename, extname } from 'node:path';
import { ErrandError, messageOf } from '../../core/errors.ts';
import { isRecord } from '../../core/json.ts';
import { settingsAt } from '../../core/settings/lists.ts';
import type { AgentSettings } from '../../core/settings.ts';
import { DocumentSyntaxError } from '../documents/document.ts';
import { SETTINGS_FILE } from '../limits.ts';
import { isOmitted } from '../reading/records.ts';
import { addressPart, settingsRecord } from '../reading/settings.ts';
import { flag, InputPosition, type Reader, text, word } from '../reading/values.ts';
import { readTextFile } from '../text-file.ts';
import { type Fields, foldKey, parseMarkdown, parseToml } from './fields.ts';
import type { FileSource, Subagent, Unusable } from './file.ts';
import { allowedTools, forbiddenTools, onlyReads, permissions } from './rights.ts';

/** The programs' levels of effort, each with errand's nearest. */
const EFFORTS = new Map<string, Subagent['effort']>([
  ['none', 'low'],
  ['minimal', 'low'],
  ['low', 'low'],
  ['medium', 'medium'],
  ['high', 'high'],
  ['xhigh', 'max'],
  ['max', 'max'],
]);

const agentEntry = settingsRecord<AgentSettings>(settingsAt('entry'));

/** Reads the first of these keys that the file sets. */
type FieldReader = <T>(read: Reader<T>, ...keys: string[]) => T | undefined;

/** Never rejects. `id` is the file's path below its folder of agents, without the extension. */
export async function readSubagent({ path, program }: FileSource, id: string): Promise<Subagent | Unusable> {
  let name = program === 'opencode' ? id : basename(path, extname(path));
  try {
    const content = await readTextFile(path, '/', SETTINGS_FILE);
    const { fields, body } = program === 'codex' ? { fields: parseToml(content) } : parseMarkdown(content);
    const field = fieldReader(fields, path);
    if (program !== 'opencode') name = field(addressPart, 'name') ?? name;
    const reason = whyNoSubagent(field);
    if (reason) return { name, problem: `${path} ${reason}.`, isIntended: true };
    const subagent = { name, instructions: body || field(text, 'developer_instructions'), ...settingsOf(field) };
    if (subagent.instructions || subagent.description) return subagent;
    return { name, problem: `${path} has neither a description nor instructions.`, isIntended: false };
  } catch (error) {
    const where = error instanceof DocumentSyntaxError ? `${path}, line ${error.line}` : path;
    const problem = error instanceof ErrandError ? error.message : `${where}: ${messageOf(error)}`;
    return { name, problem, isIntended: false };
  }
}

function fieldReader(fields: Fields, path: string): FieldReader {
  return (read, ...keys) => {
    for (const key of keys) {
      const { value, line = 1 } = fields.get(foldKey(key)) ?? {};
      if (value instanceof DocumentSyntaxError) throw value;
      // An empty list of tools allows none, whereas no list allows all.
      if (isOmitted(value) && !(read === allowedTools && Array.isArray(value))) continue;
      const file = { name: path, lineOf: () => line };
      return read(value, new InputPosition({ code: 'invalid_settings', file }, [key]));
    }
    return undefined;
  };
}

function whyNoSubagent(field: FieldReader): string | undefined {
  if (field(flag, 'disable', 'disabled')) return 'is disabled';
  if (field(word, 'mode') === 'primary') return 'describes a primary agent, not a subagent';
  const isRemote = field(word, 'kind') === 'remote' || field(text, 'agent_card_url', 'agent_card_json');
  return isRemote ? 'describes a remote agent, which only Gemini CLI can call' : undefined;
}

function settingsOf(field: FieldReader): Omit<Subagent, 'name'> {
  // OpenCode writes a variant, which is mostly a level of effort, as `provider/model#variant`.
  const [model, variant] = field(word, 'model')?.split('#') ?? [];
  const effort = field(word, 'effort', 'model_reasoning_effort', 'reasoningEffort', 'variant') ?? variant;
  const sandbox = field(word, 'sandbox_mode');
  const mode = field(word, 'permissionMode');
  const rules = [
    field(allowedTools, 'tools', 'allowed-tools'),
    field(forbiddenTools, 'disallowedTools'),
    field(permissions, 'permission', 'permissions'),
  ].flatMap((each) => each ?? []);
  const { servers, problem } = field(mcpServers, 'mcp_servers') ?? {};
  const hasOwnProvider = field(word, 'model_provider') !== undefined;
  return {
    description: field(text, 'description')?.replaceAll('\\n', '\n').trim(),
    model: hasOwnProvider || /^(inherit|default)$/i.test(model ?? '') ? undefined : model,
    effort: EFFORTS.get(effort?.toLowerCase() ?? ''),
    readOnly: sandbox === 'read-only' || mode === 'plan' || onlyReads(rules),
    worktree: field(word, 'isolation') === 'worktree' || undefined,
    servers,
    leftOut: [
      field(() => 'hooks', 'hooks'),
      field(() => 'skills', 'skills'),
      mode === 'bypassPermissions' && 'permissionMode',
      sandbox === 'danger-full-access' && 'sandbox_mode',
      hasOwnProvider && 'model_provider and model',
      problem && `MCP servers (${problem})`,
    ].filter((part) => typeof part === 'string'),
  };
}

/**
 * The servers that the file itself defines, in a map or in a list of maps. A bare name in the list is a server of the
 * program's own settings. Servers that errand cannot start as written do not make the agent unusable.
 */
const mcpServers: Reader<{ servers?: Subagent['servers']; problem?: string }> = (value) => {
  const written = [value].flat().flatMap((item) => (isRecord(item) ? Object.entries(item) : []));
  const entries = written.flatMap(([name, server]) => {
    if (!isRecord(server)) return [];
    const { enabled, startup_timeout_sec, tool_timeout_sec, timeout, http_headers, httpUrl, ...rest } = server;
    return enabled === false ? [] : [[name, { url: httpUrl, headers: http_headers, ...rest }]];
  });
  try {
    const mcp_servers = entries.length > 0 ? Object.fromEntries(entries) : undefined;
    return { servers: agentEntry({ mcp_servers }, new InputPosition({ code: 'invalid_settings' })).mcp_servers };
  } catch (error) {
    return { problem: messageOf(error) };
  }
};
