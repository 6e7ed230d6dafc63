import { readAskCall, readDelegateCall } from '../../config/requests.ts';
import type { Receipt } from '../../core/delegation.ts';
import { ErrandError } from '../../core/errors.ts';
import type { JsonObject } from '../../core/json.ts';
import type { WorktreeResult } from '../../core/views.ts';
import type { DelegationArguments } from './arguments.ts';
import type { DelegationToolContext } from './context.ts';
import { ACTIONS, type Action } from './definitions.ts';
import { countBy, outcomePage, outcomeReply, pagedReply, shortenedReply, withoutEmpty } from './replies.ts';

const MAX_IDS_SHOWN = 50;

/** `action`, `subagent_id` and `message` are the names that Hermes Agent's tool of the same name has. */
export async function delegateTask(input: DelegationArguments, context: DelegationToolContext): Promise<JsonObject> {
  const action = input.choice('action', ['spawn', ...ACTIONS]) ?? 'spawn';
  if (action !== 'spawn') return control(action, 'subagent_id', input, context);
  return awaitOutcome(await context.delegation.delegate(readDelegateCall(input.raw), context.submitOptions), context);
}

export async function askAgent(input: DelegationArguments, context: DelegationToolContext): Promise<JsonObject> {
  return awaitOutcome(await context.delegation.ask(readAskCall(input.raw), context.submitOptions), context);
}

export async function listAgents(
  input: DelegationArguments,
  { delegation, maxBytes }: DelegationToolContext,
): Promise<JsonObject> {
  const agents = (await delegation.agents()).map((agent) => withoutEmpty({ ...agent, queued: agent.queued || null }));
  const note = agents.length
    ? undefined
    : 'There is nobody to ask. The user can add a project with `errand project add`.';
  const more = (offset: number) => ({ tool: 'list_agents', arguments: { offset } });
  return pagedReply({ note }, 'agents', agents, { offset: input.offset(), maxBytes, more });
}

/** Acts on existing tasks. `idKey` is the name that the calling tool has for its id argument. */
export async function control(
  action: Action,
  idKey: string,
  input: DelegationArguments,
  context: DelegationToolContext,
): Promise<JsonObject> {
  const { delegation, maxBytes } = context;
  if (action === 'list') return listTasks(context);
  if (action === 'stop') return acknowledgement(action, await delegation.stop(input.ids(idKey)));
  const id = input.id(idKey);
  const message = input.text('message');
  switch (action) {
    case 'read':
      return outcomePage({ outcome: await delegation.show([id]) }, id, input.offset(), context);
    case 'steer':
      if (!message)
        throw new ErrandError('invalid_input', 'To steer a task, give `message`: what it should do instead.');
      return acknowledgement(action, await delegation.steer(id, message));
    case 'resume':
      return awaitOutcome(await delegation.resume({ ...input.options(), id, message }, context.submitOptions), context);
    case 'diff': {
      const [head, results] = worktreeParts(await delegation.diff(id));
      const more = (offset: number) => context.more('diff', id, offset);
      return pagedReply(head, 'results', results, { offset: input.offset(), maxBytes, more });
    }
    default: {
      const [head, results] = worktreeParts(await delegation[action](id));
      return shortenedReply(head, 'results', results, maxBytes);
    }
  }
}

async function awaitOutcome(receipt: Receipt, context: DelegationToolContext): Promise<JsonObject> {
  // A call that is rerun under its key after a crash also joins its earlier work. The model is told about a join only
  // if the model itself repeated the request.
  return outcomeReply(await context.collect(receipt), context, receipt.joined && context.submitOptions.join);
}

/**
 * Lists running tasks and their batches, then ended tasks whose outcomes nobody has fetched, so that a caller can
 * recover a lost id.
 */
async function listTasks({ delegation, maxBytes }: DelegationToolContext): Promise<JsonObject> {
  const found = await Promise.all([delegation.list(), delegation.unfetched()]);
  const tasks = [...new Map(found.flat().map((task) => [task.task_id, task])).values()];
  const entries = tasks.map(({ task_id, status, goal, step, agent, address, batch_id, parent_id, cwd }) =>
    withoutEmpty({ task_id, status, goal, step, agent: address ?? agent, batch_id, parent_id, cwd }),
  );
  return shortenedReply({ counts: countBy(tasks, ({ status }) => status) }, 'tasks', entries, maxBytes);
}

function acknowledgement(action: Action, { task_ids }: { task_ids: string[] }): JsonObject {
  return {
    action,
    task_ids: task_ids.slice(0, MAX_IDS_SHOWN),
    omitted: Math.max(0, task_ids.length - MAX_IDS_SHOWN) || undefined,
    note: task_ids.length ? undefined : 'It had ended already.',
  };
}

function worktreeParts(results: WorktreeResult[]): [head: JsonObject, results: JsonObject[]] {
  return [{ counts: countBy(results, ({ state }) => state) }, results.map((result) => withoutEmpty({ ...result }))];
}
