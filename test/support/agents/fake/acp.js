#!/usr/bin/env node
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { Agent, appendEntry, ModelError } from './agent.js';
import { call, notify, serve } from './wire.js';

const AUTH_REQUIRED = -32000;
const AUTH_METHODS = [{ id: 'browser' }, { id: 'token', name: 'Use a token' }, { id: 'setup', type: 'terminal' }];
const OPTIONS = ['allow_always', 'allow_once', 'reject_once'].map((kind) => ({ kind, optionId: kind }));

let agent;
let sessionId;
let usage;
let isLoggedIn = false;
let failedOpenings = 0;

const update = (sessionUpdate, fields) => notify('session/update', { sessionId, update: { sessionUpdate, ...fields } });
const chunk = (kind) => (text) => update(kind, { content: { type: 'text', text } });

const face = {
  ping: () => update('usage_update', { used: 1, size: 2 }),
  think: chunk('agent_thought_chunk'),
  say: chunk('agent_message_chunk'),
  replied({ usage: tokens }) {
    usage.inputTokens += tokens.input;
    usage.outputTokens += tokens.output;
    // Where Gemini CLI keeps a conversation. Only under that name does errand look for it.
    const file = join(process.env.HOME, '.gemini/tmp/work/chats', `session-${sessionId.slice(0, 8)}.jsonl`);
    appendEntry(file, { type: 'gemini', id: randomUUID(), tokens });
  },
  async mayRun({ id, command, path }) {
    const about = path ? { kind: 'edit', title: 'write', locations: [{ path }] } : { kind: 'execute', title: command };
    const toolCall = { toolCallId: `${path ? 'write_file' : 'run_shell_command'}__${id}`, ...about };
    this.open = toolCall.toolCallId;
    update('tool_call', { ...toolCall, status: 'in_progress' });
    const { outcome } = await call('session/request_permission', { sessionId, toolCall, options: OPTIONS });
    return outcome.optionId === 'allow_once';
  },
  ran(_, text, refused) {
    const content = [{ type: 'content', content: { type: 'text', text } }];
    update('tool_call_update', { toolCallId: this.open, status: refused ? 'failed' : 'completed', content });
  },
};

/** FAKE_LOGGED_OUT is `prompt` for an agent that asks for a login only then. */
function requireLogin(step) {
  const { FAKE_LOGGED_OUT } = process.env;
  if (!FAKE_LOGGED_OUT || isLoggedIn || (FAKE_LOGGED_OUT === 'prompt' && step !== 'prompt')) return;
  throw new ModelError(AUTH_REQUIRED, 'Authentication required');
}

function open(id) {
  requireLogin('open');
  if (failedOpenings++ < Number(process.env.FAKE_FAILED_OPENINGS)) throw new ModelError(-32603, 'Internal error');
  sessionId = id;
  agent = new Agent(id, face);
  return { sessionId };
}

serve({
  initialize: () => ({
    protocolVersion: 1,
    agentCapabilities: { loadSession: true },
    agentInfo: { name: process.env.FAKE_NAME },
    authMethods: AUTH_METHODS,
  }),
  authenticate({ methodId }) {
    if (methodId !== 'token') throw new Error('No browser');
    isLoggedIn = true;
  },
  'session/new': () => open(randomUUID()),
  'session/load'(params) {
    open(params.sessionId);
    if (!agent.remembers) throw new Error('No such session');
    face.say('History that is replayed.');
  },
  async 'session/prompt'({ prompt }) {
    requireLogin('prompt');
    usage = { inputTokens: 0, outputTokens: 0 };
    await agent.turn(prompt[0].text);
    return { stopReason: 'end_turn', usage };
  },
});
