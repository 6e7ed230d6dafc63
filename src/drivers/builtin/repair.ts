import { randomBytes } from 'node:crypto';
import { messageOf } from '../../core/errors.ts';
import { isRecord, type JsonObject } from '../../core/json.ts';
import { clipMiddle } from '../../core/text.ts';
import type { Tool } from '../../core/tool.ts';
import type { Toolbox } from '../../tools/toolbox.ts';
import type { PlannedCall } from './calls.ts';
import type { Call, Part } from './entries.ts';
import type { RawCall, Reply } from './wire/model.ts';
import type { Worker } from './worker.ts';

const CUT_OFF =
  'This call was cut off by the output limit and did not run. Make it smaller: write a long file in several steps.';
const FENCE = /^```\w*|```$/g;
const STRING_OR_TRAILING_COMMA = /"[^"\\]*(?:\\.[^"\\]*)*"|,(?=\s*[}\]])/gs;

/**
 * A reply's parts as they can be stored and sent back: with unique ids, legal names and objects for arguments.
 * Slips that have one reading are repaired. Any other becomes an error for the model to mend.
 */
export function readCalls(reply: Reply, { toolbox, conversation }: Worker): { parts: Part[]; calls: PlannedCall[] } {
  const calls: PlannedCall[] = [];
  const isTaken = (id: string) => conversation.hasCall(id) || calls.some(({ call }) => call.id === id);
  const parts = reply.parts.map((part) => {
    if (part.type !== 'call') return part;
    const planned = plan({ ...part, id: part.id && !isTaken(part.id) ? part.id : newId() }, toolbox, reply.cut);
    calls.push(planned);
    return planned.call;
  });
  return { parts, calls };
}

/** Throws when the text is no JSON object, even with the usual slips forgiven. */
export function parseArguments(text: string): JsonObject {
  const parsed = parseLeniently(text);
  // Some models encode the object twice.
  const value = typeof parsed === 'string' ? parseLeniently(parsed) : parsed;
  if (value === null) return {};
  if (!isRecord(value)) throw new Error(`got ${Array.isArray(value) ? 'a list' : `a ${typeof value}`}`);
  return value as JsonObject;
}

function plan({ id, name: asked, arguments: text, meta }: RawCall, toolbox: Toolbox, cut: boolean): PlannedCall {
  const { tools } = toolbox;
  const tool = findTool(asked, tools);
  const name = tool?.name ?? (asked.replace(/[^\w-]/g, '_').slice(0, 64) || 'unnamed');
  const call: Call = { type: 'call', id, name, input: {}, meta };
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
  const wanted = spelling(asked.replace(/^(functions|tools|default_api)[.:]|<\|.*$/gs, ''));
  const alike = tools.filter(({ name }) => spelling(name) === wanted);
  return alike.length === 1 ? alike[0] : undefined;
}

function spelling(name: string): string {
  return name.toLowerCase().replace(/[\s_-]/g, '');
}

function parseLeniently(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    const bare = text.trim().replace(FENCE, '').trim();
    return JSON.parse(bare.replace(STRING_OR_TRAILING_COMMA, mend) || '{}');
  }
}

function mend(token: string): string {
  return token === ',' ? '' : token.replace(/[\n\r\t]/g, (raw) => JSON.stringify(raw).slice(1, -1));
}

/** Nine letters and digits: the one form that every provider accepts. */
function newId(): string {
  return randomBytes(5).toString('hex').slice(0, 9);
}
