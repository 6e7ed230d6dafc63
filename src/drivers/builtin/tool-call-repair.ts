// Makes sense of the tool calls in a model's response. Small models misspell names, write broken JSON, and put calls in
// their text.

import { randomBytes } from 'node:crypto';
import { messageOf } from '../../core/errors.ts';
import { isRecord, type JsonObject } from '../../core/json.ts';
import { clipMiddle } from '../../core/text.ts';
import type { Tool } from '../../core/tool.ts';
import type { Toolbox } from '../../tools/toolbox.ts';
import type { BuiltinAgentParts } from './agent.ts';
import type { ModelResponse, RawToolCall } from './api/model.ts';
import { type Part, type ToolCallPart, textOf } from './conversation.ts';

const CUT_OFF =
  'This call was cut off by the output limit and did not run. Make it smaller: write a long file in several steps.';

/** How the chat templates of open models mark a call. */
const CALL_OPENING = /<tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>/;
const CALL_CLOSING = /<\/tool_call>\s*$/;
const FIRST_NAME = /"name"\s*:\s*"([^"]+)"/;

const FENCE = /^```\w*|```$/g;
const STRING_OR_TRAILING_COMMA = /"[^"\\]*(?:\\.[^"\\]*)*"|,(?=\s*[}\]])/gs;

/** A call with the tool that will run it, or with the reason why it cannot run. */
export type PlannedCall =
  { call: ToolCallPart; tool: Tool } | { call: ToolCallPart; tool?: undefined; problem: string };

/**
 * Returns a response's parts in a form that can be stored and sent back: each call has a unique id, a legal name and an
 * object for its arguments. A mistake is repaired if its meaning is clear. Any other mistake becomes an error that the
 * model is told about.
 */
export function readCalls(response: ModelResponse, agent: BuiltinAgentParts): { parts: Part[]; calls: PlannedCall[] } {
  const { toolbox, conversation } = agent;
  const calls: PlannedCall[] = [];
  const isTaken = (id: string) => conversation.hasCall(id) || calls.some(({ call }) => call.id === id);
  const parts = withWrittenCalls(response.parts, agent).map((part) => {
    if (part.type !== 'call') return part;
    const id = part.id && !isTaken(part.id) ? part.id : newId();
    const planned = planCall({ ...part, id }, toolbox, response.cut);
    calls.push(planned);
    return planned.call;
  });
  return { parts, calls };
}

/** Parses a call's arguments, forgiving the usual mistakes. Throws if the text is still not a JSON object. */
export function parseArguments(text: string): JsonObject {
  const parsed = parseLeniently(text);
  // Some models encode the object twice.
  const value = typeof parsed === 'string' ? parseLeniently(parsed) : parsed;
  if (value === null) return {};
  if (!isRecord(value)) throw new Error(`got ${Array.isArray(value) ? 'a list' : `a ${typeof value}`}`);
  return value as JsonObject;
}

/** Extracts the calls that a server passed on as text. Otherwise that text would be taken for the final answer. */
function withWrittenCalls(
  parts: ModelResponse['parts'],
  { context, toolbox, conversation }: BuiltinAgentParts,
): ModelResponse['parts'] {
  if (conversation.task.state === 'cut' || parts.some(({ type }) => type === 'call')) return parts;
  const allowsUnmarked = (name: string) => !context.spec.outputSchema && findTool(name, toolbox.tools) !== undefined;
  const written = writtenCalls(textOf(parts), allowsUnmarked);
  if (!written) return parts;
  const textParts = written.prose ? [{ type: 'text' as const, text: written.prose }] : [];
  for (const event of [{ type: 'text_void' as const }, ...textParts]) context.emit(event);
  return [...parts.filter(({ type }) => type === 'reasoning'), ...textParts, ...written.calls];
}

function planCall(
  { id, name: asked, arguments: text, meta }: RawToolCall,
  toolbox: Toolbox,
  cut: boolean,
): PlannedCall {
  const { tools } = toolbox;
  const tool = findTool(asked, tools);
  const name = tool?.name ?? (asked.replace(/[^\w-]/g, '_').slice(0, 64) || 'unnamed');
  const call: ToolCallPart = { type: 'call', id, name, input: {}, meta };
  try {
    call.input = parseArguments(text);
  } catch (error) {
    const problem = `The arguments must be one JSON object (${messageOf(error)}). You sent: ${clipMiddle(text, 400)}`;
    if (tool) return { call, problem: cut ? CUT_OFF : problem };
  }
  if (tool) return { call, tool };
  const offered = tools.map((each) => each.name).join(', ') || 'none';
  return {
    call,
    problem: toolbox.refuse(asked) ?? `There is no tool "${clipMiddle(asked, 100)}". Your tools: ${offered}.`,
  };
}

function findTool(asked: string, tools: Tool[]): Tool | undefined {
  const exact = tools.find(({ name }) => name === asked);
  if (exact) return exact;
  const wanted = normaliseName(asked.replace(/^(functions|tools|default_api)[.:]|<\|.*$/gs, ''));
  const alike = tools.filter(({ name }) => normaliseName(name) === wanted);
  return alike.length === 1 ? alike[0] : undefined;
}

function normaliseName(name: string): string {
  return name.toLowerCase().replace(/[\s_-]/g, '');
}

/** An id has nine letters and digits, because that is the only form that every provider accepts. */
function newId(): string {
  return randomBytes(5).toString('hex').slice(0, 9);
}

export interface WrittenCalls {
  /** The text that comes before the calls. */
  prose: string;
  calls: RawToolCall[];
}

/**
 * Finds tool calls in a response's text, where they stay if the server has no parser for its model's format. Calls with
 * markers must be at the end of the text. JSON without markers must be the whole text, and may only name tools that
 * `allowsUnmarked` accepts.
 */
export function writtenCalls(text: string, allowsUnmarked: (name: string) => boolean): WrittenCalls | undefined {
  const [prose = '', ...blocks] = text.split(CALL_OPENING);
  if (blocks.length === 0) {
    const looksLikeJson = /^\s*(```|[[{])/.test(text);
    const calls = looksLikeJson ? callsIn(text) : undefined;
    if (!calls?.length || !calls.every(({ name }) => allowsUnmarked(name))) return undefined;
    return { prose: '', calls };
  }
  const bodies = blocks.map((block) => block.replace(CALL_CLOSING, '').trim());
  // The model is only writing about a call if the marker is inside backticks, or if more text follows the call.
  const isQuoted = prose.split('`').length % 2 === 0 || bodies.some((body) => body.includes('</tool_call>'));
  if (isQuoted || !bodies.every((body) => /^[[{]/.test(body))) return undefined;
  return { prose: prose.trim(), calls: bodies.flatMap((body) => callsIn(body) ?? brokenCall(body)) };
}

function callsIn(json: string): RawToolCall[] | undefined {
  try {
    const calls = [parseLeniently(json)].flat().map(callOf);
    return calls.every((call) => call !== undefined) ? calls : undefined;
  } catch {
    return undefined;
  }
}

function callOf(value: unknown): RawToolCall | undefined {
  const call = isRecord(value) && isRecord(value.function) ? value.function : value;
  if (!isRecord(call) || typeof call.name !== 'string') return undefined;
  const input = call.arguments ?? call.parameters;
  // An object with a description is a tool's definition, not a call.
  if (input === undefined || 'description' in call) return undefined;
  return { type: 'call', id: '', name: call.name, arguments: JSON.stringify(input) };
}

/** Keeps a call that cannot be parsed, so that the model is told about the error. */
function brokenCall(body: string): RawToolCall {
  return { type: 'call', id: '', name: FIRST_NAME.exec(body)?.[1] ?? '', arguments: body };
}

/** `JSON.parse` that forgives a code fence, a trailing comma and a raw line break in a string. */
function parseLeniently(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    const bare = text.trim().replace(FENCE, '').trim();
    return JSON.parse(bare.replace(STRING_OR_TRAILING_COMMA, repairToken) || '{}');
  }
}

function repairToken(token: string): string {
  return token === ',' ? '' : token.replace(/[\n\r\t]/g, (raw) => JSON.stringify(raw).slice(1, -1));
}
