import type { DelegationApi, Receipt } from '../../core/delegation.ts';
import { describeLanding, type LandProgress } from '../../core/landing.ts';
import type { BatchOutcome } from '../../core/outcome.ts';
import type { Tool, ToolCall } from '../../core/tool.ts';
import {
  BUILTIN_ASK_AGENT,
  BUILTIN_CONTROL_TASK,
  BUILTIN_DELEGATE_TASK,
  BUILTIN_LIST_AGENTS,
} from './builtin-definitions.ts';
import type { DelegationToolContext } from './context.ts';
import { ASK_AGENT, DELEGATE_AND_CONTROL, type DelegationToolDefinition } from './definitions.ts';
import { encode } from './shorten.ts';

/**
 * About 25,000 tokens, which holds the whole reports of an ordinary batch and is still a fraction of a model's context.
 */
const MAX_REPLY_BYTES = 100_000;

type Call = 'delegateTask' | 'controlTask' | 'askAgent' | 'listAgents';

/** The builtin agent's delegation tools. */
export function delegationTools(delegation: DelegationApi, offer: { delegate: boolean; ask: boolean }): Tool[] {
  const tool = toolMaker(delegation, (action, fields) =>
    offer.delegate ? { tool: BUILTIN_CONTROL_TASK.name, arguments: { action, ...fields } } : undefined,
  );
  return [
    ...(offer.delegate ? [tool(BUILTIN_DELEGATE_TASK, 'delegateTask'), tool(BUILTIN_CONTROL_TASK, 'controlTask')] : []),
    ...(offer.ask ? [tool(BUILTIN_ASK_AGENT, 'askAgent')] : []),
    ...(offer.delegate || offer.ask ? [tool(BUILTIN_LIST_AGENTS, 'listAgents')] : []),
  ];
}

/** The delegation tools that a program gives to a model of its own. */
export function libraryTools(delegation: DelegationApi): Tool[] {
  const tool = toolMaker(delegation, (action, { id, ...fields }) => ({
    tool: DELEGATE_AND_CONTROL.name,
    arguments: { action, subagent_id: id, ...fields },
  }));
  return [tool(DELEGATE_AND_CONTROL, 'delegateTask'), tool(ASK_AGENT, 'askAgent')];
}

/** Makes tools for a model that can wait as long as the work takes. A refused request is thrown as an error. */
function toolMaker(
  delegation: DelegationApi,
  callFor: DelegationToolContext['callFor'],
): (definition: DelegationToolDefinition, call: Call) => Tool {
  const contextFor = ({ key, signal, output }: ToolCall): DelegationToolContext => ({
    delegation,
    submitOptions: { key },
    maxBytes: MAX_REPLY_BYTES,
    collect: async (receipt) => ({ outcome: await outcomeOf(receipt, delegation, signal) }),
    async land(request) {
      const onProgress = (progress: LandProgress) => output(`${describeLanding(progress)}\n`);
      return { outcome: await delegation.land(request, { signal, onProgress }) };
    },
    callFor,
  });
  return (definition, call) => ({
    ...definition,
    // The files that subagents change are listed in the subagents' own outcomes.
    effect: 'none',
    repeatable: true,
    async run(input, toolCall) {
      const [others, control, { DelegationArguments }] = await Promise.all([
        import('./calls.ts'),
        import('./control-task.ts'),
        import('./arguments.ts'),
      ]);
      const calls = { ...others, ...control };
      toolCall.signal.throwIfAborted();
      return { text: encode(await calls[call](new DelegationArguments(input), contextFor(toolCall))) };
    },
  });
}

/** Waits for a batch. If the call is aborted, the batch is stopped, because nobody is left to read its outcome. */
async function outcomeOf({ batch_id }: Receipt, delegation: DelegationApi, signal: AbortSignal): Promise<BatchOutcome> {
  const outcome = await delegation.wait([batch_id], { signal });
  if (signal.aborted) await delegation.stop([batch_id]);
  signal.throwIfAborted();
  return outcome;
}
