import { paragraphs } from '../core/prompts.ts';
import { newRecord, type TaskRecord } from '../core/record.ts';
import type { TaskSpec } from '../core/task.ts';
import { clipMiddle } from '../core/text.ts';
import type { Database } from '../store/database.ts';
import { recordOf, selectTasks, specOf } from '../store/task-rows.ts';

const KEPT_TEXT = 20_000;

/** An ask that answers the agent's question goes on with that piece of work: in its worktree, under its checks. */
export function asAnswer(
  db: Database,
  spec: TaskSpec,
  conversationId: string,
): { spec: TaskSpec; record?: TaskRecord } {
  const [last] = selectTasks(db, 'WHERE conversation_id = ? ORDER BY seq DESC LIMIT 1', conversationId);
  if (last?.exit_reason !== 'needs_input') return { spec };
  const [before, { text, worktree }] = [specOf(db, last), recordOf(db, last)];
  const exchange =
    !spec.agent.can.resume &&
    paragraphs(
      `This answers your question about an earlier request:\n${clipMiddle(paragraphs(before.goal, before.context), KEPT_TEXT)}`,
      `You replied:\n${clipMiddle(text, KEPT_TEXT)}`,
    );
  const answer = {
    ...spec,
    context: paragraphs(spec.context, exchange) || undefined,
    worktree: spec.worktree || before.worktree,
    verify: spec.verify ?? before.verify,
    outputSchema: spec.outputSchema ?? before.outputSchema,
  };
  return { spec: answer, record: worktree && { ...newRecord(answer), worktree } };
}
