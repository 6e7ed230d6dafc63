import type { AgentEntry } from '../../core/settings.ts';
import type { TaskSpec } from '../../core/task.ts';
import type { PlanningContext } from '../context.ts';
import type { Layers, TaskInput } from '../layers.ts';
import type { AgentCatalog, AgentDefinition } from './catalog.ts';

/** What the search for one task's agent knows. */
export interface AgentSearch {
  input: TaskInput;
  layers: Layers;
  catalog: AgentCatalog;
  planning: PlanningContext;
}

/** An agent that may get a task, before its driver has said whether it can start. */
export interface Candidate extends AgentDefinition {
  base: AgentEntry;
  /** Set when the candidate is the agent of this task, which is the parent or the task that is resumed. */
  from?: TaskSpec;
  /** It is a subagent that only reads, so no call may give it more access. */
  readOnly?: boolean;
  /** What the outcome says if this candidate gets the task. */
  warning?: string;
}
