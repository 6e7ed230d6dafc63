// The half of an attempt's state machine that keeps the record up to date with what is observed, in any stage.
import { withRemoteUpdate } from '../cluster/remote-task.ts';
import type { AgentEvent } from '../events.ts';
import { agentOf, withNotes } from '../record.ts';
import { type AttemptState, type Effect, type RecordEvent, type Transition, withRecord } from './state.ts';

/** Bounds a message that is still streaming. A final answer comes whole, with the end of its turn. */
const LONGEST_PARTIAL_TEXT = 200_000;
/** Bounds the tool calls that an agent starts and never reports the end of. */
const MOST_OPEN_CALLS = 100;
const NO_EFFECTS: readonly Effect[] = [];

export function observe(before: AttemptState, event: RecordEvent): Transition {
  const state = apply(before, event);
  // After a crash, `heard` decides whether the agent is given its prompt again, so it is saved at once. So is the
  // result of the run from before the task, which is costly to repeat and may hold a warning, and so is a steer.
  const { heard, steers } = state.record;
  const mustSave = heard !== before.record.heard || steers !== before.record.steers || event.type === 'baseline_ended';
  return { state, effects: mustSave ? [{ type: 'save' }] : NO_EFFECTS };
}

function apply(state: AttemptState, event: RecordEvent): AttemptState {
  const { spec, record } = state;
  switch (event.type) {
    case 'agent':
      return applyAgentEvent(state, event.event);
    case 'agent_ready':
      // The count stays `null`, which means unknown, for an agent that reports no tool calls.
      return agentOf(spec, record).opaque ? state : withRecord(state, { toolCalls: record.toolCalls ?? 0 });
    case 'prompt_stored':
      return record.heard ? state : withRecord(state, { heard: true });
    case 'steer_delivered':
      return record.tries ? withRecord(state, { steers: [...(record.steers ?? []), event.text] }) : state;
    case 'cost':
      return withRecord(state, { costUsd: (record.costUsd ?? 0) + event.usd });
    case 'warnings':
      return withRecord(state, { warnings: withNotes(record.warnings, event.warnings) });
    case 'worktree_created':
      return withRecord(state, { worktree: event.worktree });
    case 'baseline_ended':
      return withRecord(state, { baseline: event.baseline });
    case 'files_measured':
      return withRecord(state, { filesModified: event.modified, filesMaybeModified: event.maybeModified });
    case 'remote':
      return withRecord(state, withRemoteUpdate(record, event.update));
  }
}

function applyAgentEvent(state: AttemptState, event: AgentEvent): AttemptState {
  const { record, stream } = state;
  switch (event.type) {
    case 'text': {
      if (stream.message.length >= LONGEST_PARTIAL_TEXT) return state;
      const isFirstPiece = stream.message === '';
      const message = isFirstPiece
        ? event.text.trimStart().slice(0, LONGEST_PARTIAL_TEXT)
        : stream.message + event.text;
      return withMessage(state, message, true);
    }
    case 'text_void':
      return withMessage(state, '', record.heard);
    case 'message_end':
      return { ...state, stream: { ...stream, message: '', lastMessage: record.text } };
    case 'tool_start': {
      const openCalls = [...stream.openCalls.slice(-MOST_OPEN_CALLS), { id: event.id, effect: event.effect }];
      const toolCalls = (record.toolCalls ?? 0) + 1;
      return withRecord(state, { heard: true, toolCalls }, { message: '', lastMessage: record.text, openCalls });
    }
    case 'tool_end':
      return closeToolCall(state, event);
    case 'usage':
      return withUsage(state, event);
    case 'session':
      return { ...state, agentRemembers: true };
    case 'warning':
      return withRecord(state, { warnings: withNotes(record.warnings, [event.text]) });
    case 'denied':
      return withRecord(state, { denied: withNotes(record.denied, [event.text]) });
    default:
      return state;
  }
}

/** The streaming message is the task's text until there is a final answer. */
function withMessage(state: AttemptState, message: string, heard: boolean): AttemptState {
  const { record, stream } = state;
  const text = record.answered ? record.text : message || stream.lastMessage;
  const { lastMessage, openCalls } = stream;
  return withRecord(state, { text, heard }, { message, lastMessage, openCalls });
}

function closeToolCall(before: AttemptState, { id, failed }: Extract<AgentEvent, { type: 'tool_end' }>): AttemptState {
  const { record, stream } = before;
  const effect = stream.openCalls.findLast((call) => call.id === id)?.effect;
  const state = { ...before, stream: { ...stream, openCalls: stream.openCalls.filter((call) => call.id !== id) } };
  // A failed command is not counted, since its failure may be just what the task asked about.
  if (!failed || effect === undefined || effect === 'any') return state;
  const { edits = 0, others = 0 } = record.failedCalls ?? {};
  const failedCalls = effect === 'paths' ? { edits: edits + 1, others } : { edits, others: others + 1 };
  return withRecord(state, { failedCalls });
}

/** The cost is left to the `cost` event, because a price may have to be looked up first. */
function withUsage(state: AttemptState, usage: Extract<AgentEvent, { type: 'usage' }>): AttemptState {
  const { model, apiCalls, tokens } = state.record;
  const hasTokens = usage.input !== undefined || usage.output !== undefined;
  const total = {
    input: (tokens?.input ?? 0) + (usage.input ?? 0),
    output: (tokens?.output ?? 0) + (usage.output ?? 0),
  };
  return withRecord(state, {
    model: usage.model ?? model,
    apiCalls: usage.requests === undefined ? apiCalls : (apiCalls ?? 0) + usage.requests,
    tokens: hasTokens ? total : tokens,
  });
}
