import type { Baseline, CheckResult, Evidence, StartingFiles } from './checks/evidence.ts';
import type { RemoteRecord } from './cluster/types.ts';
import type { Json } from './json.ts';
import type { Ending, Tokens, Try } from './outcome.ts';
import type { Agent } from './settings.ts';
import type { TimeSpan } from './signs.ts';
import type { TaskSpec } from './task.ts';
import { oneLine } from './text.ts';
import type { Worktree } from './worktree.ts';

/**
 * What is known about a task so far: enough for its outcome, and for a later attempt to go on from.
 * It is stored as JSON, so fields are only ever added. While a task runs, only its attempt's `step` changes the record.
 * With `tries` it describes one try, figures included. `totalFigures` adds up those of all.
 */
export interface TaskRecord {
  /** Which agent has the task: 0 for the spec's agent, 1 for its first fallback, and so on. */
  agentIndex: number;
  /** The agent has shown that it got this task's prompt. */
  heard: boolean;
  /** The final answer if `answered`, else the last text so far. */
  text: string;
  /** The agent's turn is over, and only errand's checks remain. */
  answered: boolean;
  /** What a failed check has asked the agent to mend. It is kept until the agent answers again. */
  objection?: string;
  /** How often each kind of check has failed. */
  verifyRounds: number;
  schemaRounds: number;
  /** Why the task ends. It is stored before the clean-up, so that a crash in the clean-up cannot change it. */
  ending?: Ending;
  /** Running time of all attempts, which the ceiling counts. */
  activeMs: number;
  apiCalls: number | null;
  toolCalls: number | null;
  /** Tool calls that failed, apart from commands, whose failure may be just what the task asked about. */
  failedCalls?: { edits: number; others: number };
  tokens: Tokens | null;
  costUsd: number | null;
  model: string | null;
  warnings: string[];
  denied: string[];
  filesModified: string[];
  filesMaybeModified: string[];
  worktree?: Worktree;
  /** The worktree is still being made, and no agent has been in it. */
  settingUp?: boolean;
  output?: Json;
  verify?: CheckResult;
  /** The result of `verify_hidden`. */
  hidden?: CheckResult;
  /** Read it with `evidenceOf`, since a record of an earlier release lacks it. */
  evidence?: Evidence;
  /** The id of the task whose question this ask answers. Its checks are compared with that task's starting files. */
  answers?: string;
  start?: StartingFiles;
  baseline?: Baseline;
  /** The git tree of the files on which a check last ran. */
  checkedTree?: string;
  /** How many stated resets of the quota have passed in vain since the task had used `tokens`, and when the next is. */
  quotaWaits?: { count: number; tokens: number; resetsAt: number };
  missedSteers?: string[];
  /** Set once the cluster has the task. */
  relay?: RemoteRecord;
  /** When the task showed signs of life, for the page's timeline. */
  signs?: TimeSpan[];
  /** The tries before this one. It is set only for a task that may have several. */
  tries?: Try[];
  /** This try is over, and another is to follow. Until that begins, this one's work stays and can still be the task's. */
  nextTry?: NextTry;
  /** This try has begun, but what the one before it left is still to be removed. */
  isDiscarding?: boolean;
  /** The ids of the tasks that earlier tries started. */
  discardedSubtasks?: string[];
  /** With `tries`: the steers that an agent has been given, which later tries get too. */
  steers?: string[];
}

export interface NextTry {
  agentIndex: number;
  /** How the try before it ended. */
  after: Ending;
}

const MOST_NOTES = 50;
const LONGEST_NOTE = 1000;

export function newRecord(spec: TaskSpec): TaskRecord {
  return {
    agentIndex: 0,
    heard: false,
    text: '',
    answered: false,
    verifyRounds: 0,
    schemaRounds: 0,
    activeMs: 0,
    apiCalls: null,
    toolCalls: null,
    tokens: null,
    costUsd: null,
    model: spec.agent.model ?? null,
    warnings: [...spec.warnings],
    denied: [],
    filesModified: [],
    filesMaybeModified: [],
    ...(spec.settings.tries > 1 && { tries: [] }),
  };
}

export function agentOf(spec: TaskSpec, { agentIndex }: Pick<TaskRecord, 'agentIndex'>): Agent {
  return spec.fallbacks[agentIndex - 1] ?? spec.agent;
}

export function hasFallback(spec: TaskSpec, { agentIndex }: Pick<TaskRecord, 'agentIndex'>): boolean {
  return agentIndex < spec.fallbacks.length;
}

/** Agents of one kind can read each other's conversations. Agents of different kinds cannot. */
export function conversationKindOf(agent: Agent): string {
  return agent.preset ?? (agent.driver === 'acp' ? agent.name : agent.driver);
}

/** A list of warnings or denials with more added. Each appears once, and their number and length are bounded. */
export function withNotes(notes: string[], added: string[]): string[] {
  const all = [...notes];
  for (const text of added) addNote(all, text);
  return all;
}

export function addNote(notes: string[], text: string): void {
  const note = oneLine(text, LONGEST_NOTE);
  if (notes.length < MOST_NOTES && !notes.includes(note)) notes.push(note);
}
