import { randomBytes } from 'node:crypto';
import { messageOf } from '../../core/errors.ts';
import { isRecord, type JsonObject } from '../../core/json.ts';
import { clipMiddle } from '../../core/text.ts';
import type { Tool } from '../../core/tool.ts';
import type { Toolbox } from '../../tools/toolbox.ts';
import type { PlannedCall } from './calls.ts';
import { type Call, type Part, textOf } from './entries.ts';
import { parseLeniently } from './lenient-json.ts';
import type { RawCall, Reply } from './wire/model.ts';
import type { Worker } from './worker.ts';
import { writtenCalls } from './written-calls.ts';

const CUT_OFF =
  'This call was cut off by the output limit and did not run. Make it smaller: write a long file in several steps.';

/**
 * A reply's parts as they can be stored and sent back: with unique ids, legal names and objects for arguments.
 * Slips that have one reading are repaired. Any other becomes an error for the model to mend.
 */
export function readCalls(reply: Reply, worker: Worker): { parts: Part[]; calls: PlannedCall[] } {
  const { toolbox, conversation } = worker;
  const calls: PlannedCall[] = [];
  const isTaken = (id: string) => conversation.hasCall(id) || calls.some(({ call }) => call.id === id);
  const parts = withWrittenCalls(reply.parts, worker).map((part) => {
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

/** Without this, a call that a server passed on as text would be taken for the final answer. */
function withWrittenCalls(parts: Reply['parts'], { context, toolbox, conversation }: Worker): Reply['parts'] {
  if (conversation.task.state === 'cut' || parts.some(({ type }) => type === 'call')) return parts;
  const mayBeBare = (name: string) => !context.spec.outputSchema && findTool(name, toolbox.tools) !== undefined;
  const written = writtenCalls(textOf(parts), mayBeBare);
  if (!written) return parts;
  const said = written.prose ? [{ type: 'text' as const, text: written.prose }] : [];
  for (const event of [{ type: 'text_void' as const }, ...said]) context.emit(event);
  return [...parts.filter(({ type }) => type === 'reasoning'), ...said, ...written.calls];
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

/** Nine letters and digits: the one form that every provider accepts. */
function newId(): string {
  return randomBytes(5).toString('hex').slice(0, 9);
}
