import type { TurnEnd } from '../../core/driver.ts';
import { plural } from '../../core/text.ts';
import type { Tool } from '../../core/tool.ts';
import { runCalls } from './calls.ts';
import { compact, isCrowded } from './compaction.ts';
import { readCalls } from './repair.ts';
import { ProviderError } from './requests/failure.ts';
import type { Steering } from './steering.ts';
import type { Delta, Reply } from './wire/model.ts';
import type { Worker } from './worker.ts';

const GO_ON =
  'Your reply was cut off by the output limit. Continue from the exact character where it stopped, repeating nothing.';
const NUDGE = 'Your reply was empty. Go on with the task, or give your final answer now.';
const WRAP_UP =
  'You have used all your turns and can call no more tools. Report now: what you did, what you found, and what is left.';
const REPEATED = 'The model kept repeating the same text until the output limit cut it off, twice.';
const REPEATED_CHARS = 200;

/** Works until the model answers and no steer waits. Throws on an abort and on a provider's failure. */
export async function runTurn(worker: Worker, steering: Steering): Promise<TurnEnd> {
  const { conversation } = worker;
  let nudged = false;
  do {
    while (conversation.task.state !== 'answered') {
      if (!hasTurnsLeft(worker)) return wrapUp(worker);
      const result = await step(worker, steering);
      if (result === 'repeated') return { type: 'failure', reason: 'looping', error: REPEATED };
      if (result === 'acted') continue;
      if (nudged) return { type: 'answer', text: '' };
      nudged = true;
      conversation.add({ type: 'note', text: NUDGE });
    }
  } while (hasTurnsLeft(worker) && pullSteers(worker, steering));
  return { type: 'answer', text: conversation.task.said };
}

/** One model turn: a reply, and the calls that it makes. */
async function step(worker: Worker, steering: Steering): Promise<'empty' | 'acted' | 'repeated'> {
  const { conversation } = worker;
  const begun = conversation.task.state === 'cut' ? conversation.task.said : '';
  // A steer would tear an answer that is being continued.
  if (conversation.task.state !== 'cut') pullSteers(worker, steering);
  else conversation.add({ type: 'note', text: GO_ON });
  const reply = await request(worker, worker.toolbox.tools);
  const { parts, calls } = readCalls(reply, worker);
  const cut = reply.cut && calls.length === 0;
  conversation.addReply({ parts, tokens: tokensOf(reply), unfinished: cut ? 'cut' : undefined });
  if (cut) return endsInRepeat(conversation.task.said, begun) ? 'repeated' : 'acted';
  const spoke = endMessage(worker);
  await runCalls(calls, worker);
  return spoke || calls.length > 0 ? 'acted' : 'empty';
}

/** A model that is stuck on a phrase fills every continuation with it. */
function endsInRepeat(said: string, begun: string): boolean {
  return said.length - begun.length >= REPEATED_CHARS && begun.includes(said.slice(-REPEATED_CHARS));
}

async function wrapUp(worker: Worker): Promise<TurnEnd> {
  const { context, conversation } = worker;
  if (conversation.task.state === 'cut') context.emit({ type: 'text', text: '\n\n' });
  conversation.add({ type: 'note', text: WRAP_UP });
  try {
    const reply = await request(worker, []);
    const parts = reply.parts.filter((part) => part.type !== 'call');
    conversation.addReply({ parts, tokens: tokensOf(reply), unfinished: 'wrap_up' });
    endMessage(worker);
  } catch (error) {
    if (!(error instanceof ProviderError)) throw error;
    context.emit({ type: 'warning', text: `The model gave no wrap-up. ${error.message}` });
  }
  const limit = plural(context.spec.settings.max_iterations, 'model turn');
  const error = `Not finished after ${limit}. Resume it to go on, or raise max_iterations.`;
  return { type: 'failure', reason: 'max_iterations', error };
}

/** Sends the conversation, compacted first if it is nearly too long, or afterwards if it proves to be. */
async function request(worker: Worker, tools: Tool[]): Promise<Reply> {
  if (isCrowded(worker)) await compact(worker);
  try {
    return await send(worker, tools);
  } catch (error) {
    if (!(error instanceof ProviderError && error.overflow && worker.conversation.workTokens > 0)) throw error;
    voidText(worker);
    await compact(worker);
    return send(worker, tools);
  }
}

function send(worker: Worker, tools: Tool[]): Promise<Reply> {
  const { context, conversation, ask, system } = worker;
  const { signal, emit } = context;
  const onDelta = (type: Delta, text: string) =>
    emit(type === 'arguments' ? { type: 'working', what: 'writing a tool call' } : { type, text });
  return ask({ system, messages: conversation.messages, tools, signal, onDelta }, () => voidText(worker));
}

/** A message is voided from its start, but the earlier parts of a cut one still stand. */
function voidText({ context, conversation: { task } }: Worker): void {
  context.emit({ type: 'text_void' });
  if (task.state === 'cut' && task.said) context.emit({ type: 'text', text: task.said });
}

/** Whether the model said anything. White space is no message. */
function endMessage({ context, conversation: { task } }: Worker): boolean {
  const spoke = task.said.trim() !== '';
  if (task.said) context.emit({ type: spoke ? 'message_end' : 'text_void' });
  return spoke;
}

function pullSteers({ context, conversation }: Worker, steering: Steering): boolean {
  if (!steering.isWaiting) return false;
  context.signal.throwIfAborted();
  for (const text of steering.pull()) conversation.add({ type: 'prompt', task: context.taskId, text });
  return true;
}

function hasTurnsLeft({ context, conversation }: Worker): boolean {
  return conversation.task.replies < context.spec.settings.max_iterations;
}

function tokensOf({ usage }: Reply): number | undefined {
  return usage.input && usage.input + (usage.output ?? 0);
}
