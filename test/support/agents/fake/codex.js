#!/usr/bin/env node
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { Agent, appendEntry } from './agent.js';
import { call, notify, serve } from './wire.js';

let agent;
let threadId;
let turnId;
let totalTokens = 0;
/** The paths that Codex's sandbox would let a command write. Unset if there is no sandbox. */
let writable;

const rollout = () => join(process.env.HOME, '.codex/sessions', `rollout-${threadId}.jsonl`);
const tell = (method, params) => notify(method, { threadId, turnId, ...params });
const itemOf = ({ id, command, path }) =>
  path ? { id, type: 'fileChange', changes: [{ path }] } : { id, type: 'commandExecution', command };

const face = {
  ping: () => tell('error', { willRetry: true, error: { message: 'Reconnecting... waiting for network' } }),
  think: (delta) => tell('item/reasoning/summaryTextDelta', { delta }),
  say: (delta) => tell('item/agentMessage/delta', { delta }),
  replied({ text, usage }) {
    appendEntry(rollout(), { type: 'response_item', payload: { role: 'assistant' } });
    if (text) tell('item/completed', { item: { type: 'agentMessage', text } });
    totalTokens += usage.input + usage.output;
    const last = { inputTokens: usage.input, outputTokens: usage.output };
    tell('thread/tokenUsage/updated', { tokenUsage: { total: { totalTokens }, last } });
  },
  async mayRun(tool) {
    const item = itemOf(tool);
    tell('item/started', { item });
    if (!writable || writable.some((path) => `${tool.path ?? process.cwd()}/`.startsWith(`${path}/`))) return true;
    const { decision } = await call(`item/${item.type}/requestApproval`, { itemId: tool.id, command: tool.command });
    return decision === 'accept';
  },
  ran(tool, aggregatedOutput, refused) {
    tell('item/completed', { item: { ...itemOf(tool), aggregatedOutput, status: refused ? 'declined' : 'completed' } });
  },
};

function open(id, { config, permissions }) {
  threadId = id;
  agent = new Agent(id, face);
  const modes = config[`permissions.${permissions}`]?.filesystem;
  writable = modes && Object.keys(modes).filter((path) => modes[path] === 'write');
  return { thread: { id, path: rollout() }, model: 'fake' };
}

async function play(prompt) {
  tell('turn/started', { turn: { id: turnId } });
  const turn = await agent.turn(prompt).then(
    () => ({ status: 'completed' }),
    ({ message, status }) => ({
      status: 'failed',
      error: { message, codexErrorInfo: { httpConnectionFailed: { httpStatusCode: status } } },
    }),
  );
  tell('turn/completed', { turn });
}

serve({
  'account/read': () => ({ account: null, requiresOpenaiAuth: Boolean(process.env.FAKE_LOGGED_OUT) }),
  'account/rateLimits/read': () => JSON.parse(process.env.FAKE_RATE_LIMITS ?? '{}'),
  'thread/start'(params) {
    const opened = open(randomUUID(), params);
    agent.instruct(params.developerInstructions);
    return opened;
  },
  'thread/resume'(params) {
    const opened = open(params.threadId, params);
    if (!agent.remembers) throw new Error(`no rollout found for thread id ${threadId}`);
    return opened;
  },
  'turn/start'({ input }) {
    turnId = randomUUID();
    setImmediate(play, input[0].text);
    return { turn: { id: turnId } };
  },
  'turn/steer'({ input, clientUserMessageId: clientId }) {
    const heard = () => tell('item/started', { item: { type: 'userMessage', clientId } });
    if (!agent.steer(input[0].text, heard)) throw new Error('no active turn to steer');
  },
});
