import { runCalls } from './calls.ts';
import type { Worker } from './worker.ts';

const UNKNOWN_EFFECT =
  'This call was interrupted, and its effect is unknown: it may have run fully, partly or not at all. ' +
  'Check the state of things before you repeat it.';
const NO_EFFECT =
  'This call was interrupted and changed nothing: it never started, or it only reads. Make it again if you still need it.';

/** Settles what an earlier run left open and adds the prompt. News of a restart does not disturb an answer. */
export async function beginTurn(worker: Worker, prompt: string, first: boolean): Promise<void> {
  const { context, conversation } = worker;
  const { taskId } = context;
  // After a crash, the journal may still end with an earlier task's calls or answer.
  const restarted = first && context.recovering && conversation.task.id === taskId;
  await closeOpenCalls(worker, restarted);
  if (!restarted) conversation.add({ type: 'prompt', task: taskId, text: prompt });
  else if (conversation.task.state === 'working') conversation.add({ type: 'note', text: prompt });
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
