#!/usr/bin/env node
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { Agent, appendEntry } from './agent.js';
import { ask, listen, send, settle } from './wire.js';

const resumed = process.argv.includes('--resume') && process.argv[process.argv.indexOf('--resume') + 1];
const session_id = resumed || randomUUID();
const transcript = join(process.env.HOME, '.claude/projects/work', `${session_id}.jsonl`);
let messageId;

const stream = (event) => send({ type: 'stream_event', event });
const delta = (fields) => stream({ type: 'content_block_delta', delta: fields });
const system = (subtype, fields) => send({ type: 'system', subtype, session_id, ...fields });
const useOf = ({ command, path, content }) =>
  path ? { name: 'Write', input: { file_path: path, content } } : { name: 'Bash', input: { command } };

function record(entry) {
  appendEntry(transcript, entry);
  send(entry);
}

const agent = new Agent(session_id, {
  asked() {
    messageId = randomUUID();
    stream({ type: 'message_start', message: { id: messageId, model: 'fake' } });
  },
  ping: () => stream({ type: 'ping' }),
  think: (thinking) => delta({ type: 'thinking_delta', thinking }),
  say: (text) => delta({ type: 'text_delta', text }),
  replied({ text, calls, usage }) {
    const uses = calls.map(({ id, args }) => ({ type: 'tool_use', id, ...useOf(args) }));
    record({ type: 'assistant', message: { id: messageId, content: [{ type: 'text', text }, ...uses] } });
    stream({ type: 'message_delta', usage: { input_tokens: usage.input, output_tokens: usage.output } });
  },
  async mayRun(call) {
    const { name, input } = useOf(call);
    const request = { subtype: 'can_use_tool', tool_name: name, input };
    if (input.command?.includes('&&')) request.decision_reason_type = 'subcommandResults';
    if (input.command?.endsWith('# ask')) request.decision_reason_type = 'rule';
    const { behavior, message } = await ask((request_id) => ({ type: 'control_request', request_id, request }));
    this.heartbeat = setInterval(send, 100, { type: 'tool_progress', tool_use_id: call.id, heartbeat: true });
    call.refusal = message;
    return behavior === 'allow';
  },
  ran({ id }, content, is_error) {
    clearInterval(this.heartbeat);
    record({ type: 'user', message: { content: [{ type: 'tool_result', tool_use_id: id, content, is_error }] } });
  },
});

function initialize({ request_id, request }) {
  if (resumed && !agent.remembers) {
    return send({ type: 'result', is_error: true, errors: [`No conversation found with session ID: ${resumed}`] });
  }
  agent.instruct(request.appendSystemPrompt);
  const account = { apiProvider: 'firstParty', tokenSource: process.env.FAKE_LOGGED_OUT ? 'none' : 'claude.ai' };
  send({ type: 'control_response', response: { subtype: 'success', request_id, response: { account } } });
}

function refuse({ request_id }) {
  send({ type: 'control_response', response: { subtype: 'error', request_id, error: 'Unsupported control request' } });
}

async function hear({ uuid, message }) {
  const replay = () => send({ type: 'user', uuid, message, isReplay: true });
  if (agent.steer(message.content, replay)) return;
  system('session_state_changed', { state: 'running' });
  system('init');
  replay();
  const end = await agent.turn(message.content).then(
    (result) => ({ result, is_error: false, terminal_reason: 'completed' }),
    (error) => ({
      result: error.message,
      is_error: true,
      terminal_reason: 'api_error',
      api_error_status: error.status,
    }),
  );
  send({ type: 'result', subtype: 'success', session_id, ...end });
  system('session_state_changed', { state: 'idle' });
}

listen((message) => {
  if (message.type === 'user') void hear(message);
  else if (message.request?.subtype === 'initialize') initialize(message);
  else if (message.type === 'control_request') refuse(message);
  else settle(message.response.request_id, message.response.response);
});
