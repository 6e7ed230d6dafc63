// The rules of an attempt, as a pure state machine. The runner performs the effects and reports back with events.
import type { TurnEnd } from '../driver.ts';
import type { Ending } from '../outcome.ts';
import { openingPrompt, schemaObjection } from '../prompts.ts';
import { agentOf, conversationKindOf, hasFallback, type NextTry, withNotes } from '../record.ts';
import { judgeAnswer } from '../report.ts';
import { quotaOf } from '../scheduling.ts';
import { afterApprovalEvent, withdrawingApprovals } from './approving.ts';
import { type CheckDecision, firstCheck, nextCheck, withUncomparedChanges } from './checking.ts';
import { observe } from './observe.ts';
import { nextTryAfter, recordOfNextTry, withEarlierSteers } from './retrying.ts';
import {
  type AttemptEvent,
  type AttemptState,
  type CheckEvent,
  type Effect,
  type FinalEffect,
  initialState,
  type Pause,
  type Stage,
  type StageEvent,
  type Transition,
  withRecord,
} from './state.ts';

type EventOf<Type> = Extract<StageEvent, { type: Type }>;
type Failure = Omit<Extract<TurnEnd, { type: 'failure' }>, 'type'>;

const SAVE: Effect = { type: 'save' };
/** How often an answer that does not match `output_schema` goes back to the agent. */
const SCHEMA_ROUNDS = 1;
/** Keeps a quota reset that is stated wrongly, or has just passed, from causing a tight loop. */
const SHORTEST_PAUSE_MS = 1000;
/** How many stated resets in a row may pass without giving the task any work, before it ends. */
const MOST_QUOTA_WAITS = 5;
const UNDECIDED: Stage['name'][] = [
  'starting',
  'preparing',
  'discarding',
  'conversing',
  'awaiting_approval',
  'checking',
  'remote',
];

/** The stages in which each event counts. In any other it is too late, so the first cause to end an attempt wins. */
const COUNTS_IN: Record<StageEvent['type'], Stage['name'][]> = {
  started: ['starting'],
  inspected: ['preparing'],
  // Discarding cannot be broken off, so it may end after the attempt is decided.
  try_discarded: ['discarding', 'ending', 'pausing'],
  worktree_ready: ['preparing'],
  setup_ended: ['preparing'],
  checks_prepared: ['preparing'],
  conversation_loaded: ['preparing'],
  turn_ended: ['conversing', 'awaiting_approval'],
  schema_checked: ['checking'],
  // A check that a stop or a timeout cut short is still recorded, since its output shows how far it got.
  verify_ended: ['checking', 'ending'],
  baseline_awaited: ['checking'],
  rerun_ended: ['checking'],
  hidden_ended: ['checking'],
  remote_ended: ['remote'],
  interrupted: UNDECIDED,
  effect_failed: UNDECIDED,
  cleaned_up: ['ending', 'pausing'],
};

export function step(state: AttemptState, event: AttemptEvent): Transition {
  if (event.type === 'approval_requested' || event.type === 'approval_decided') return afterApprovalEvent(state, event);
  if (!isStageEvent(event)) return observe(state, event);
  if (!COUNTS_IN[event.type].includes(state.stage.name)) return stay(state);
  return withdrawingApprovals(state, afterStageEvent(state, event));
}

function afterStageEvent(state: AttemptState, event: StageEvent): Transition {
  switch (event.type) {
    case 'started':
      return start(state, event);
    case 'inspected':
      return afterInspection(state, event);
    case 'try_discarded':
      return afterDiscarding(state, event);
    case 'worktree_ready':
      return setUpWorktree(state);
    case 'setup_ended':
      return afterSetup(state, event);
    case 'checks_prepared':
      return afterPreparingChecks(state, event);
    case 'conversation_loaded':
      return beginConversation(state, event);
    case 'turn_ended':
      return afterTurn(state, event);
    case 'schema_checked':
      return afterSchemaCheck(state, event);
    case 'verify_ended':
    case 'baseline_awaited':
    case 'rerun_ended':
    case 'hidden_ended':
      return afterCheck(state, event);
    case 'remote_ended':
      return afterRemoteTask(state, event.ending);
    case 'interrupted':
      return aborting(endOrFallBack(state, event.ending));
    case 'effect_failed':
      return aborting(endOrFallBack(state, endingForOwnFailure(state, event.error)));
    case 'cleaned_up':
      return finish(state);
  }
}

function isStageEvent(event: AttemptEvent): event is StageEvent {
  return event.type in COUNTS_IN;
}

function stay(state: AttemptState, ...effects: Effect[]): Transition {
  return { state, effects };
}

function enter(state: AttemptState, stage: Stage, ...effects: Effect[]): Transition {
  return { state: { ...state, stage }, effects };
}

// Starting and preparing

function start(state: AttemptState, { worktreeExists }: EventOf<'started'>): Transition {
  const { remote } = agentOf(state.spec, state.record);
  const begun = remote
    ? enter(state, { name: 'remote' }, { type: 'send_to_worker', destination: remote })
    : prepare(state, worktreeExists);
  const { ending } = state.record;
  if (!ending) return begun;
  // The last attempt crashed while it cleaned up. Its ending stands, but its files or its worker still need seeing to.
  const ended = aborting(end(begun.state, ending));
  return { state: ended.state, effects: [...begun.effects, ...ended.effects] };
}

function prepare(before: AttemptState, worktreeExists: boolean): Transition {
  if (before.record.isDiscarding) return enter(before, { name: 'discarding' }, SAVE, { type: 'discard_try' });
  // A resume that asks for no worktree, of a piece whose worktree is gone, works in the user's checkout.
  const state = before.spec.worktree || worktreeExists ? before : withRecord(before, { worktree: undefined });
  const worktree = worktreeNeed(state, worktreeExists);
  const hasEarlierChanges = state.isRecovering && worktree === 'nothing';
  const effects: Effect[] = hasEarlierChanges ? [{ type: 'reopen_folder' }] : [];
  return enter(state, { name: 'preparing', worktree }, ...effects, { type: 'inspect' });
}

function worktreeNeed({ spec, record, isRecovering }: AttemptState, worktreeExists: boolean) {
  if (!spec.worktree) return 'nothing';
  if (record.settingUp || record.nextTry || !worktreeExists) return 'create';
  if (record.heard || record.answered || (isRecovering && !spec.resumes)) return 'nothing';
  // A resume may bring other worktree settings, so any packages and files that the worktree lacks are copied first.
  return 'refresh';
}

function afterInspection(before: AttemptState, event: EventOf<'inspected'>): Transition {
  const { earlierTasks, folderExists, isOutOfQuota } = event;
  if (!Array.isArray(earlierTasks)) return end(before, earlierTasks);
  const state = { ...before, earlierTasks };
  const { stage, spec, record } = state;
  if (!folderExists) return end(state, { reason: 'launch_error', error: `its folder ${spec.cwd} no longer exists` });
  if (record.nextTry) return beginNextTry(state, record.nextTry, event);
  if (isOutOfQuota && hasFallback(spec, record)) {
    return pause(state, { cause: 'it is out of quota', toFallback: true, resetsAt: undefined });
  }
  if (stage.name !== 'preparing' || stage.worktree === 'nothing') return stay(state, onceFolderIsReady(state));
  const isNew = stage.worktree === 'create';
  // If no agent has been in the worktree, a crash has cut nothing short that an agent would have to go on with.
  const isRecovering = state.isRecovering && (record.heard || !record.settingUp);
  const preparing = { ...withRecord(state, { settingUp: isNew }), isRecovering };
  return stay(preparing, { type: 'prepare_worktree', isNew, earlierTasks });
}

/** The last try is given up only here. A stop or a budget that ends the task any earlier leaves that try's work. */
function beginNextTry(state: AttemptState, nextTry: NextTry, { isTakenOver }: EventOf<'inspected'>): Transition {
  if (!isTakenOver) return prepare(initialState(state.spec, recordOfNextTry(state, nextTry), false), false);
  const warning = 'it made no further try, which would have discarded a subtask that somebody has gone on with';
  return end(withRecord(state, { warnings: withNotes(state.record.warnings, [warning]) }), nextTry.after);
}

function afterDiscarding(before: AttemptState, { subtasks }: EventOf<'try_discarded'>): Transition {
  const state = withRecord(before, { isDiscarding: undefined, discardedSubtasks: subtasks });
  return state.stage.name === 'discarding' ? prepare(state, false) : stay(state);
}

function setUpWorktree(state: AttemptState): Transition {
  const { spec, record } = state;
  const { worktree, settingUp: isNew = false } = record;
  // A worktree that already holds changes is set up again only if the resume itself names another command.
  const command = isNew ? spec.settings.worktree_setup : spec.chosen.worktree_setup;
  if (!worktree || !command || (!isNew && command === worktree.setup)) return finishWorktree(state);
  return stay(state, { type: 'run_setup', command, worktree, isNew });
}

function afterSetup(state: AttemptState, { result, worktree }: EventOf<'setup_ended'>): Transition {
  if (result.passed) return finishWorktree(withRecord(state, { worktree }));
  return end(state, { reason: 'launch_error', error: `worktree_setup failed:\n${result.output}` });
}

function finishWorktree(state: AttemptState): Transition {
  return stay(withRecord(state, { settingUp: false }), SAVE, onceFolderIsReady(state));
}

function onceFolderIsReady({ spec }: AttemptState): Effect {
  return { type: spec.verify || spec.settings.verify_hidden ? 'prepare_checks' : 'load_conversation' };
}

/** The starting files are saved before the agent can change any, so that an attempt after a crash has the same. */
function afterPreparingChecks(before: AttemptState, event: EventOf<'checks_prepared'>): Transition {
  const { verify, hidden, start } = event;
  const spec = { ...before.spec, verify, settings: { ...before.spec.settings, verify_hidden: hidden } };
  const state = { ...withRecord(before, start ? { start } : {}), spec, protectedNames: event.protected };
  return stay(state, SAVE, { type: 'load_conversation' });
}

// Conversing

function beginConversation(before: AttemptState, event: EventOf<'conversation_loaded'>): Transition {
  const { agentRemembers, children } = event;
  const state = { ...before, agentRemembers };
  const { spec, record } = state;
  // A crash came between the answer and the outcome, so the agent need not be asked again.
  if (record.answered) return beginChecks(state);

  const agent = agentOf(spec, record);
  if (state.isRecovering && (!agent.can.resume || (record.heard && !agentRemembers))) {
    const error = `its runner died, and ${agent.name} cannot continue its conversation`;
    return end(state, { reason: 'runner_lost', error });
  }
  const prompt = openingPrompt(withEarlierSteers(spec, record), record, { ...state, children });
  return enter(state, { name: 'conversing' }, { type: 'send_prompt', prompt });
}

function afterTurn(state: AttemptState, { end: turn, now }: EventOf<'turn_ended'>): Transition {
  const agent = agentOf(state.spec, state.record);
  if (turn.type === 'failure') return afterFailure(state, turn, now);
  if (turn.type === 'aborted') return end(state, { reason: 'agent_died', error: `${agent.name} broke off its turn` });
  if (turn.stuck) return end(withRecord(state, { answered: true, text: turn.text }), turn.stuck);
  // An empty answer does not replace the last text that the agent streamed.
  if (turn.text.trim() === '') return end(state, judgeAnswer(turn.text));
  return beginChecks({
    ...withRecord(state, { answered: true, objection: undefined, text: turn.text }),
    agentRemembers: state.agentRemembers || agent.can.resume,
    stream: { ...state.stream, message: '', lastMessage: turn.text },
  });
}

// Checking: first whether the agent says that it is stuck, then the output schema, then the commands

function beginChecks(state: AttemptState): Transition {
  const { spec, record } = state;
  const ending = judgeAnswer(record.text, { expectsJson: spec.outputSchema !== undefined });
  if (ending.reason !== 'completed') return end(state, ending);
  if (!spec.outputSchema) return follow(state, firstCheck(state));
  return enter(state, { name: 'checking' }, { type: 'check_schema', schema: spec.outputSchema, answer: record.text });
}

function afterSchemaCheck(before: AttemptState, { result }: EventOf<'schema_checked'>): Transition {
  const state = withRecord(before, { output: 'value' in result ? result.value : undefined });
  if ('value' in result) return follow(state, firstCheck(state));

  const { schemaRounds } = state.record;
  const counted = withRecord(state, { schemaRounds: schemaRounds + 1 });
  if (schemaRounds < SCHEMA_ROUNDS) return sendBack(counted, schemaObjection(result.problem));
  const error = `the answer does not match output_schema: ${result.problem}`;
  return end(counted, { reason: 'schema_failed', error });
}

function afterCheck(earlier: AttemptState, event: CheckEvent): Transition {
  const before = 'changes' in event ? withRecord(earlier, { checkedTree: event.changes?.tree }) : earlier;
  if (event.type !== 'verify_ended') return follow(before, nextCheck(before, event));
  const state = { ...before, fileChanges: event.changes ?? null };
  const decision = nextCheck(state, event);
  if (state.stage.name !== 'ending') return follow(state, decision);
  const { verify, evidence } = decision.record;
  return stay(withRecord(state, { verify, evidence }));
}

function follow(before: AttemptState, decision: CheckDecision): Transition {
  const state = withRecord(before, decision.record);
  if ('run' in decision) return enter(state, { name: 'checking' }, SAVE, decision.run);
  return 'ending' in decision ? end(state, decision.ending) : sendBack(state, decision.objection);
}

/** Gives the agent another turn, in which to mend what a check found. */
function sendBack(before: AttemptState, objection: string): Transition {
  const state = withRecord(before, { answered: false, objection });
  const { spec, record, agentRemembers } = state;
  const prompt = agentRemembers
    ? objection
    : openingPrompt(withEarlierSteers(spec, record), record, { ...state, isRecovering: false, children: [] });
  return enter(state, { name: 'conversing' }, SAVE, { type: 'send_prompt', prompt });
}

// Ending and pausing

function afterRemoteTask(state: AttemptState, ending: Ending): Transition {
  const next = endOrFallBack(state, ending);
  // The fallback starts afresh, so it must not look as if the cluster still had the task.
  return next.state.stage.name === 'pausing' ? { ...next, state: withRecord(next.state, { relay: undefined }) } : next;
}

/** Once an agent may have worked, errand's own failure must not start a fallback, which would do that work again. */
function endingForOwnFailure({ stage, spec, record }: AttemptState, error: string): Ending {
  const hasWorked =
    record.heard || record.answered || stage.name === 'conversing' || stage.name === 'awaiting_approval';
  if (!hasWorked) return { reason: 'launch_error', error };
  const { name } = agentOf(spec, record);
  return { reason: 'runner_lost', error: `errand itself failed after ${name} had begun its work: ${error}` };
}

function endOrFallBack(state: AttemptState, ending: Ending): Transition {
  const { spec, record } = state;
  if (ending.reason !== 'launch_error' || !hasFallback(spec, record) || record.nextTry) return end(state, ending);
  return pause(state, { cause: ending.error ?? '', toFallback: true, resetsAt: undefined });
}

function afterFailure(state: AttemptState, { reason, error, quota }: Failure, now: number): Transition {
  const { spec, record } = state;
  const resetsAt = quota?.resetsAt && Math.max(quota.resetsAt, now + SHORTEST_PAUSE_MS);
  const hasDoneNothing = !record.tokens && !record.toolCalls;
  const cannotStart = reason === 'launch_error' || (reason === 'provider_error' && hasDoneNothing);
  const toFallback = hasFallback(spec, record) && (quota !== undefined || cannotStart);
  if (toFallback) return pause(state, { cause: error, toFallback, resetsAt });
  if (!resetsAt) return end(state, { reason, error });

  const tokens = (record.tokens?.input ?? 0) + (record.tokens?.output ?? 0);
  const last = record.quotaWaits?.tokens === tokens ? record.quotaWaits : undefined;
  // New work makes a waiting task try again before the stated reset. Such a try does not count.
  const count = last ? last.count + Number(now >= last.resetsAt) : 0;
  if (count >= MOST_QUOTA_WAITS) {
    return end(state, { reason, error: `it was still out of quota after ${count} stated resets: ${error}` });
  }
  return pause(withRecord(state, { quotaWaits: { count, tokens, resetsAt } }), { cause: error, toFallback, resetsAt });
}

/** The ending is saved first, because the clean-up takes a while and a crash during it must not undo the ending. */
function end(state: AttemptState, ending: Ending): Transition {
  return enter(withRecord(state, { ending }), { name: 'ending', ending }, SAVE, { type: 'clean_up', ending });
}

function pause(state: AttemptState, reason: Pause): Transition {
  return enter(state, { name: 'pausing', pause: reason }, SAVE, { type: 'clean_up', ending: undefined });
}

/** For an ending that comes while an effect may still be under way. */
function aborting({ state, effects }: Transition): Transition {
  return { state, effects: [{ type: 'abort' }, ...effects] };
}

function finish(before: AttemptState): Transition {
  const state = withRecord(before, withUncomparedChanges(before));
  const { stage } = state;
  if (stage.name === 'ending') return enter(state, { name: 'over' }, conclude(state, stage.ending));
  return stage.name === 'pausing' ? enter(state, { name: 'over' }, requeue(state, stage.pause)) : stay(state);
}

/** The next try goes through the queue, because its agent may need another kind of slot or be out of quota. */
function conclude(state: AttemptState, ending: Ending): FinalEffect {
  const { record } = state;
  const nextTry = nextTryAfter(state, ending);
  if (!nextTry) return { type: 'store_outcome', ending, record };
  return { type: 'requeue', record: { ...record, ending: undefined, nextTry }, exhausted: undefined };
}

function requeue({ spec, record: before }: AttemptState, { cause, toFallback, resetsAt }: Pause): FinalEffect {
  const agent = agentOf(spec, before);
  const exhausted = resetsAt ? { quota: quotaOf(agent), resetsAt } : undefined;
  if (!toFallback) {
    const warnings = withNotes(before.warnings, [`it waited for the quota of ${agent.name} to be reset: ${cause}`]);
    return { type: 'requeue', record: { ...before, warnings }, exhausted };
  }
  const agentIndex = before.agentIndex + 1;
  const fallback = agentOf(spec, { agentIndex });
  const record = {
    ...before,
    agentIndex,
    model: fallback.model ?? null,
    // Another kind of agent cannot read the conversation, so it has to be told the task from the start.
    heard: before.heard && conversationKindOf(agent) === conversationKindOf(fallback),
    warnings: withNotes(before.warnings, [`the fallback ${fallback.name} took over from ${agent.name}: ${cause}`]),
  };
  return { type: 'requeue', record, exhausted };
}
