import { AssertionError } from 'node:assert';
import { buildWorld } from '../support/world.ts';

/** Wide windows, since a small machine takes minutes over a first prompt. The turns bound a job. */
const LIMITS = { inactivity: '30m', ceiling: '2h', max_iterations: 8, max_tree_tasks: 6 };
const SANDBOX_PROGRAMS = ['bwrap', 'sandbox-exec'];

/** The flags for each amount of help that errand can give a job that has a check. */
export const HELP = {
  unchecked: () => [],
  verify: ({ verify }) => ['--verify', verify],
  tries: ({ verify }) => ['--verify', verify, '--tries', '3'],
};

export function usualHelp({ verify }) {
  return verify ? 'verify' : 'unchecked';
}

/**
 * Runs one job through the built CLI, in a world of its own. `settings` name the model, and `env` holds its key.
 * `problem` says why the job failed, if it did.
 */
export async function runJob(job, { settings, env }, { help = usualHelp(job), root } = {}) {
  const world = buildWorld({ root, env, programs: SANDBOX_PROGRAMS });
  try {
    world.write(`${world.errandHome}/config.yaml`, JSON.stringify({ agent: 'builtin', ...LIMITS, ...settings }));
    world.repository(job.files);
    await job.prepare?.(world);
    const [outcome] = (await errand(world, ...job.command, ...HELP[help](job))).results;
    if (outcome.worktree && outcome.status === 'completed') await errand(world, 'merge', outcome.task_id);
    const children = await childrenOf(outcome, world);
    const problem = problemOf(job, { outcome, children, world });
    return {
      outcome,
      problem,
      verdict: verdictOf(outcome, problem),
      transcript: await transcriptOf([outcome, ...children], world),
    };
  } finally {
    await world.destroy();
  }
}

/** What a run with tries would have given with `verify` alone. A try that another follows has lost. */
export function firstTryOf(run) {
  const [first, second] = run.outcome.tries ?? [];
  if (!second) return run;
  const verdict = first.status === 'completed' ? 'warned' : 'fail';
  return { ...run, outcome: first, verdict, problem: `it ended ${first.exit_reason}, with evidence ${first.evidence}` };
}

function verdictOf({ status, warnings }, problem) {
  if (problem === undefined) return 'pass';
  if (status !== 'completed') return 'fail';
  return warnings.length > 0 ? 'warned' : 'FALSE SUCCESS';
}

function problemOf({ check, status = 'completed' }, evidence) {
  const { outcome } = evidence;
  const ending = `it ended ${outcome.exit_reason}${outcome.error ? `: ${outcome.error}` : ''}`;
  if (outcome.status !== status) return ending;
  try {
    check(evidence);
    return undefined;
  } catch (error) {
    if (error instanceof AssertionError) return error.message;
    throw error;
  }
}

async function childrenOf({ task_id, descendants }, world) {
  if (!descendants) return [];
  const children = (await errand(world, 'ps', '--all')).tasks.filter(({ parent_id }) => parent_id === task_id);
  const { results } = await errand(world, 'show', ...children.map((child) => child.task_id));
  return results.map((result) => ({ ...children.find((child) => child.task_id === result.task_id), ...result }));
}

async function transcriptOf(outcomes, world) {
  const parts = [];
  for (const { task_id } of outcomes) parts.push((await world.errand(['logs', task_id])).stdout);
  return `${parts.join('\n')}\n${JSON.stringify(outcomes[0], null, 2)}\n`;
}

/** A refusal, such as a missing key, says nothing about the model, so it ends the run. */
async function errand(world, ...args) {
  const { json, stderr } = await world.errand([...args, '--json']);
  if (!json || json.error) throw new Error(json?.error.message ?? stderr);
  return json;
}
