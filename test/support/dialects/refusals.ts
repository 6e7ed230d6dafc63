// What the providers' APIs are documented to refuse with status 400. Each rule yields the gist of the provider's message.

import { createHash } from 'node:crypto';

const TOOL_NAME = /^[\w-]{1,64}$/;
const SKIP_SIGNATURE = 'skip_thought_signature_validator';

/** Returns the reason why the real API would refuse the request, if it has one. */
export function refusalOf(request) {
  // The fake agent programs only take their steps from the server, and keep no conversation that an API would accept.
  if (request.model === 'fake') return undefined;
  const [first] = { anthropic, chat, gemini, responses }[request.dialect](request);
  return first;
}

// https://platform.claude.com/docs/en/api/messages and https://platform.claude.com/docs/en/build-with-claude/preserved-thinking

function* anthropic({ body, model, path }) {
  if (path.endsWith('RawPredict') && (body.model || !body.anthropic_version))
    yield 'Vertex AI needs anthropic_version, and no model.';
  const names = (body.tools ?? []).map(({ name }) => name);
  if (hasRepeats(names)) yield 'tools: Tool names must be unique.';
  if (body.tool_choice && names.length === 0) yield 'tool_choice may only be specified while providing tools.';
  const blocks = body.messages.flatMap(blocksOf);
  const marked = [...blocks, ...blocksOf({ content: body.system ?? [] }), ...(body.tools ?? [])];
  if (marked.filter((block) => block.cache_control).length > 4)
    yield 'A maximum of 4 blocks with cache_control may be provided.';
  const ids = fieldsOf(blocks, 'tool_use', 'id');
  if (hasRepeats(ids)) yield '`tool_use` ids must be unique';
  if (!ids.every((id) => /^[\w-]+$/.test(id))) yield "tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'";
  if (body.messages.at(-1)?.role === 'assistant') yield 'The conversation must end with a user message.';
  for (const index of body.messages.keys()) {
    for (const problem of anthropicMessage(body.messages, index)) yield `messages.${index}: ${problem}`;
    for (const problem of thinkingBlocks(body, index, model)) yield `messages.${index}.content.0: ${problem}`;
  }
}

function* anthropicMessage(messages, index) {
  const blocks = blocksOf(messages[index]);
  if (blocks.length === 0 && messages[index].role !== 'system') yield 'all messages must have non-empty content';
  if (fieldsOf(blocks, 'text', 'text').some((text) => !text.trim()))
    yield 'text content blocks must contain non-whitespace text';
  const calls = fieldsOf(blocksOf(messages[index - 1]), 'tool_use', 'id');
  const leading = fieldsOf(blocks.slice(0, calls.length), 'tool_result', 'tool_use_id');
  if (calls.some((id) => !leading.includes(id)))
    yield '`tool_use` ids were found without `tool_result` blocks immediately after';
  if (fieldsOf(blocks, 'tool_result', 'tool_use_id').some((id) => !calls.includes(id))) {
    yield 'unexpected `tool_use_id` found in `tool_result` blocks';
  }
}

function* thinkingBlocks(body, index, model) {
  const isChecked = bindsThinking(model) && body.thinking?.block_binding?.prefix_mismatch_behavior !== 'drop_block';
  for (const signature of fieldsOf(blocksOf(body.messages[index]), 'thinking', 'signature')) {
    if (!signature?.startsWith('signed-')) yield 'Invalid `signature` in `thinking` block';
    else if (isChecked && !signature.endsWith(prefixHash({ ...body, messages: body.messages.slice(0, index) }))) {
      yield 'Invalid `signature` in `thinking` block. The block is bound to a different conversation.';
    }
  }
}

/** Claude binds its thinking from version 5.1 on. */
function bindsThinking(model) {
  const [, major, minor = 0] = /claude-[a-z]+-(\d+)(?:[-.](\d)\b)?/.exec(model) ?? [];
  return Number(`${major}.${minor}`) >= 5.1;
}

/** A hash of all that a thinking block is bound to. Cache marks may move, and a string equals its one text block. */
export function prefixHash({ system = [], tools = [], messages }) {
  const prefix = [blocksOf({ content: system }), tools, messages.map((message) => [message.role, blocksOf(message)])];
  const json = JSON.stringify(prefix, (key, value) => (key === 'cache_control' ? undefined : value));
  return createHash('sha256').update(json).digest('hex').slice(0, 12);
}

function blocksOf({ content = [] } = {}) {
  return typeof content === 'string' ? [{ type: 'text', text: content }] : content;
}

// https://platform.openai.com/docs/api-reference/chat

function* chat({ body: { messages, tools, tool_choice } }) {
  if (tools?.length === 0) yield "Invalid 'tools': empty array.";
  if (tool_choice && !tools) yield "'tool_choice' is only allowed when 'tools' are specified.";
  const calls = messages.flatMap(({ tool_calls }) => tool_calls ?? []);
  if (![...(tools ?? []), ...calls].every((each) => TOOL_NAME.test(each.function.name))) {
    yield "Invalid 'function.name': string does not match pattern '^[a-zA-Z0-9_-]+$'.";
  }
  let open = [];
  for (const { role, content, tool_calls, tool_call_id } of [...messages, { role: 'user', content: '' }]) {
    if (content == null && !tool_calls) yield "Invalid value for 'content': expected a string, got null.";
    if (tool_calls?.length === 0) yield "Invalid 'tool_calls': empty array.";
    if (role === 'tool' && !open.includes(tool_call_id)) {
      yield "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'.";
    }
    if (role !== 'tool' && open.length > 0) {
      yield "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'.";
    }
    open = role === 'tool' ? open.filter((id) => id !== tool_call_id) : (tool_calls ?? []).map(({ id }) => id);
  }
}

// https://platform.openai.com/docs/guides/reasoning

function* responses({ body: { input, store, previous_response_id } }) {
  if (typeof input === 'string' || previous_response_id) return;
  const calls = fieldsOf(input, 'function_call', 'call_id');
  const outputs = fieldsOf(input, 'function_call_output', 'call_id');
  for (const id of calls) if (!outputs.includes(id)) yield `No tool output found for function call ${id}.`;
  const anyCalls = input.flatMap(({ type, call_id }) => (type?.endsWith('_call') ? call_id : []));
  for (const id of outputs)
    if (!anyCalls.includes(id)) yield `No tool call found for function call output with call_id ${id}.`;
  for (const { type, id, encrypted_content: encrypted } of input) {
    const isReference = type === 'item_reference' || (type === 'reasoning' && !encrypted);
    if (isReference && store === false)
      yield `Item with id '${id}' not found. Items are not persisted when \`store\` is set to false.`;
    if (encrypted && !encrypted.startsWith('signed-'))
      yield `The encrypted content for item ${id} could not be verified.`;
  }
}

// https://ai.google.dev/gemini-api/docs/thought-signatures

function* gemini({ body: { contents }, model, path }) {
  const hasIds = contents.some(({ parts }) => parts?.some((part) => (part.functionCall ?? part.functionResponse)?.id));
  if (hasIds && /\/v1\/projects\//.test(path)) yield 'Unknown name "id": Cannot find field.';
  const count = (content, kind) => (content?.parts ?? []).filter((part) => part[kind]).length;
  const turnStart = contents.findLastIndex((content) => content.role === 'user' && count(content, 'text') > 0);
  for (const [index, { parts }] of contents.entries()) {
    if (!parts?.length) yield 'contents.parts must not be empty.';
    if (count(contents[index], 'functionResponse') !== count(contents[index - 1], 'functionCall')) {
      yield 'Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn.';
    }
    const firstCall = parts.find((part) => part.functionCall);
    if (needsSignatures(model) && index > turnStart && firstCall && !firstCall.thoughtSignature) {
      yield 'Function call is missing a thought_signature in functionCall parts.';
    }
    const signatures = parts.flatMap(({ thoughtSignature }) => thoughtSignature ?? []);
    if (signatures.some((each) => each !== SKIP_SIGNATURE && !each.startsWith('signed-')))
      yield 'Corrupted thought signature.';
  }
}

/** From Gemini 3 on, the first call of each response is signed, and must come back with its signature. */
export function needsSignatures(model) {
  return /^gemini-(?![12]\b)/.test(model);
}

function fieldsOf(blocks, type, field) {
  return blocks.filter((block) => block.type === type).map((block) => block[field]);
}

function hasRepeats(list) {
  return new Set(list).size < list.length;
}
