import { readAskCall, readDelegateCall } from '../../config/tool-call.ts';
import type { Receipt } from '../../core/delegation.ts';
import { ErrandError } from '../../core/errors.ts';
import type { JsonObject } from '../../core/json.ts';
import type { WorktreeResult } from '../../core/views.ts';
import type { Arguments } from './arguments.ts';
import { ACTIONS, type Action } from './definitions.ts';
import type { Door } from './door.ts';
import { countBy, withoutEmpty } from './entries.ts';
import { outcomePage, outcomeReply, pagedReply, shortenedReply } from './replies.ts';

const MOST_IDS_SHOWN = 50;

/** `action`, `subagent_id` and `message` are the names that Hermes Agent's tool of the same name has. */
export async function delegateTask(input: Arguments, door: Door): Promise<JsonObject> {
  const action = input.choice('action', ['spawn', ...ACTIONS]) ?? 'spawn';
  if (action !== 'spawn') return control(action, 'subagent_id', input, door);
  return started(await door.delegation.delegate(readDelegateCall(input.raw), door.submitOptions), door);
}

export async function askAgent(input: Arguments, door: Door): Promise<JsonObject> {
  return started(await door.delegation.ask(readAskCall(input.raw), door.submitOptions), door);
}

export async function listAgents(input: Arguments, { delegation, maxBytes }: Door): Promise<JsonObject> {
  const agents = (await delegation.agents()).map((agent) => withoutEmpty({ ...agent, queued: agent.queued || null }));
  const note = agents.length
    ? undefined
    : 'There is nobody to ask. The user can add a project with `errand project add`.';
  const more = (offset: number) => ({ tool: 'list_agents', arguments: { offset } });
  return pagedReply({ note }, 'agents', agents, { offset: input.offset(), maxBytes, more });
}

/** Acts on work that exists. `idKey` is what the calling tool names the id. */
export async function control(action: Action, idKey: string, input: Arguments, door: Door): Promise<JsonObject> {
  const { delegation, maxBytes } = door;
  if (action === 'list') return listTasks(door);
  if (action === 'stop') return acknowledged(action, await delegation.stop(input.ids(idKey)));
  const id = input.id(idKey);
  const message = input.text('message');
  switch (action) {
    case 'read':
      return outcomePage({ outcome: await delegation.show([id]) }, id, input.offset(), door);
    case 'steer':
      if (!message)
        throw new ErrandError('invalid_input', 'To steer a task, give `message`: what it should do instead.');
      return acknowledged(action, await delegation.steer(id, message));
    case 'resume':
      return started(await delegation.resume({ ...input.options(), id, message }, door.submitOptions), door);
    case 'diff': {
      const [head, results] = worktreeParts(await delegation.diff(id));
      const more = (offset: number) => door.more('diff', id, offset);
      return pagedReply(head, 'results', results, { offset: input.offset(), maxBytes, more });
    }
    default: {
      const [head, results] = worktreeParts(await delegation[action](id));
      return shortenedReply(head, 'results', results, maxBytes);
    }
  }
}

async function started(receipt: Receipt, door: Door): Promise<JsonObject> {
  // A call that is run again under its key is the same call, so only a repeat by the model is told that it joined.
  return outcomeReply(await door.collect(receipt), door, receipt.joined && door.submitOptions.join);
}

/** Live work and its batches, then what has ended unseen, so that a caller can recover an id that it lost. */
async function listTasks({ delegation, maxBytes }: Door): Promise<JsonObject> {
  const found = await Promise.all([delegation.list(), delegation.unfetched()]);
  const tasks = [...new Map(found.flat().map((task) => [task.task_id, task])).values()];
  const entries = tasks.map(({ task_id, status, goal, step, agent, address, batch_id, parent_id, cwd }) =>
    withoutEmpty({ task_id, status, goal, step, agent: address ?? agent, batch_id, parent_id, cwd }),
  );
  return shortenedReply({ counts: countBy(tasks, ({ status }) => status) }, 'tasks', entries, maxBytes);
}

function acknowledged(action: Action, { task_ids }: { task_ids: string[] }): JsonObject {
  return {
    action,
    task_ids: task_ids.slice(0, MOST_IDS_SHOWN),
    omitted: Math.max(0, task_ids.length - MOST_IDS_SHOWN) || undefined,
    note: task_ids.length ? undefined : 'It had ended already.',
  };
}

function worktreeParts(results: WorktreeResult[]): [head: JsonObject, results: JsonObject[]] {
  return [{ counts: countBy(results, ({ state }) => state) }, results.map((result) => withoutEmpty({ ...result }))];
}
