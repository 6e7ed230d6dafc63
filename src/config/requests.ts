import { isRecord } from '../core/json.ts';
import type {
  AskRequest,
  CallOptions,
  DelegateRequest,
  ResumeRequest,
  RunRequest,
  TaskRequest,
} from '../core/requests.ts';
import { BATCH_TEXT, requireBatchSize, requireWithin, TASK_TEXT } from './limits.ts';
import { foldName, suggest } from './names.ts';
import { ALIASES, BATCH_OPTIONS, CALL_OPTIONS, TASK_OPTIONS, USER_ONLY } from './options.ts';
import { isOmitted, record } from './reading/records.ts';
import { embeddedJson, flag, InputPosition, listOf, plainJson, type Reader, text, word } from './reading/values.ts';

export const DELEGATE_SHAPE =
  'Give one task as {"goal": "…", "context": "…"}, or several as {"tasks": [{"goal": "…", "context": "…"}, {"goal": "…"}]}.';
export const ASK_SHAPE = 'An ask is {"address": "Project/Agent", "message": "…"}.';

const SPELLING = {
  aliases: ALIASES,
  // Hermes Agent's fields. Here the tools follow from `access`, and the role from `max_depth`.
  ignored: ['toolsets', 'role'],
  mayBeEmpty: ['env_allow', 'worktree_dependencies', 'worktree_include'],
  zeroIsUnset: ['inactivity', 'ceiling', 'max_iterations', 'max_tokens', 'max_cost_usd', 'concurrency'],
};

/** Models often send their context as a list or an object. */
const prose: Reader<string> = (value, place) => {
  if (!place.origin.sloppy || typeof value !== 'object') return text(value, place);
  const isLines = Array.isArray(value) && value.every((line) => typeof line === 'string');
  return isLines ? value.join('\n') : JSON.stringify(plainJson(value, place));
};

const names: Reader<string[]> = (value, place) =>
  listOf(word)(typeof value === 'string' && value.startsWith('["') ? embeddedJson(value, place) : value, place);

const WORK = { goal: prose, context: prose, name: word };

const taskFields = record<TaskRequest>(
  { ...WORK, after: names, ...TASK_OPTIONS },
  {
    ...SPELLING,
    misplaced: Object.fromEntries(
      Object.keys(BATCH_OPTIONS).map((key) => [key, 'is for the whole batch. Put it beside "tasks".']),
    ),
  },
);

/** A task as it was written, with where it stands. */
type Draft = { task: Partial<TaskRequest>; place: InputPosition };

const filePlaces = new WeakMap<object, InputPosition>();

const drafts: Reader<Draft[]> = (value, place) => {
  const isJson = typeof value === 'string' && /^\s*([[{]|```)/.test(value);
  const given = isJson ? embeddedJson(value, place, DELEGATE_SHAPE) : value;
  const list: unknown[] = Array.isArray(given) ? given : [given];
  requireBatchSize(list.length);
  return list.flatMap((item, index) => (isOmitted(item) ? [] : draft(item, place.at(index))));
};

const delegateFields = record<Omit<DelegateRequest, 'tasks'> & { tasks: Draft[] }>(
  { ...WORK, after: names, tasks: drafts, ...CALL_OPTIONS },
  SPELLING,
);
const runFields = record<RunRequest>({ ...WORK, ...CALL_OPTIONS }, SPELLING);
const askFields = record<AskRequest>(
  { address: word, message: prose, context: prose, new: flag, ...CALL_OPTIONS },
  SPELLING,
);
const resumeFields = record<ResumeRequest>({ id: word, message: prose, ...CALL_OPTIONS }, SPELLING);

export const readCallOptions: Reader<CallOptions> = record<CallOptions>(CALL_OPTIONS, SPELLING);

/** One task, an object with `tasks`, or a bare list of tasks. */
export const readDelegateRequest: Reader<DelegateRequest> = (value, place) => {
  const { tasks, ...call } = Array.isArray(value) ? { tasks: drafts(value, place) } : delegateFields(value, place);
  if (tasks?.length) return { ...call, tasks: completeBatch(tasks, call) };
  const goal = call.goal ?? place.fail(`There is no goal and there are no tasks. ${DELEGATE_SHAPE}`);
  completeBatch([{ task: { ...call, goal }, place }], {});
  return call;
};

export const readRunRequest: Reader<RunRequest> = (value, place) => {
  const { goal, ...rest } = runFields(value, place);
  if (goal === undefined) return place.fail('There is no goal. Say what the lead agent should do.');
  requireWithin(TASK_TEXT, sizeOf(goal, rest.context), 'The prompt');
  return { goal, ...rest };
};

export const readAskRequest: Reader<AskRequest> = (value, place) => {
  const { address, message, ...rest } = askFields(value, place);
  if (address === undefined) return place.fail(`There is no address. ${ASK_SHAPE}`);
  if (message === undefined) return place.fail(`There is no message. ${ASK_SHAPE}`);
  requireWithin(TASK_TEXT, sizeOf(message, rest.context), 'The message');
  return { address, message, ...rest };
};

export const readResumeRequest: Reader<ResumeRequest> = (value, place) => {
  const { id = place.fail('There is no id of a task or batch to resume.'), ...rest } = resumeFields(value, place);
  requireWithin(TASK_TEXT, sizeOf(rest.message), 'The message');
  return { id, ...rest };
};

/** Where a task of a tasks file stands, for the mistakes that only planning finds. */
export function placeInFile(task: TaskRequest): InputPosition | undefined {
  return filePlaces.get(task);
}

function draft(value: unknown, place: InputPosition): Draft {
  if (typeof value === 'string') {
    return /^\s*\{\s*"/.test(value)
      ? draft(embeddedJson(value, place, DELEGATE_SHAPE), place)
      : { task: { goal: value }, place };
  }
  if (!isRecord(value)) return place.expected('a goal, or an object with a goal', value);
  return { task: taskFields(value, place), place: filePlaces.get(value) ?? place };
}

/** Gives every task its goal, and checks what only the batch as a whole can show. */
function completeBatch(written: Draft[], shared: Partial<TaskRequest>): TaskRequest[] {
  const sharedSize = sizeOf(shared.context);
  let total = 0;
  const tasks = written.map(({ task, place }, index) => {
    const goal = task.goal ?? shared.goal ?? place.fail(`${place.name} has no goal. ${DELEGATE_SHAPE}`);
    const size = sizeOf(goal, task.context) + sharedSize;
    requireWithin(TASK_TEXT, size, written.length === 1 ? 'The task' : `tasks[${index}]`);
    total += size;
    requireWithin(BATCH_TEXT, total, 'The batch');
    const complete = { ...task, goal };
    if (place.origin.file) filePlaces.set(complete, place);
    return complete;
  });
  dependenciesOf(tasks, shared.after, (index) => written[index]?.place);
  return tasks;
}

function sizeOf(...texts: (string | undefined)[]): number {
  return texts.reduce((sum, each) => sum + Buffer.byteLength(each ?? ''), 0);
}

const CALL = new InputPosition({ code: 'invalid_input', sloppy: true, hidden: USER_ONLY });

/** The arguments of a `delegate_task` call, as models really write them. */
export function readDelegateCall(raw: unknown): DelegateRequest {
  return readDelegateRequest(argumentsOf(raw, DELEGATE_SHAPE), CALL);
}

/** The arguments of an `ask_agent` call. */
export function readAskCall(raw: unknown): AskRequest {
  return readAskRequest(argumentsOf(raw, ASK_SHAPE), CALL);
}

function argumentsOf(raw: unknown, shape: string): unknown {
  const value = typeof raw === 'string' ? embeddedJson(raw, CALL, shape) : raw;
  return isRecord(value) || Array.isArray(value) ? value : {};
}

/**
 * For each task, the indexes of those that it waits for. Refuses repeated names, unknown names and cycles.
 * `shared` is the batch's own `after`, which holds for every task that it does not name.
 */
export function dependenciesOf(
  tasks: TaskRequest[],
  shared: TaskRequest['after'],
  placeOf?: (index: number) => InputPosition | undefined,
): number[][] {
  const at = (index: number): InputPosition => placeOf?.(index) ?? new InputPosition({ code: 'invalid_input' });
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

/** A depth-first search with its own stack, since a chain may be 10,000 tasks long. */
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
