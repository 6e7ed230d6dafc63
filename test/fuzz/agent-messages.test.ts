import fc from 'fast-check';
import { expect, test } from 'vitest';
import { dialectOf } from '../../src/drivers/acp/dialects/index.ts';
import { AcpToolCalls } from '../../src/drivers/acp/tool-calls.ts';
import { AcpUpdateReader } from '../../src/drivers/acp/updates.ts';
import { ClaudeTurn } from '../../src/drivers/claude/turn.ts';
import { ClaudeUsageTracker } from '../../src/drivers/claude/usage.ts';
import { RateLimits } from '../../src/drivers/codex/rate-limits.ts';
import { CodexTurn } from '../../src/drivers/codex/turn.ts';
import { TurnReporter } from '../../src/drivers/shared/turn-reporter.ts';
import { damaged, runs } from './support.ts';

const agent = { name: 'agent' };
const usage = { input_tokens: 10, cache_read_input_tokens: 5, output_tokens: 2 };
const stream = (event) => ({ type: 'stream_event', event });
const system = (subtype, fields) => ({ type: 'system', subtype, ...fields });
const toolUse = { type: 'tool_use', id: 'a', name: 'Edit', input: { file_path: 'a.ts' } };

const CLAUDE = [
  stream({ type: 'message_start', message: { id: 'm', model: 'model', usage } }),
  stream({ type: 'content_block_delta', delta: { type: 'text_delta', text: 'Hi' } }),
  stream({ type: 'content_block_delta', delta: { type: 'thinking_delta', thinking: 'Hm' } }),
  stream({ type: 'message_delta', delta: { stop_reason: 'max_tokens' }, usage }),
  { type: 'assistant', message: { id: 'n', content: [{ type: 'text', text: 'Hi' }, toolUse], usage } },
  { type: 'user', message: { content: [{ tool_use_id: 'a', content: [{ text: 'Edited' }], is_error: false }] } },
  { type: 'rate_limit_event', rate_limit_info: { status: 'rejected', resetsAt: 2e9 } },
  system('task_started', { tool_use_id: 'a', is_backgrounded: true }),
  system('task_notification', { tool_use_id: 'a', summary: 'Over', status: 'failed' }),
  system('api_retry', { error: 'denied', error_status: 401, attempt: 2 }),
  system('permission_denied', { tool_name: 'Bash', message: 'No.' }),
  { type: 'user', isSynthetic: true, hook_feedback: { event: 'Stop' } },
  { type: 'user', message: { content: [{ tool_use_id: 'a' }] }, tool_result_meta: [{ id: 'a', refused_by: 'rule' }] },
  { type: 'result', result: 'Done', total_cost_usd: 0.1, usage },
  { type: 'result', is_error: true, errors: ['usage limit'], api_error_status: 429 },
];

const ITEMS = [
  { id: 'a', type: 'commandExecution', command: 'ls', aggregatedOutput: 'a.ts', exitCode: 0 },
  { id: 'b', type: 'fileChange', changes: [{ path: 'a.ts', kind: { move_path: 'b.ts' } }] },
  { id: 'c', type: 'mcpToolCall', server: 'docs', tool: 'find', arguments: {}, result: { content: [{ text: 'x' }] } },
  { id: 'd', type: 'agentMessage', text: 'Done', phase: 'final_answer' },
];
const error = { message: 'quota', codexErrorInfo: { httpConnectionFailed: { httpStatusCode: 401 } } };
const CODEX = [
  ...['item/started', 'item/completed'].flatMap((method) => ITEMS.map((item) => ({ method, item }))),
  { method: 'item/commandExecution/outputDelta', itemId: 'a', delta: 'x' },
  { method: 'item/agentMessage/delta', delta: 'Hi' },
  { method: 'account/rateLimits/updated', rateLimits: { primary: { usedPercent: 100, resetsAt: 2e9 } } },
  { method: 'error', willRetry: true, error },
  { method: 'turn/completed', turn: { status: 'completed' } },
  { method: 'turn/completed', turn: { status: 'failed', error } },
];

const call = { toolCallId: 'a', title: 'edit a.ts', kind: 'edit', rawInput: {}, locations: [{ path: 'a.ts' }] };
const ACP = [
  { sessionUpdate: 'agent_message_chunk', messageId: 'm', content: { text: 'Hi' } },
  { sessionUpdate: 'agent_thought_chunk', content: { text: 'Hm' }, _meta: { retry: 1 } },
  { sessionUpdate: 'compaction_update', status: 'in_progress' },
  ...['pending', 'in_progress', 'completed', 'failed'].map((status) => ({
    ...call,
    status,
    content: [{ content: { text: status } }, { path: 'b.ts', newText: 'new' }],
  })),
];

function claude(context, reporter, finish) {
  const session = { context, control: { refusedCalls: new Set() }, usage: new ClaudeUsageTracker(context, false) };
  const turn = new ClaudeTurn(session, reporter, finish);
  return (message) => turn.receive(message);
}

function codex(_, reporter, finish) {
  const turn = new CodexTurn(agent, reporter, new RateLimits(), finish);
  return (message) => typeof message?.method === 'string' && turn.receive(message.method, message, false);
}

const acp = (preset) => (_, reporter) => {
  const tools = new AcpToolCalls(reporter, dialectOf(preset));
  const updates = new AcpUpdateReader(reporter, tools, dialectOf(preset));
  return (message) => (message?.status ? [tools.actionOf(message), tools.update(message)] : updates.receive(message));
};

test.for([
  ['Claude Code', CLAUDE, claude],
  ['Codex', CODEX, codex],
  ...['gemini', 'opencode', 'hermes', 'copilot', 'qwen', 'any ACP agent'].map((preset) => [preset, ACP, acp(preset)]),
])('damaged messages of %s, in any order, give only well-formed events', ([, samples, readerOf]) => {
  const seen = new Set();
  const messages = fc.array(fc.oneof(...samples.map(damaged)), { maxLength: 15, size: 'max' });
  const property = fc.property(messages, (sent) => {
    const events = [];
    const context = {
      agent,
      spec: { settings: { access: 'write' } },
      env: {},
      folder: '/work',
      emit: (event) => events.push(event),
    };
    const reporter = new TurnReporter(context);
    const receive = readerOf(context, reporter, (end) => expect(end.text ?? end.error).toBeTypeOf('string'));
    for (const message of JSON.parse(JSON.stringify(sent))) receive(message);
    reporter.close({ type: 'answer', text: reporter.answer() });
    expect(faultsIn(events)).toEqual([]);
    for (const { type } of events) seen.add(type);
  });
  fc.assert(property, runs(0.5));
  expect([...seen]).toEqual(expect.arrayContaining(['text', 'retry', 'tool_start', 'tool_end']));
});

/** Fields of the wrong type, and tool calls that are not opened and closed in turn. */
function faultsIn(events) {
  const open = new Set();
  const faults = events.filter(({ type, input, paths = [], failed, ...fields }) => {
    const { requests, cachedInput, output, costUsd, ...named } = fields;
    if (type === 'usage') return ![requests, input, cachedInput, output, costUsd].every((figure = 0) => figure >= 0);
    if (![...paths, ...Object.values(named), output ?? ''].every((text) => typeof text === 'string')) return true;
    if (type === 'tool_start') return open.has(fields.id) || !open.add(fields.id);
    return type === 'tool_end' ? !open.delete(fields.id) : type === 'tool_output' && !open.has(fields.id);
  });
  return [...faults, ...open];
}
