import { messageOf } from '../../core/errors.ts';
import type { Tool, ToolResult } from '../../core/tool.ts';
import type { Call } from './entries.ts';
import type { Worker } from './worker.ts';

/** A call with the tool that will run it, or with the reason why none can. */
export type PlannedCall = { call: Call; tool: Tool } | { call: Call; tool?: undefined; problem: string };

/** They change no file themselves, but they start work that must not be started twice. */
const DELEGATIONS = new Set(['delegate_task', 'ask_agent']);

/** Runs a reply's calls in order. Neighbours that cannot get in each other's way run together. */
export async function runCalls(calls: PlannedCall[], worker: Worker): Promise<void> {
  const groups: PlannedCall[][] = [];
  for (const planned of calls) {
    const last = groups.at(-1);
    if (last && canShare(planned) && last.every(canShare)) last.push(planned);
    else groups.push([planned]);
  }
  for (const group of groups) {
    // Even when one is aborted, the others get to report what they did.
    const ends = await Promise.allSettled(group.map((planned) => runCall(planned, worker)));
    for (const end of ends) if (end.status === 'rejected') throw end.reason;
  }
}

function canShare({ tool }: PlannedCall): boolean {
  return !tool || tool.effect === 'none' || DELEGATIONS.has(tool.name);
}

async function runCall(planned: PlannedCall, worker: Worker): Promise<void> {
  const { context, conversation } = worker;
  const { signal, emit } = context;
  const { id, name, input } = planned.call;
  const effect = planned.tool?.effect ?? 'none';
  const lasting = effect !== 'none' || DELEGATIONS.has(name);

  if (effect === 'any') await context.beforeChanges();
  signal.throwIfAborted();
  if (lasting) {
    conversation.add({ type: 'started', id });
    await conversation.commit();
    signal.throwIfAborted();
  }
  emit({ type: 'tool_start', id, name, input, effect });
  const { text, failed = false, paths } = await resultOf(planned, worker);
  // A failure that the abort caused says nothing of how far the call got, so its effect stays unknown.
  if (!(failed && signal.aborted)) {
    conversation.add({ type: 'result', id, text: text.toWellFormed() || '(no output)', failed: failed || undefined });
  }
  emit({ type: 'tool_end', id, output: text, failed, paths });
  if (lasting) await conversation.commit();
}

async function resultOf(planned: PlannedCall, { context, conversation }: Worker): Promise<ToolResult> {
  if (!planned.tool) return { text: planned.problem, failed: true };
  const { taskId, signal, emit } = context;
  const { id, input } = planned.call;
  try {
    signal.throwIfAborted();
    return await planned.tool.run(input, {
      key: `${taskId}:${conversation.task.replies}:${id}`,
      signal,
      output: (text) => emit({ type: 'tool_output', id, text }),
    });
  } catch (error) {
    return { text: messageOf(error), failed: true };
  }
}
