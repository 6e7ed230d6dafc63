// The rules of `tries`: whether a try is followed by another, and what that one starts with. They only decide.
// step.ts turns each decision into a transition.
import type { Ending, ExitReason } from '../outcome.ts';
import { paragraphs } from '../prompts.ts';
import { agentOf, hasFallback, type NextTry, newRecord, type TaskRecord, withNotes } from '../record.ts';
import type { TaskSpec } from '../task.ts';
import { endedTry } from '../tries.ts';
import type { AttemptState } from './state.ts';

/** When another try follows each ending. It follows the agent's own failures, which a fresh start may well avoid. */
const TRIES_AGAIN: Record<ExitReason, 'always' | 'never' | 'if checks changed' | 'with another agent'> = {
  completed: 'if checks changed',
  verify_failed: 'always',
  schema_failed: 'always',
  gave_up: 'always',
  no_answer: 'always',
  max_iterations: 'always',
  looping: 'always',
  inactivity: 'always',
  agent_died: 'always',
  // The same provider would most likely fail again, and work that a resume could finish would be gone.
  provider_error: 'with another agent',
  needs_input: 'never',
  stopped: 'never',
  budget: 'never',
  ceiling_active: 'never',
  launch_error: 'never',
  dependency_failed: 'never',
  runner_lost: 'never',
};

/** Undefined if this ending is the task's own. */
export function nextTryAfter({ spec, record }: AttemptState, ending: Ending): NextTry | undefined {
  const { tries, nextTry, settingUp, agentIndex } = record;
  if (!tries || tries.length + 1 >= spec.settings.tries) return undefined;
  // The ending came between two tries, or before the worktree was ready, or from a worker that has made the tries itself.
  if (nextTry || settingUp || agentOf(spec, record).remote) return undefined;
  const changesAgent = hasFallback(spec, record);
  const follows = {
    always: true,
    never: false,
    'if checks changed': record.evidence === 'changed_checks',
    'with another agent': changesAgent,
  }[TRIES_AGAIN[ending.reason]];
  return follows ? { agentIndex: changesAgent ? agentIndex + 1 : agentIndex, after: ending } : undefined;
}

/** A try starts from an empty record, so whatever is not named here cannot reach it from the try before. */
export function recordOfNextTry({ spec, record }: AttemptState, { agentIndex, after }: NextTry): TaskRecord {
  const { tries = [], baseline, steers, activeMs, signs } = record;
  return {
    ...newRecord(spec),
    tries: [...tries, endedTry(record, agentOf(spec, record).name, after)],
    agentIndex,
    model: agentOf(spec, { agentIndex }).model ?? null,
    isDiscarding: true,
    settingUp: true,
    baseline,
    warnings: withNotes(spec.warnings, baseline?.warning ? [baseline.warning] : []),
    steers,
    activeMs,
    signs,
  };
}

/** A steer is the caller's word about the task, so an agent that is told the task from the start gets it too. */
export function withEarlierSteers(spec: TaskSpec, { steers }: Readonly<TaskRecord>): TaskSpec {
  if (!steers) return spec;
  return { ...spec, context: paragraphs(spec.context, 'Your caller has since added:', ...steers) };
}
