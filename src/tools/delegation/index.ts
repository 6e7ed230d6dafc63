import type { DelegationApi, Receipt } from '../../core/delegation.ts';
import { describeLanding, type LandProgress } from '../../core/landing.ts';
import type { BatchOutcome } from '../../core/outcome.ts';
import type { Tool, ToolCall } from '../../core/tool.ts';
import type { DelegationToolContext } from './context.ts';
import {
  ACTION_FIELDS,
  ACTIONS,
  ASK_AGENT,
  choice,
  DELEGATE_TASK,
  type DelegationToolDefinition,
  LIST_AGENTS,
  text,
  withFields,
} from './definitions.ts';
import { encode } from './shorten.ts';

/**
 * About 25,000 tokens, which holds the whole reports of an ordinary batch and is still a fraction of a model's context.
 */
const MAX_REPLY_BYTES = 100_000;

// A toolbox has no separate tool for acting on a subagent, so its `delegate_task` takes those actions too.
export const DELEGATE_AND_CONTROL = withFields(DELEGATE_TASK, {
  action: choice(
    ['spawn', ...ACTIONS],
    'Leave out to start work. With `subagent_id`: resume continues an ended task, as when it is `blocked` on a ' +
      'question; diff shows its worktree, and merge brings that into your folder. inbox lists what waits for you. ' +
      'land commits finished work on a branch, and checks it there.',
  ),
  subagent_id: text('For an action: a task_id or batch_id.'),
  message: text('For resume or steer: your answer or instruction.'),
  ...ACTION_FIELDS,
});

/**
 * The delegation tools for an agent that can wait as long as the work takes. A refused request is thrown as an error.
 */
export function delegationTools(delegation: DelegationApi, offer: { delegate: boolean; ask: boolean }): Tool[] {
  const contextFor = ({ key, signal, output }: ToolCall): DelegationToolContext => ({
    delegation,
    submitOptions: { key },
    maxBytes: MAX_REPLY_BYTES,
    collect: async (receipt) => ({ outcome: await outcomeOf(receipt, delegation, signal) }),
    async land(request) {
      const onProgress = (progress: LandProgress) => output(`${describeLanding(progress)}\n`);
      return { outcome: await delegation.land(request, { signal, onProgress }) };
    },
    callFor: (action, { id, ...fields }) =>
      offer.delegate ? { tool: DELEGATE_TASK.name, arguments: { action, subagent_id: id, ...fields } } : undefined,
  });
  const tool = (definition: DelegationToolDefinition, call: 'delegateTask' | 'askAgent' | 'listAgents'): Tool => ({
    ...definition,
    // The files that subagents change are listed in the subagents' own outcomes.
    effect: 'none',
    repeatable: true,
    async run(input, toolCall) {
      const [calls, { DelegationArguments }] = await Promise.all([import('./calls.ts'), import('./arguments.ts')]);
      toolCall.signal.throwIfAborted();
      return { text: encode(await calls[call](new DelegationArguments(input), contextFor(toolCall))) };
    },
  });
  return [
    ...(offer.delegate ? [tool(DELEGATE_AND_CONTROL, 'delegateTask')] : []),
    ...(offer.ask ? [tool(ASK_AGENT, 'askAgent'), tool(LIST_AGENTS, 'listAgents')] : []),
  ];
}

/** Waits for a batch. If the call is aborted, the batch is stopped, because nobody is left to read its outcome. */
async function outcomeOf({ batch_id }: Receipt, delegation: DelegationApi, signal: AbortSignal): Promise<BatchOutcome> {
  const outcome = await delegation.wait([batch_id], { signal });
  if (signal.aborted) await delegation.stop([batch_id]);
  signal.throwIfAborted();
  return outcome;
}
