import { runCalls } from './calls.ts';
import type { Worker } from './worker.ts';

const UNKNOWN_EFFECT =
  'This call was interrupted, and its effect is unknown: it may have run fully, partly or not at all. ' +
  'Check the state of things before you repeat it.';
const NO_EFFECT =
  'This call was interrupted and changed nothing: it never started, or it only reads. Make it again if you still need it.';

/** Settles what an earlier run left open, then adds the prompt, unless it only announces a restart that changed nothing. */
export async function beginTurn(worker: Worker, prompt: string, first: boolean): Promise<void> {
  const { context, conversation } = worker;
  const { taskId, spec } = context;
  const restarted = first && context.recovering;
  const wasOurs = conversation.task.id === taskId;
  await closeOpenCalls(worker, restarted && wasOurs);
  if (restarted && wasOurs) {
    if (conversation.task.state === 'working') conversation.add({ type: 'note', text: prompt });
  } else {
    // The crash may have come before the task's own prompt was stored.
    const lost = restarted && !prompt.includes(spec.goal) ? [spec.goal, spec.context] : [];
    const text = [...lost, prompt].filter(Boolean).join('\n\n');
    conversation.add({ type: 'prompt', task: taskId, text });
  }
  if (first) context.emit({ type: 'session', session: { journal: 1 } });
}

async function closeOpenCalls(worker: Worker, mayRepeat: boolean): Promise<void> {
  const { conversation, toolbox } = worker;
  const again = [];
  for (const { call, started } of conversation.openCalls()) {
    const tool = toolbox.tools.find(({ name }) => name === call.name);
    if (mayRepeat && tool?.repeatable) again.push({ call, tool });
    else conversation.add({ type: 'result', id: call.id, text: started ? UNKNOWN_EFFECT : NO_EFFECT, failed: true });
  }
  await runCalls(again, worker);
}
