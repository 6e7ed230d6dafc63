import { lines, query } from '../support/inspect.ts';
import { auditEdits } from './audit-edits.ts';
import { KILLED } from './killer.ts';
import { kindOf } from './project.ts';
import { answerTo, childrenOf, LEDGER } from './workload.ts';

/** The counts, each as a list of what went wrong, and how the tasks ended. */
export async function audit(world, { delivered, landings, left }) {
  const rows = query(
    world,
    `SELECT id, goal, resumes_id, (SELECT count(*) FROM events WHERE task_seq = tasks.seq AND event ->> 'type' = 'ended') AS endings
     FROM tasks ORDER BY seq`,
  );
  const { json } = await world.errand(['show', ...rows.map(({ id }) => id), '--json']);
  const fetched = new Map(json.results.map((outcome) => [outcome.task_id, outcome]));
  const stored = rows.map((row) => ({ ...row, outcome: fetched.get(row.id) }));
  const completed = stored.filter(({ outcome }) => outcome.status === 'completed');
  const goals = stored.filter(({ resumes_id }) => !resumes_id).map(({ goal }) => goal);

  const lost = [
    ...delivered
      .filter(({ outcome }) => !outcome?.exit_reason)
      .map((call) => `${call.goal} never came back: ${call.refusal}`),
    ...stored.filter((task) => !isRight(task, stored)).map(({ goal, outcome }) => `${goal}: ${essence(outcome)}`),
    ...completed.flatMap(({ goal }) =>
      childrenOf(goal)
        .filter((child) => !goals.includes(child))
        .map((child) => `${child} is missing`),
    ),
  ];
  const doubled = [
    ...repeats(goals).map((goal) => `${goal} became two tasks`),
    ...stored.filter(({ endings }) => endings > 1).map(({ goal }) => `${goal} ended twice`),
    ...delivered
      .filter(({ outcome }) => outcome?.exit_reason && essence(outcome) !== essence(fetched.get(outcome.task_id)))
      .map(({ goal }) => `the outcome of ${goal} changed after it was delivered`),
  ];
  const commands = lines(world, LEDGER);
  const edits = auditEdits(world, stored, landings);
  const endings = {};
  for (const { outcome } of stored) endings[outcome.exit_reason] = (endings[outcome.exit_reason] ?? 0) + 1;
  return {
    faults: {
      lost,
      doubled,
      repeated: repeats(commands),
      left: left.map(({ pid, taskId }) => `pid ${pid}, task ${taskId}`),
      ...edits.faults,
    },
    endings,
    commands: commands.length,
    editsLanded: edits.editsLanded,
    sentBack: stored.length - goals.length,
  };
}

/** A task completes with its answer, unless its check is meant to fail. Only what the kills can truly cause is an excuse. */
function isRight({ goal, resumes_id, outcome: { exit_reason, error, summary } }, stored) {
  if (exit_reason === 'completed') return summary === answerTo(goal);
  if (goal.startsWith('script')) return exit_reason === 'runner_lost' || KILLED.test(error);
  if (exit_reason === 'verify_failed') {
    const isMeantToFail = kindOf(goal) === 'fails' || (kindOf(goal) === 'unlandable' && resumes_id);
    return isMeantToFail || KILLED.test(error);
  }
  if (exit_reason === 'dependency_failed') {
    return stored.some((task) => error.includes(task.goal) && task.outcome.status !== 'completed');
  }
  const parent = stored.find((task) => childrenOf(task.goal).includes(goal));
  return /crashed 3 times/.test(exit_reason === 'stopped' ? parent?.outcome.error : error);
}

function essence(outcome) {
  return JSON.stringify([outcome?.status, outcome?.exit_reason, outcome?.error, outcome?.summary]);
}

function repeats(names) {
  const seen = new Set();
  return names.filter((name) => seen.has(name) || !seen.add(name));
}

/** For each death of a runner, the milliseconds until its processes were gone, and until its last task was taken up. */
export function recoveryTimes(world, deaths) {
  const sql = `SELECT max(at) AS at FROM (
    SELECT min(at) AS at FROM events JOIN tasks ON tasks.seq = task_seq
    WHERE id IN (SELECT value FROM json_each(?)) AND event ->> 'type' = 'started' AND at > ? GROUP BY id)`;
  return {
    endedMs: deaths.flatMap(({ endedMs }) => endedMs ?? []),
    resumedMs: deaths.flatMap(({ at, tasks }) => {
      const [resumed] = query(world, sql, JSON.stringify(tasks), at);
      return resumed.at === null ? [] : resumed.at - at;
    }),
  };
}
