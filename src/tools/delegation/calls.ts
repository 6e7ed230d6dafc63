import { readAskCall, readDelegateCall } from '../../config/requests.ts';
import type { Receipt } from '../../core/delegation.ts';
import { ErrandError } from '../../core/errors.ts';
import { isRecord, type JsonObject } from '../../core/json.ts';
import { oneLine } from '../../core/text.ts';
import type { WorktreeResult } from '../../core/views.ts';
import type { DelegationArguments } from './arguments.ts';
import type { DelegationToolContext } from './context.ts';
import { ACTIONS, type Action } from './definitions.ts';
import { nextFields } from './next.ts';
import { countBy, outcomePage, outcomeReply, pagedReply, shortenedReply, withoutEmpty } from './replies.ts';
import { bytesOf } from './shorten.ts';

const MAX_IDS_SHOWN = 50;
/** Some people have hundreds of subagent files, and a small model has little room. */
const AGENT_LIST_BYTES = 12_000;
const DESCRIPTION_LENGTH = 200;
/** The room in an inbox's reply for the calls that deal with several items at once. */
const SHARED_CALLS_BYTES = 1500;
/** What a result's `next` holds in place of the message that the caller has to write. */
const PLACEHOLDER = /^(YOUR ANSWER|HOW TO GO ON)$/;

/** `action`, `subagent_id` and `message` are the names that Hermes Agent's tool of the same name has. */
export async function delegateTask(input: DelegationArguments, context: DelegationToolContext): Promise<JsonObject> {
  const action = input.choice('action', ['spawn', ...ACTIONS]) ?? 'spawn';
  if (action !== 'spawn') return control(action, 'subagent_id', input, context);
  return awaitOutcome(await context.delegation.delegate(readDelegateCall(input.raw), context.submitOptions), context);
}

export async function askAgent(input: DelegationArguments, context: DelegationToolContext): Promise<JsonObject> {
  const request = readAskCall(input.raw);
  // A caller that may only ask has no tool to resume a task with, and answers a question by asking again.
  const askAgain = ({ message }: JsonObject) => ({
    tool: 'ask_agent',
    arguments: { address: request.address, message },
  });
  const callFor: DelegationToolContext['callFor'] = (action, fields) =>
    context.callFor(action, fields) ?? (fields.message ? askAgain(fields) : undefined);
  return awaitOutcome(await context.delegation.ask(request, context.submitOptions), { ...context, callFor });
}

export async function listAgents(
  input: DelegationArguments,
  { delegation, maxBytes }: DelegationToolContext,
): Promise<JsonObject> {
  const rights = await delegation.rights();
  const [workstates, named] = await Promise.all([rights.ask ? delegation.agents() : [], delegation.subagents()]);
  const entries = [
    ...workstates.map((agent) => ({ ...agent, description: brief(agent.description), queued: agent.queued || null })),
    ...named.map(({ name, description, read_only }) => ({
      name,
      description: brief(description),
      read_only: read_only || null,
    })),
  ].map(withoutEmpty);
  const note = [
    named.length > 0 && 'To choose a subagent, give its name as `agent` in delegate_task.',
    workstates.length > 0 ? 'An address is for ask_agent.' : 'There is nobody to ask.',
  ];
  const more = (offset: number) => ({ tool: 'list_agents', arguments: { offset } });
  const page = { offset: input.offset(), maxBytes: Math.min(maxBytes, AGENT_LIST_BYTES), more };
  const { listed = [], ...head } = pagedReply({ note: note.filter(Boolean).join(' ') }, 'listed', entries, page);
  const having = (key: string) => [listed].flat().filter((entry) => isRecord(entry) && key in entry);
  return { ...head, agents: having('address'), subagents: having('name') };
}

/** The description of a subagent file often goes on for pages of examples. */
function brief(description: string | null): string | null {
  return description && oneLine(description.replace(/(Examples?:\s*)?<example>.*/s, ''), DESCRIPTION_LENGTH);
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
  if (action === 'inbox') return listInbox(input, context);
  if (action === 'land') return land(input, context);
  if (action === 'dismiss') return acknowledgement(action, await delegation.dismiss(input.ids('ids')));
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
      if (PLACEHOLDER.test(message ?? ''))
        throw new ErrandError('invalid_input', `Put your own words in \`message\`, in place of "${message}".`);
      return awaitOutcome(await delegation.resume({ ...input.options(), id, message }, context.submitOptions), context);
    case 'diff': {
      const stat = input.flag('stat') || undefined;
      const results = await delegation.diff(id, { stat });
      const entries = results.map((result) => diffEntry(result, stat));
      const more = (offset: number) => context.callFor('diff', { id, stat, offset });
      return pagedReply({ counts: countStates(results) }, 'results', entries, {
        offset: input.offset(),
        maxBytes,
        more,
      });
    }
    default: {
      const results = await delegation[action](id);
      // Programs rely on a merge's `next` being a command, so here the tool call stands beside it.
      const entries = results.map((result) => ({
        ...entryWithNext(result, context),
        next: result.next,
        next_call: nextFields(result.next, context).next,
      }));
      return shortenedReply({ counts: countStates(results) }, 'results', entries, maxBytes);
    }
  }
}

async function listInbox(input: DelegationArguments, context: DelegationToolContext): Promise<JsonObject> {
  const { items, next } = await context.delegation.inbox();
  const calls = next.map((command) => nextFields(command, context).next ?? command);
  const head = withoutEmpty({
    counts: countBy(items, ({ kind }) => kind),
    note: items.length > 0 ? undefined : 'None of your work waits for you.',
    // Each item has a call of its own, so these can be left out if they are long.
    several_at_once: bytesOf(calls) <= SHARED_CALLS_BYTES ? calls : undefined,
  });
  const entries = items.map(({ ended_at, ...item }) => entryWithNext(item, context));
  const more = (offset: number) => context.callFor('inbox', { offset });
  return pagedReply(head, 'items', entries, { offset: input.offset(), maxBytes: context.maxBytes, more });
}

async function land(input: DelegationArguments, context: DelegationToolContext): Promise<JsonObject> {
  const request = {
    ids: input.ids('ids'),
    branch: input.text('branch'),
    onto: input.text('onto'),
    verify: input.text('verify'),
    resolve: input.flag('resolve') || undefined,
    dry_run: input.flag('dry_run') || undefined,
  };
  const state = await context.land(request);
  if (!('outcome' in state)) {
    const note = 'The landing goes on. Make the call in `next` to wait for it.';
    return { note, progress: state.progress, next: context.callFor('land', { ...request, cursor: state.cursor }) };
  }
  const { branch, results, next } = state.outcome;
  // These commands push or merge, which is the user's to decide, so they are not given as `next`.
  const head = withoutEmpty({ branch, counts: countStates(results), commands_for_the_user: next });
  const entries = results.map((result) => entryWithNext(result, context));
  return shortenedReply(head, 'results', entries, context.maxBytes);
}

async function awaitOutcome(receipt: Receipt, context: DelegationToolContext): Promise<JsonObject> {
  // A call that is rerun under its key after a crash also joins its earlier work. The model is told about a join only
  // if the model itself repeated the request.
  return outcomeReply(await context.collect(receipt), context, receipt.joined && context.submitOptions.join);
}

/**
 * Lists running tasks and their batches, ended tasks whose outcomes nobody has fetched, and work that waits for the
 * caller, so that a caller can recover a lost id.
 */
async function listTasks(context: DelegationToolContext): Promise<JsonObject> {
  const { delegation, maxBytes } = context;
  const [current, unfetched, { items }] = await Promise.all([
    delegation.list(),
    delegation.unfetched(),
    delegation.inbox(),
  ]);
  const waiting = new Map(items.map((item) => [item.task_id, item]));
  const ofItems = items.length > 0 ? await delegation.list({ ids: [...waiting.keys()] }) : [];
  const found = [...current, ...unfetched, ...ofItems.filter(({ task_id }) => waiting.has(task_id))];
  const tasks = [...new Map(found.map((task) => [task.task_id, task])).values()];

  const entries = tasks.map(({ task_id, status, evidence, goal, step, agent, address, batch_id, parent_id, cwd }) => {
    const { kind, detail, next } = waiting.get(task_id) ?? {};
    const entry = { task_id, status, evidence, waiting: kind, goal, step, detail, agent: address ?? agent };
    return entryWithNext({ ...entry, batch_id, parent_id, cwd, next }, context);
  });
  // If not all fit, those that wait go last, because the inbox gives them page by page.
  const rank = (entry: JsonObject) => (entry.waiting ? 1 : 0);
  return shortenedReply({ counts: countBy(tasks, ({ status }) => status) }, 'tasks', entries, maxBytes, rank);
}

function acknowledgement(action: Action, { task_ids }: { task_ids: string[] }): JsonObject {
  const nothingToDo = action === 'dismiss' ? 'It was not in the inbox.' : 'It had ended already.';
  return {
    action,
    task_ids: task_ids.slice(0, MAX_IDS_SHOWN),
    omitted: Math.max(0, task_ids.length - MAX_IDS_SHOWN) || undefined,
    note: task_ids.length ? undefined : nothingToDo,
  };
}

function countStates(results: { state: string }[]): JsonObject {
  return countBy(results, ({ state }) => state);
}

function entryWithNext<Result extends { next?: string }>(result: Result, context: DelegationToolContext): JsonObject {
  return { ...withoutEmpty({ ...result, next: undefined }), ...nextFields(result.next, context) };
}

/** A model gets either the patch or the line counts, since the one repeats the other. */
function diffEntry({ files, stat, digest, inherited, ...rest }: WorktreeResult, statOnly?: boolean): JsonObject {
  return withoutEmpty({
    ...rest,
    ...(statOnly && stat ? { stat } : { files }),
    inherited: inherited?.map((earlier) => (statOnly ? earlier : { task_id: earlier.task_id, diff: earlier.diff })),
  });
}
