import { isRecord } from '../core/json.ts';
import type {
  AskRequest,
  CallOptions,
  DelegateRequest,
  ResumeRequest,
  RunRequest,
  TaskRequest,
} from '../core/requests.ts';
import { dependenciesOf } from './after.ts';
import { BATCH_TEXT, requireBatchSize, requireWithin, TASK_TEXT } from './limits.ts';
import { ALIASES, BATCH_OPTIONS, CALL_OPTIONS, TASK_OPTIONS } from './options.ts';
import type { Place, Reader } from './reading/place.ts';
import { isOmitted, record } from './reading/records.ts';
import { embeddedJson, flag, listOf, plainJson, text, word } from './reading/values.ts';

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
type Draft = { task: Partial<TaskRequest>; place: Place };

const filePlaces = new WeakMap<object, Place>();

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
export function placeInFile(task: TaskRequest): Place | undefined {
  return filePlaces.get(task);
}

function draft(value: unknown, place: Place): Draft {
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
