// The part of an attempt's state machine in which calls of the agent wait for a person.
import type { Verdict } from '../approval.ts';
import { type ApprovalEvent, type AttemptState, type Effect, isDecided, type Stage, type Transition } from './state.ts';

export function afterApprovalEvent(state: AttemptState, event: ApprovalEvent): Transition {
  const open = openApprovals(state.stage);
  if (event.type === 'approval_decided') {
    // The request was withdrawn if the attempt has moved on, and then no answer may reach the agent.
    if (!open.includes(event.id)) return { state, effects: [] };
    const rest = open.filter((id) => id !== event.id);
    const stage: Stage = rest.length > 0 ? { name: 'awaiting_approval', open: rest } : { name: 'conversing' };
    return { state: { ...state, stage }, effects: [answer(event.id, event.verdict), { type: 'save' }] };
  }

  const { id, request, waitMs } = event;
  const isInTurn = state.stage.name === 'conversing' || state.stage.name === 'awaiting_approval';
  if (!isInTurn || waitMs === 0) {
    return { state, effects: [answer(id, { type: isDecided(state) ? 'withdrawn' : 'unattended' })] };
  }
  return {
    state: { ...state, stage: { name: 'awaiting_approval', open: [...open, id] } },
    effects: [{ type: 'ask_person', id, request, waitMs }, { type: 'save' }],
  };
}

/** Whatever ends a turn also ends its requests for approval. */
export function withdrawingApprovals(before: AttemptState, { state, effects }: Transition): Transition {
  const open = openApprovals(before.stage);
  if (open.length === 0 || state.stage.name === 'awaiting_approval') return { state, effects };
  return { state, effects: [...open.map((id) => answer(id, { type: 'withdrawn' })), ...effects] };
}

function openApprovals(stage: Stage): string[] {
  return stage.name === 'awaiting_approval' ? stage.open : [];
}

function answer(id: string, verdict: Verdict): Effect {
  return { type: 'answer_agent', id, verdict };
}
