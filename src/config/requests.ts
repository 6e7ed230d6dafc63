// Reads requests, as programs, tasks files and models write them.

import { isRecord } from '../core/json.ts';
import type {
  AskRequest,
  CallOptions,
  DelegateRequest,
  ResumeRequest,
  RunRequest,
  TaskRequest,
} from '../core/requests.ts';
import { byName, CALL_SETTINGS, settingsAt, USER_ONLY } from '../core/settings/lists.ts';
import { BATCH_TEXT, requireBatchSize, requireWithin, TASK_TEXT } from './limits.ts';
import { foldName, suggest } from './names.ts';
import { isOmitted } from './reading/records.ts';
import { prose, settingsRecord } from './reading/settings.ts';
import { embeddedJson, flag, InputPosition, type Reader, word } from './reading/values.ts';

export const DELEGATE_SHAPE =
  'Give one task as {"goal": "…", "context": "…"}, or several as {"tasks": [{"goal": "…", "context": "…"}, {"goal": "…"}]}.';
const ASK_SHAPE = 'An ask is {"address": "Project/Agent", "message": "…"}.';

/**
 * The arguments of a tool call, which a model wrote and which therefore cannot hold a setting that only users may set.
 */
export const TOOL_CALL = new InputPosition({
  code: 'invalid_input',
  fromModel: true,
  hidden: USER_ONLY.map(({ name }) => name),
});

/** These are Hermes Agent's fields. In errand the tools follow from `access`, and the role from `max_depth`. */
const ignored = ['toolsets', 'role'];

const WORK = settingsAt('work');
const BATCH_ONLY = CALL_SETTINGS.filter(({ where }) => !where.includes('task'));

/** A task as it was written, perhaps without a goal of its own, and its position in the input. */
type Draft = { task: Partial<TaskRequest>; position: InputPosition };

/** The planner reads a request a second time, so the tasks of a file remember their lines here. */
const filePositions = new WeakMap<object, InputPosition>();

/** Claude Code's own tool for subagents has this name for `agent`. */
type SubagentType = { subagent_type: string };

const taskFields = settingsRecord<TaskRequest & SubagentType>([...WORK, ...settingsAt('task')], {
  ignored,
  other: { subagent_type: word },
  misplaced: byName(BATCH_ONLY, () => 'is for the whole batch. Put it beside "tasks".'),
});
const delegateFields = settingsRecord<Omit<DelegateRequest, 'tasks'> & { tasks: Draft[] } & SubagentType>(
  [...WORK, ...CALL_SETTINGS],
  {
    ignored,
    other: { tasks: drafts, subagent_type: word },
  },
);
const runFields = settingsRecord<RunRequest>([...WORK.filter(({ name }) => name !== 'after'), ...CALL_SETTINGS], {
  ignored,
});
const askFields = settingsRecord<AskRequest>(CALL_SETTINGS, {
  ignored,
  other: { address: word, message: prose, context: prose, new: flag },
});
const resumeFields = settingsRecord<ResumeRequest>(CALL_SETTINGS, { ignored, other: { id: word, message: prose } });

export const readCallOptions: Reader<CallOptions> = settingsRecord<CallOptions>(CALL_SETTINGS, { ignored });

/** One task, an object with `tasks`, or a bare list of tasks. */
export const readDelegateRequest: Reader<DelegateRequest> = (value, position) => {
  const { tasks, ...call } = Array.isArray(value)
    ? { tasks: drafts(value, position) }
    : withAgentAlias(delegateFields(value, position));
  if (tasks?.length) return { ...call, tasks: completeBatch(tasks, call) };
  const goal = call.goal ?? position.fail(`There is no goal and there are no tasks. ${DELEGATE_SHAPE}`);
  completeBatch([{ task: { ...call, goal }, position }], {});
  return call;
};

export const readRunRequest: Reader<RunRequest> = (value, position) => {
  const { goal, ...rest } = runFields(value, position);
  if (goal === undefined) return position.fail('There is no goal. Say what the lead agent should do.');
  requireWithin(TASK_TEXT, sizeOf(goal, rest.context), 'The prompt');
  return { goal, ...rest };
};

export const readAskRequest: Reader<AskRequest> = (value, position) => {
  const { address, message, ...rest } = askFields(value, position);
  if (address === undefined) return position.fail(`There is no address. ${ASK_SHAPE}`);
  if (message === undefined) return position.fail(`There is no message. ${ASK_SHAPE}`);
  requireWithin(TASK_TEXT, sizeOf(message, rest.context), 'The message');
  return { address, message, ...rest };
};

export const readResumeRequest: Reader<ResumeRequest> = (value, position) => {
  const { id = position.fail('There is no id of a task or batch to resume.'), ...rest } = resumeFields(value, position);
  requireWithin(TASK_TEXT, sizeOf(rest.message), 'The message');
  return { id, ...rest };
};

/** The arguments of a `delegate_task` call, as models really write them. */
export function readDelegateCall(raw: unknown): DelegateRequest {
  return readDelegateRequest(argumentsOf(raw, DELEGATE_SHAPE), TOOL_CALL);
}

/** The arguments of an `ask_agent` call. */
export function readAskCall(raw: unknown): AskRequest {
  return readAskRequest(argumentsOf(raw, ASK_SHAPE), TOOL_CALL);
}

/** The line of a tasks file that a task came from, for reporting a mistake that only the planner finds. */
export function positionInFile(task: TaskRequest): InputPosition | undefined {
  return filePositions.get(task);
}

function withAgentAlias<Fields extends { agent?: string }>({
  subagent_type,
  ...fields
}: Fields & Partial<SubagentType>) {
  return { ...(subagent_type && { agent: subagent_type }), ...fields };
}

function argumentsOf(raw: unknown, shape: string): unknown {
  const value = typeof raw === 'string' ? embeddedJson(raw, TOOL_CALL, shape) : raw;
  return isRecord(value) || Array.isArray(value) ? value : {};
}

function drafts(value: unknown, position: InputPosition): Draft[] {
  const isJson = typeof value === 'string' && /^\s*([[{]|```)/.test(value);
  const given = isJson ? embeddedJson(value, position, DELEGATE_SHAPE) : value;
  const list: unknown[] = Array.isArray(given) ? given : [given];
  requireBatchSize(list.length);
  return list.flatMap((item, index) => (isOmitted(item) ? [] : draft(item, position.at(index))));
}

function draft(value: unknown, position: InputPosition): Draft {
  if (typeof value === 'string') {
    const isJson = /^\s*\{\s*"/.test(value);
    if (isJson) return draft(embeddedJson(value, position, DELEGATE_SHAPE), position);
    return { task: { goal: value }, position };
  }
  if (!isRecord(value)) return position.expected('a goal, or an object with a goal', value);
  return { task: withAgentAlias(taskFields(value, position)), position: filePositions.get(value) ?? position };
}

/** Gives every task its goal, and checks what only the batch as a whole can show. */
function completeBatch(written: Draft[], shared: Partial<TaskRequest>): TaskRequest[] {
  const sharedSize = sizeOf(shared.context);
  let total = 0;
  const tasks = written.map(({ task, position }, index) => {
    const goal = task.goal ?? shared.goal ?? position.fail(`${position.name} has no goal. ${DELEGATE_SHAPE}`);
    const size = sizeOf(goal, task.context) + sharedSize;
    requireWithin(TASK_TEXT, size, written.length === 1 ? 'The task' : `tasks[${index}]`);
    total += size;
    requireWithin(BATCH_TEXT, total, 'The batch');
    const complete = { ...task, goal };
    if (position.origin.file) filePositions.set(complete, position);
    return complete;
  });
  dependenciesOf(tasks, shared.after, (index) => written[index]?.position);
  return tasks;
}

function sizeOf(...texts: (string | undefined)[]): number {
  return texts.reduce((sum, each) => sum + Buffer.byteLength(each ?? ''), 0);
}

/**
 * For each task, the indexes of those that it waits for. Refuses repeated names, unknown names and cycles.
 * `shared` is the batch's own `after`, which holds for every task that it does not name.
 */
export function dependenciesOf(
  tasks: TaskRequest[],
  shared: TaskRequest['after'],
  positionOf?: (index: number) => InputPosition | undefined,
): number[][] {
  const at = (index: number): InputPosition => positionOf?.(index) ?? new InputPosition({ code: 'invalid_input' });
  const indexOf = new Map<string, number>();
  for (const [index, { name }] of tasks.entries()) {
    if (name === undefined) continue;
    if (indexOf.has(foldName(name))) at(index).fail(`two tasks are named "${name}". Give each its own name.`);
    indexOf.set(foldName(name), index);
  }

  const lookUp = (name: string, index: number): number => {
    const found = indexOf.get(foldName(name));
    if (found !== undefined) return found;
    const known = tasks.flatMap((task) => task.name ?? []);
    const advice = suggest(name, known) || 'Give the task that must come first a "name".';
    return at(index).at('after').fail(`"after" names "${name}", but no task of this batch has that name. ${advice}`);
  };
  const dependencies = tasks.map((task, index) => {
    const indexes = [task.after ?? shared ?? []].flat().map((name) => lookUp(name, index));
    return task.after === undefined && indexes.includes(index) ? [] : [...new Set(indexes)];
  });

  const cycle = findCycle(dependencies);
  if (cycle[0] === undefined) return dependencies;
  const names = [...cycle.slice(0, 20), cycle[0]].map((index) => tasks[index]?.name).join(' → ');
  return at(cycle[0]).at('after').fail(`"after" makes a cycle, so none of these could start: ${names}.`, 'cycle');
}

/** Searches depth first with a stack of its own, because a chain of 10,000 tasks would overflow the call stack. */
function findCycle(dependencies: number[][]): number[] {
  const unvisited = dependencies.map((indexes) => [...indexes]);
  for (const start of dependencies.keys()) {
    const path = [start];
    const onPath = new Set(path);
    for (let current = path.at(-1); current !== undefined; current = path.at(-1)) {
      const next = unvisited[current]?.pop();
      if (next === undefined) {
        path.pop();
        onPath.delete(current);
      } else if (onPath.has(next)) {
        return path.slice(path.indexOf(next));
      } else {
        path.push(next);
        onPath.add(next);
      }
    }
  }
  return [];
}
