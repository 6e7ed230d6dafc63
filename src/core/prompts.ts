import type { TaskRecord } from './record.ts';
import type { Agent } from './settings.ts';
import { mayAsk, mayDelegate, type TaskSpec } from './task.ts';
import { clipMiddle, shortId } from './text.ts';

const REPORT_FORM = `End with a short, truthful report under these headings, leaving out any that would be empty:
Did: what you did
Found: what you learned
Modified: the files that you changed
Issues: what you could not do or check`;

const WHEN_STUCK = `Nobody can answer you while you work. If you cannot go on, your last line must be "QUESTION: " and what you \
need to know, or "BLOCKED: " and why.`;

const LONGEST_QUOTE = 20_000;

/**
 * errand's addition to an agent's system prompt. It says nothing that holds for one turn only, because some agents keep
 * their first system prompt for the whole conversation.
 */
export function instructionsFor(spec: TaskSpec, agent: Agent, aboutWorktree?: string): string {
  const readOnly = spec.settings.access === 'read' && 'Your access is read-only: change nothing.';
  const worktree =
    spec.worktree && 'You work in a git worktree of your own. Its stash is shared, so commit instead of stashing.';
  const report = spec.kind === 'delegate' && !spec.outputSchema && REPORT_FORM;
  const stuck = !hasStuckTool(agent) && WHEN_STUCK;
  const subagents = mayDelegate(spec) && !readOnly && aboutSubagentsWork(agent);
  return paragraphs(
    roleOf(spec, agent),
    subagents,
    agent.instructions,
    readOnly,
    worktree,
    aboutWorktree,
    report,
    stuck,
  );
}

/** The builtin agent says by a tool that it cannot go on, and its own system prompt names that tool. */
function hasStuckTool({ driver }: Agent): boolean {
  return driver === 'builtin';
}

/** An agent that reports no tool calls is a plain command, which has no delegation tools. */
function aboutSubagentsWork({ opaque }: Agent): string | undefined {
  if (opaque) return undefined;
  return `A subagent with \`worktree\` changes nothing in your folder until you merge its work. Read that work with \
control_task and action "diff", or in the files under \`worktree.path\`, which you cannot write. Bring it into your folder with \
action "merge", and then check the result. For a question or a conflict, make the call in that result's \`next\`. Name \
any work that you leave unmerged.`;
}

function roleOf(spec: TaskSpec, { opaque }: Agent): string {
  const { kind, ask } = spec;
  if (ask) {
    return `You are ${ask.address}, the agent of this project. Agents of other projects, and people, send you requests, \
which you answer from this project's files. A question is no request to edit: change a file only if you are told to. \
They see only your final message, so make it a complete answer.`;
  }
  if (kind !== 'lead')
    return 'You are a subagent with one task. Do it fully. Your caller sees only your final message.';
  const delegating = `Hand independent parts of the work to subagents with delegate_task, all in one call so that they run \
side by side, and combine their reports.`;
  const asking = 'To reach the agent of another project, use ask_agent.';
  const ways = opaque ? [] : [mayDelegate(spec) && delegating, mayAsk(spec) && asking];
  return ['You are the lead agent.', ...ways, 'Your caller sees only your final message.'].filter(Boolean).join(' ');
}

export interface PromptContext {
  /** The agent has an earlier conversation to go on with. */
  agentRemembers: boolean;
  /** errand crashed during the last attempt. */
  isRecovering: boolean;
  /** The tasks that this task comes after. */
  earlierTasks: { name: string; text: string }[];
  /** The tasks that this task had started before the crash. */
  children: { id: string; goal: string }[];
  /** The files and scripts that the check gets as they were. */
  protectedNames: string[];
}

/** The first prompt of an attempt. */
export function openingPrompt(spec: TaskSpec, record: Readonly<TaskRecord>, context: PromptContext): string {
  const { agentRemembers, isRecovering, earlierTasks, children } = context;
  const restart = isRecovering && restartNote(children);
  if (record.heard && agentRemembers) {
    return paragraphs(restart || 'You were paused, and can now go on with your task.', record.objection);
  }
  const { resumes } = spec;
  if (resumes && !resumes.goalUnheard && agentRemembers) {
    return paragraphs(
      resumes.message ?? 'You were interrupted. Go on with your task and finish it.',
      requirements(spec, context),
      restart,
    );
  }
  const earlier = record.text || resumes?.lastText;
  return paragraphs(
    spec.ask && `Request from ${spec.ask.from}:`,
    spec.goal,
    spec.context && `Context:\n${spec.context}`,
    ...earlierTasks.map(({ name, text }) => `Report of the earlier task "${name}":\n${quote(text)}`),
    requirements(spec, context),
    earlier && `This task was begun before, so part of it may be done. The last words then were:\n${quote(earlier)}`,
    resumes?.message,
    record.objection,
    agentRemembers && restart,
  );
}

function requirements({ verify, outputSchema, agent }: TaskSpec, { protectedNames }: PromptContext): string {
  return paragraphs(
    verify && `When you have finished, your work is checked with this command, which must succeed: ${verify}`,
    verify && aboutChecks(protectedNames, agent),
    outputSchema &&
      `Your final message must be one JSON value that matches this JSON Schema:\n${JSON.stringify(outputSchema)}`,
  );
}

function aboutChecks(protectedNames: string[], agent: Agent): string {
  const giveUp = hasStuckTool(agent) ? 'report that you are blocked' : 'end with "BLOCKED: " and why';
  const protection = `Changing these would not help, since the check uses them as they are now: ${protectedNames.join(', ')}. `;
  return `${protectedNames.length > 0 ? protection : ''}You may add tests, but do not weaken one: your caller \
is told if the check passes only with your changes to tests or their settings. If the check contradicts the task, ${giveUp}.`;
}

function restartNote(children: PromptContext['children']): string {
  const list = children.map(({ id, goal }) => `- ${shortId(id)}: ${goal}`).join('\n');
  return paragraphs(
    `errand was restarted while you worked. Go on from where you were, and do not repeat finished steps. A tool call \
that was in flight is of unknown effect: check before you run it again.`,
    list && `These tasks of yours were not lost. Wait for them instead of starting them again:\n${list}`,
  );
}

/** What to do comes after the output, because a small model acts on what it read last. */
export function verifyObjection(
  command: string,
  output: string,
  changes: { hasAny: boolean; protected: string[] } | undefined,
): string {
  const changedProtected = changes?.protected.join(', ');
  return paragraphs(
    `The check \`${command}\` failed, so the task is not done. Its output:\n${output}`,
    changedProtected &&
      `It ran without your changes to what is protected: ${changedProtected}. If the check contradicts the task, report \
that you are blocked.`,
    changes?.hasAny === false
      ? 'No file has changed yet. Code in a message changes nothing: make the change with a tool call, then report again.'
      : 'Mend the cause, then report again.',
  );
}

export function schemaObjection(problem: string): string {
  return `Your final message does not match the required JSON Schema: ${problem}\nAnswer again with only the JSON value.`;
}

export function loopWarning(tool: string): string {
  return `You keep making the same ${tool} call and getting the same result. Try something else or give your final \
answer, or the task will be ended.`;
}

export function paragraphs(...parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join('\n\n');
}

function quote(text: string): string {
  return clipMiddle(text, LONGEST_QUOTE);
}
