import type { RemoteRecord } from './cluster.ts';
import type { Json } from './json.ts';
import type { Ending, Outcome, Tokens } from './outcome.ts';
import type { Agent } from './settings.ts';
import type { Stretch } from './signs.ts';
import type { TaskSpec } from './task.ts';
import { oneLine } from './text.ts';
import type { Worktree } from './worktree.ts';

/**
 * What is known about a task so far: enough for its outcome, and for a later attempt to go on from.
 * It is stored as JSON, so fields are only ever added.
 */
export interface TaskRecord {
  /** 0 for the spec's agent, then its fallbacks. */
  agentIndex: number;
  /** The agent has shown that it got this task's prompt. */
  heard: boolean;
  /** The final answer if `answered`, else the last text so far. */
  text: string;
  /** The turn is over, and only errand's checks remain. */
  answered: boolean;
  /** What errand has asked the agent to mend, until it answers. */
  objection?: string;
  verifyRounds: number;
  schemaRounds: number;
  /** The cause that won, kept from before the clean-up that follows it. */
  ending?: Ending;
  /** Running time of all attempts, which the ceiling counts. */
  activeMs: number;
  apiCalls: number | null;
  toolCalls: number | null;
  /** Commands are left out: one's failure may be just what the task asked about. */
  failedCalls?: { edits: number; others: number };
  tokens: Tokens | null;
  costUsd: number | null;
  model: string | null;
  warnings: string[];
  denied: string[];
  filesModified: string[];
  filesMaybeModified: string[];
  worktree?: Worktree;
  /** Its worktree is not ready for an agent yet. */
  settingUp?: boolean;
  output?: Json;
  verify?: Outcome['verify'];
  missedSteers?: string[];
  /** Set once the cluster has the task. */
  relay?: RemoteRecord;
  /** When it showed signs of life, for the timeline. */
  signs?: Stretch[];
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
  };
}

export function agentOf(spec: TaskSpec, { agentIndex }: TaskRecord): Agent {
  return spec.fallbacks[agentIndex - 1] ?? spec.agent;
}

/** Adds a warning or a denial once, within bounds. */
export function addNote(notes: string[], text: string): void {
  const note = oneLine(text, LONGEST_NOTE);
  if (notes.length < MOST_NOTES && !notes.includes(note)) notes.push(note);
}
