// Makes sense of the tool calls in a model's response. Small models misspell names, write broken JSON, and put calls in
// their text.

import { randomBytes } from 'node:crypto';
import { messageOf } from '../../core/errors.ts';
import { clipMiddle } from '../../core/text.ts';
import type { Tool } from '../../core/tool.ts';
import type { Toolbox } from '../../tools/toolbox.ts';
import type { BuiltinAgentParts } from './agent.ts';
import type { ModelResponse, RawToolCall } from './api/model.ts';
import { BLIND_WRITE, cutBeforeBlindChange, isBlindWrite } from './blind-changes.ts';
import { type Part, type ToolCallPart, textOf } from './conversation.ts';
import { parseArguments } from './lenient-json.ts';
import { type CallRules, writtenCalls } from './written-calls.ts';

const CUT_OFF =
  'This call was cut off by the output limit and did not run. Make it smaller: write a long file in several steps.';

/** A call with the tool that will run it, or with the reason why it cannot run. */
export type PlannedCall =
  { call: ToolCallPart; tool: Tool } | { call: ToolCallPart; tool?: undefined; problem: string };

/**
 * Returns a response's parts in a form that can be stored and sent back: each call has a unique id, a legal name and an
 * object for its arguments. A mistake is repaired if its meaning is clear. Any other mistake becomes an error that the
 * model is told about.
 */
export function readCalls(
  response: ModelResponse,
  agent: BuiltinAgentParts,
): { parts: Part[]; calls: PlannedCall[]; written?: string } {
  const { toolbox, conversation } = agent;
  const calls: PlannedCall[] = [];
  const isTaken = (id: string) => conversation.hasCall(id) || calls.some(({ call }) => call.id === id);
  const found = withWrittenCalls(response.parts, agent);
  const parts = found.parts.map((part) => {
    if (part.type !== 'call') return part;
    const id = part.id && !isTaken(part.id) ? part.id : newId();
    const read = planCall({ ...part, id }, toolbox, response.cut);
    const planned = found.mayRun ? unlessBlindWrite(read, calls) : sendBack(read);
    calls.push(planned);
    return planned.call;
  });
  const cut = found.text === undefined ? undefined : cutBeforeBlindChange(parts);
  if (cut) return { ...cut, calls: calls.filter(({ call }) => cut.parts.includes(call)) };
  return { parts, calls, written: found.text };
}

/** Turns the calls that the model wrote as text into calls. Otherwise that text would be taken for the final answer. */
function withWrittenCalls(
  parts: ModelResponse['parts'],
  agent: BuiltinAgentParts,
): { parts: ModelResponse['parts']; mayRun: boolean; text?: string } {
  const { context, conversation } = agent;
  const earlierText = conversation.task.state === 'cut' ? conversation.task.responseText : '';
  const hasCalls = parts.some(({ type }) => type === 'call');
  const written = hasCalls ? undefined : writtenCalls(earlierText + textOf(parts), callRules(agent));
  if (!written) return { parts, mayRun: true };
  // A call that was written in several responses may have lost or repeated characters where they join.
  if (earlierText || !written.mayRun) return { parts: [...parts, ...written.calls], mayRun: false };
  const textParts = written.prose ? [{ type: 'text' as const, text: written.prose }] : [];
  for (const event of [{ type: 'text_void' as const }, ...textParts]) context.emit(event);
  const reasoning = parts.filter(({ type }) => type === 'reasoning');
  return { parts: [...reasoning, ...textParts, ...written.calls], mayRun: true, text: written.text };
}

function callRules({ context, toolbox, conversation }: BuiltinAgentParts): CallRules {
  const { outputSchema } = context.spec;
  const isTool = (name: string) => findTool(name, toolbox.tools) !== undefined;
  return {
    isTool,
    isExactTool: (name) => toolbox.tools.some((tool) => tool.name === name),
    isAskedFor(name, keys) {
      if (outputSchema) return !isTool(name) || keys.every((key) => JSON.stringify(outputSchema).includes(`"${key}"`));
      return !isTool(name) && conversation.task.prompts.some((prompt) => prompt.includes(name));
    },
  };
}

function unlessBlindWrite(planned: PlannedCall, earlier: PlannedCall[]): PlannedCall {
  const { call } = planned;
  const earlierCalls = earlier.map((each) => each.call);
  return isBlindWrite(call, earlierCalls) ? { call, problem: BLIND_WRITE } : planned;
}

/** Sends a written call back with the shape in which it would run. */
function sendBack(planned: PlannedCall): PlannedCall {
  const { call, tool } = planned;
  const shape = `<tool_call>{"name": "${tool?.name ?? 'TOOL'}", "arguments": {…}}</tool_call>`;
  const detail = planned.tool
    ? `Its arguments have this schema: ${JSON.stringify(planned.tool.inputSchema)}`
    : planned.problem;
  const problem =
    `You wrote this call as text, so it did not run. Make it as a real tool call, or reply with only ${shape}. ${detail}\n` +
    'If you were only quoting it in your answer, answer again with it in backticks, inside a sentence.';
  // With its arguments, the stored call could be run after a crash.
  return { call: { ...call, input: {} }, problem };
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
