// The builtin agent's loop: ask the model, run the tools that it calls, and repeat until it answers.

import type { TurnEnd } from '../../core/driver.ts';
import { messageOf } from '../../core/errors.ts';
import { paragraphs } from '../../core/prompts.ts';
import { plural } from '../../core/text.ts';
import type { BuiltinAgentParts } from './agent.ts';
import { ProviderError } from './api/failures.ts';
import type { ModelResponse } from './api/model.ts';
import { doubtAbout } from './doubts.ts';
import { requestResponse } from './request.ts';
import type { StuckToolResult } from './stuck-tool.ts';
import { type PlannedCall, readCalls } from './tool-call-repair.ts';

const UNKNOWN_EFFECT =
  'This call was interrupted, and its effect is unknown: it may have run fully, partly or not at all. ' +
  'Check the state of things before you repeat it.';
const NO_EFFECT =
  'This call was interrupted and changed nothing: it never started, or it only reads. Make it again if you still need it.';

const CONTINUE_NOTE =
  'Your reply was cut off by the output limit. Continue from the exact character where it stopped, repeating nothing.';
const EMPTY_NOTE = 'Your reply was empty. Go on with the task, or give your final answer now.';
const WRAP_UP_NOTE =
  'You have used all your turns and can call no more tools. Report now: what you did, what you found, and what is left.';
const REPEATED_ERROR = 'The model kept repeating the same text until the output limit cut it off, twice.';
/** A continuation is a repeat if this many characters at its end already appear earlier in the answer. */
const REPEATED_CHARS = 200;

/** These tools change no file themselves, but they start work that must not be started twice. */
const DELEGATIONS = new Set(['delegate_task', 'control_task', 'ask_agent']);

interface TurnOptions {
  isFirstTurn: boolean;
  needsAnswer: boolean;
}

/** Runs until the model has answered and no steer is waiting. Throws if the task is aborted or the provider fails. */
export async function runTurn(agent: BuiltinAgentParts, prompt: string, options: TurnOptions): Promise<TurnEnd> {
  const { conversation } = agent;
  await beginTurn(agent, prompt, options);
  let nudged = false;
  let doubted = false;
  const takeDoubt = () => {
    const text = doubted ? undefined : doubtAbout(agent);
    if (!text) return false;
    doubted = true;
    agent.context.emit({ type: 'retry', text });
    conversation.add({ type: 'prompt', task: agent.context.taskId, text });
    return true;
  };
  do {
    while (conversation.task.state !== 'answered') {
      if (!hasIterationsLeft(agent)) return wrapUp(agent);
      const result = await runIteration(agent);
      if (result === 'repeated') return { type: 'failure', reason: 'looping', error: REPEATED_ERROR };
      if (result === 'acted') continue;
      if (nudged) return { type: 'answer', text: '' };
      nudged = true;
      conversation.add({ type: 'note', text: EMPTY_NOTE });
    }
  } while (hasIterationsLeft(agent) && (takeSteers(agent) || takeDoubt()));
  return answerOf(agent);
}

function answerOf({ conversation }: BuiltinAgentParts): TurnEnd {
  const { responseText, stuck } = conversation.task;
  if (!stuck) return { type: 'answer', text: responseText };
  const { report, ...ending } = stuck;
  return { type: 'answer', text: paragraphs(responseText.trim(), report), stuck: ending };
}

/**
 * Closes the tool calls that an earlier attempt left open, and adds the prompt. After a crash, a prompt that only tells
 * of the restart is left out if the model had already begun its answer.
 */
async function beginTurn(
  agent: BuiltinAgentParts,
  prompt: string,
  { isFirstTurn, needsAnswer }: TurnOptions,
): Promise<void> {
  const { context, conversation } = agent;
  const { taskId } = context;
  // If the crash came before this task wrote anything, the journal still ends with an earlier task's entries.
  const restarted = isFirstTurn && context.recovering && conversation.task.id === taskId;
  await closeOpenCalls(agent, restarted);
  if (!restarted || needsAnswer) conversation.add({ type: 'prompt', task: taskId, text: prompt });
  else if (conversation.task.state === 'working') conversation.add({ type: 'note', text: prompt });
  if (isFirstTurn) context.emit({ type: 'session', session: { journal: 1 } });
}

/** Gives each interrupted tool call a result. A call is run again if that is safe; otherwise the model is told. */
async function closeOpenCalls(agent: BuiltinAgentParts, mayRepeat: boolean): Promise<void> {
  const { conversation, toolbox } = agent;
  const toRepeat = [];
  for (const { call, started } of conversation.openCalls()) {
    const tool = toolbox.tools.find(({ name }) => name === call.name);
    if (mayRepeat && tool?.repeatable) toRepeat.push({ call, tool });
    else conversation.add({ type: 'result', id: call.id, text: started ? UNKNOWN_EFFECT : NO_EFFECT, failed: true });
  }
  await runCalls(toRepeat, agent);
}

/** One of the `max_iterations`: gets a response, and runs the tool calls in it. */
async function runIteration(agent: BuiltinAgentParts): Promise<'empty' | 'acted' | 'repeated'> {
  const { conversation } = agent;
  const isContinuing = conversation.task.state === 'cut';
  const earlierParts = isContinuing ? conversation.task.responseText : '';
  // Steers wait while a cut-off answer is being continued, because they would split it in two.
  if (isContinuing) conversation.add({ type: 'note', text: CONTINUE_NOTE });
  else takeSteers(agent);
  const response = await requestResponse(agent);
  const { parts, calls, written } = readCalls(response, agent);
  const cut = response.cut && calls.length === 0;
  conversation.addResponse({ parts, written, tokens: tokensOf(response), unfinished: cut ? 'cut' : undefined });
  if (cut) return endsInRepeat(conversation.task.responseText, earlierParts) ? 'repeated' : 'acted';
  const hasText = endMessage(agent);
  await runCalls(calls, agent);
  return hasText || calls.length > 0 ? 'acted' : 'empty';
}

/** A model that is stuck on a phrase fills every continuation with it. */
function endsInRepeat(text: string, earlierParts: string): boolean {
  return text.length - earlierParts.length >= REPEATED_CHARS && earlierParts.includes(text.slice(-REPEATED_CHARS));
}

/** Asks a model that has used all its iterations for a last report, and lets it call no tool. */
async function wrapUp(agent: BuiltinAgentParts): Promise<TurnEnd> {
  const { context, conversation } = agent;
  if (conversation.task.state === 'cut') context.emit({ type: 'text', text: '\n\n' });
  conversation.add({ type: 'note', text: WRAP_UP_NOTE });
  try {
    const response = await requestResponse(agent, { mayCall: false });
    const parts = readCalls(response, agent).parts.filter((part) => part.type !== 'call');
    conversation.addResponse({ parts, tokens: tokensOf(response), unfinished: 'wrap_up' });
    endMessage(agent);
  } catch (error) {
    if (!(error instanceof ProviderError)) throw error;
    context.emit({ type: 'warning', text: `The model gave no wrap-up. ${error.message}` });
  }
  const limit = plural(context.spec.settings.max_iterations, 'model turn');
  const error = `Not finished after ${limit}. Resume it to go on, or raise max_iterations.`;
  return { type: 'failure', reason: 'max_iterations', error };
}

/** Ends the model's message, and returns whether it had any text. White space alone does not count. */
function endMessage({ context, conversation: { task } }: BuiltinAgentParts): boolean {
  const hasText = task.responseText.trim() !== '';
  if (task.responseText) context.emit({ type: hasText ? 'message_end' : 'text_void' });
  return hasText;
}

/** Adds the waiting steers to the conversation, and returns whether there were any. */
function takeSteers({ context, conversation, steers }: BuiltinAgentParts): boolean {
  if (!steers.isWaiting) return false;
  context.signal.throwIfAborted();
  for (const text of steers.takeAll()) conversation.add({ type: 'prompt', task: context.taskId, text });
  return true;
}

function hasIterationsLeft({ context, conversation }: BuiltinAgentParts): boolean {
  return conversation.task.responses < context.spec.settings.max_iterations;
}

function tokensOf({ usage }: ModelResponse): number | undefined {
  return usage.input && usage.input + (usage.output ?? 0);
}

/** Runs tool calls in order. Neighbouring calls that cannot interfere with each other run in parallel. */
async function runCalls(calls: PlannedCall[], agent: BuiltinAgentParts): Promise<void> {
  const groups: PlannedCall[][] = [];
  for (const planned of calls) {
    const last = groups.at(-1);
    if (last && canRunInParallel(planned) && last.every(canRunInParallel)) last.push(planned);
    else groups.push([planned]);
  }
  for (const group of groups) {
    // If one call is aborted, the others are still awaited, so that they can record what they did.
    const outcomes = await Promise.allSettled(group.map((planned) => runCall(planned, agent)));
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
  }
}

function canRunInParallel({ tool }: PlannedCall): boolean {
  return !tool || tool.effect === 'none' || DELEGATIONS.has(tool.name);
}

async function runCall(planned: PlannedCall, agent: BuiltinAgentParts): Promise<void> {
  const { context, conversation } = agent;
  const { signal, emit } = context;
  const { id, name, input } = planned.call;
  const effect = planned.tool?.effect ?? 'none';
  const mustRecordStart = effect !== 'none' || DELEGATIONS.has(name);

  if (effect === 'any') await context.beforeChanges();
  signal.throwIfAborted();
  // The start is stored before the tool runs, so that after a crash we know which calls may have had an effect.
  if (mustRecordStart) {
    conversation.add({ type: 'started', id });
    await conversation.commit();
    signal.throwIfAborted();
  }
  emit({ type: 'tool_start', id, name, input, effect });
  const { text, failed = false, paths, stuck } = await runTool(planned, agent);
  // If the abort made the call fail, we cannot tell how far it got. No result is stored, so its effect stays unknown.
  if (!(failed && signal.aborted)) {
    const stored = text.toWellFormed() || '(no output)';
    conversation.add({ type: 'result', id, text: stored, failed: failed || undefined, stuck });
  }
  emit({ type: 'tool_end', id, output: text, failed, paths });
  if (mustRecordStart) await conversation.commit();
}

async function runTool(planned: PlannedCall, { context, conversation }: BuiltinAgentParts): Promise<StuckToolResult> {
  if (!planned.tool) return { text: planned.problem, failed: true };
  const { taskId, signal, emit } = context;
  const { id, input } = planned.call;
  try {
    signal.throwIfAborted();
    return await planned.tool.run(input, {
      key: `${taskId}:${conversation.task.responses}:${id}`,
      signal,
      output: (text) => emit({ type: 'tool_output', id, text }),
    });
  } catch (error) {
    return { text: messageOf(error), failed: true };
  }
}
