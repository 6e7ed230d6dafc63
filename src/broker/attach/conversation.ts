// Finds the conversation of a piece of work and the folder in which it opens, or says why it cannot be opened.
import { existsSync } from 'node:fs';
import { type Attachable, hasInterface } from '../../core/attach.ts';
import { describeError, ErrandError } from '../../core/errors.ts';
import type { Json } from '../../core/json.ts';
import { agentOf, conversationKindOf } from '../../core/record.ts';
import type { Agent, Environment } from '../../core/settings.ts';
import type { Caller, TaskSpec } from '../../core/task.ts';
import { shortId } from '../../core/text.ts';
import { sessionsOf } from '../../store/conversations.ts';
import type { Database } from '../../store/database.ts';
import type { PieceOfWork } from '../../store/piece-of-work.ts';
import { lastTaskOfConversation, liveTasksOfConversation, recordOf, specOf } from '../../store/tasks.ts';
import { readRecord, type WorktreeRecord } from '../../workspace/worktree/records.ts';
import { isPerson } from '../scope.ts';
import { requireUnlocked, whyConversationIsLocked } from './lock.ts';

export interface Conversation {
  spec: TaskSpec;
  agent: Agent;
  session: Json;
  folder: string;
  /** The piece's worktree, if `folder` is in it. It may have been removed because it held no changes. */
  worktree: WorktreeRecord | undefined;
  warnings: string[];
}

export function attachableOf(db: Database, env: Environment, caller: Caller, piece: PieceOfWork): Attachable {
  const state = {
    attached: whyConversationIsLocked(db, piece.conversationId) !== undefined,
    files_changed: piece.filesChangedByHand(),
  };
  try {
    requirePerson(caller);
    requireUnlocked(db, piece.conversationId);
    conversationOf(db, env, piece);
    return state;
  } catch (error) {
    return { ...state, refusal: describeError(error) };
  }
}

/** The program runs with none of the task's limits, which only a person may decide. */
export function requirePerson(caller: Caller): void {
  if (isPerson(caller)) return;
  throw new ErrandError('access_denied', 'Only a person can take over a conversation. Use resume to go on with it.');
}

/** Throws a refusal that says what to do instead. The piece's own live tasks are no reason for one. */
export function conversationOf(db: Database, env: Environment, piece: PieceOfWork): Conversation {
  const { agent, session } = sessionOf(db, piece);
  requireNoOtherTask(db, piece);
  const spec = specOf(db, piece.current);
  return { spec, agent, session, ...placeOf(piece, spec, env) };
}

/** The session of the last agent that got a prompt. A later agent, such as a fallback, may have failed to start. */
function sessionOf(db: Database, piece: PieceOfWork): { agent: Agent; session: Json } {
  const id = shortId(piece.latest.id);
  const sessions = sessionsOf(db, piece.conversationId);
  const started = piece.tasks.filter((task) => task.started_at !== null);
  const agents = started.flatMap((task) => {
    const spec = specOf(db, task);
    return [spec.agent, ...spec.fallbacks.slice(0, recordOf(db, task, spec).agentIndex)];
  });
  const last = agentOf(specOf(db, piece.current), piece.currentRecord());
  const hasSession = (each: Agent) => sessions.has(conversationKindOf(each));
  const agent = piece.currentRecord().heard ? last : (agents.findLast(hasSession) ?? last);
  const resume = `To go on with it, run: errand resume ${id} "WHAT TO DO"`;

  if (agent.remote) {
    throw new ErrandError('unsupported', `The conversation of task ${id} is on another machine. ${resume}`);
  }
  if (!hasInterface(agent)) {
    const cause = `Only Claude Code, Codex, Gemini CLI and OpenCode can open a conversation, and ${agent.name} has task ${id}.`;
    const instead = agent.can.resume ? resume : `To see what it did, run: errand logs ${id}`;
    throw new ErrandError('unsupported', `${cause} ${instead}`);
  }
  const session = sessions.get(conversationKindOf(agent));
  if (session !== undefined) return { agent, session };
  throw new ErrandError(
    'wrong_state',
    piece.liveTasks.length > 0
      ? `Task ${id} has no conversation yet. Try again once ${agent.name} has begun to work.`
      : `Task ${id} ended before ${agent.name} began a conversation. To start it again, run: errand resume ${id}`,
  );
}

/** A named agent's conversation is shared by all the asks that it gets, each of which is a piece of its own. */
function requireNoOtherTask(db: Database, piece: PieceOfWork): void {
  const isOther = ({ id }: { id: string }) => !piece.taskIds.includes(id);
  const live = liveTasksOfConversation(db, piece.conversationId).find(isOther);
  if (live) {
    const cause = `Task ${shortId(live.id)} is ${live.status} in the same conversation.`;
    throw new ErrandError('wrong_state', `${cause} Wait for it, or run: errand attach ${shortId(live.id)}`);
  }
  const last = lastTaskOfConversation(db, piece.conversationId);
  const path = piece.currentRecord().worktree?.path;
  if (last && isOther(last) && path !== undefined && recordOf(db, last).worktree?.path === path) {
    const cause = `Task ${shortId(last.id)} has gone on in this worktree.`;
    throw new ErrandError('wrong_state', `${cause} Run: errand attach ${shortId(last.id)}`);
  }
}

function placeOf(piece: PieceOfWork, { cwd }: TaskSpec, env: Environment) {
  const id = shortId(piece.latest.id);
  const { worktree } = piece.currentRecord();
  const record = worktree && readRecord(worktree.path, env);
  if (worktree && record && (record.removed === 'unchanged' || (!record.removed && existsSync(worktree.path)))) {
    return { folder: worktree.folder, worktree: record, warnings: [] };
  }
  if (worktree && record?.removed !== 'merged') {
    const cause = `The worktree of task ${id} ${record?.removed ? 'was discarded' : 'is gone'}.`;
    throw new ErrandError('wrong_state', `${cause} To go on in a new one, run: errand resume ${id} "WHAT TO DO"`);
  }
  if (!existsSync(cwd)) throw new ErrandError('not_found', `The folder of task ${id}, ${cwd}, is gone.`);
  const warnings = worktree ? ['Its work is merged and its worktree is gone, so it opens in your checkout.'] : [];
  return { folder: cwd, worktree: undefined, warnings };
}
