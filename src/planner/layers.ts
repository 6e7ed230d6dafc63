import { omit, pick } from '../config/objects.ts';
import type { CallOptions } from '../core/requests.ts';
import { TREE_LIMITS } from '../core/settings/lists.ts';
import { asLayer } from '../core/settings/values.ts';
import type { AgentEntry, AgentSettings, Options } from '../core/settings.ts';
import type { TaskKind, TaskSpec } from '../core/task.ts';
import type { PlanningContext } from './context.ts';

/** The limits that the tasks of a batch share when they stand beside `tasks`. */
export const BUDGETS = ['max_tokens', 'max_cost_usd'] as const;

const WHO_WORKS = ['agent', 'subagent', 'model', 'base_url', 'api_key_env'] as const;

/** What a request says about one task, before any setting is applied. */
export interface TaskInput {
  kind: TaskKind;
  cwd: string;
  /** The task's own fields, then those of its batch. */
  calls: CallOptions[];
  /** What the task's whole batch may spend. */
  budgets?: Pick<CallOptions, (typeof BUDGETS)[number]>;
  /** The name of the agent that an ask's address points to. */
  askedAgent?: string;
  /** Set when the asked agent is on another machine. `cwd` is then the caller's own folder. */
  remoteAgent?: AgentEntry;
  /** The ended task that this task resumes. */
  previous?: TaskSpec;
}

/** The sources of a task's settings, from the strongest to the weakest. The agent's entry comes after `defaults`. */
export interface Layers {
  calls: CallOptions[];
  /** The entry point's defaults. */
  defaults: CallOptions;
  /** The task whose agent and limits carry over: the task that is resumed, or else the parent. */
  inherited: TaskSpec | undefined;
  /** The environment and the settings files. */
  configured: (Options & { agents?: Record<string, AgentSettings> })[];
}

export async function layersOf(input: TaskInput, planning: PlanningContext): Promise<Layers> {
  const { kind, cwd, calls, previous, remoteAgent } = input;
  const { parent, environment, user } = planning;
  const project = remoteAgent ? {} : await planning.projectSettings(cwd);
  // A resumed task already had its entry point's defaults applied when it was started.
  const defaults = previous ? {} : planning.defaults;

  if (kind !== 'ask') {
    // Under an asked agent the environment is the asker's, so the project's own file comes first.
    const isUnderAskedAgent = parent !== undefined && parent.lineage.asked.length > 0;
    const configured = isUnderAskedAgent ? [project, environment, user] : [environment, project, user];
    return { calls, defaults, inherited: previous ?? parent, configured };
  }

  // The asked project decides who answers. A person may overrule that for one call, but a default or an agent may not.
  const fromCaller = parent ? asLayer(parent.settings, TREE_LIMITS) : pick(planning.defaults, WHO_WORKS);
  return {
    calls: planning.isAgent ? calls.map((call) => omit(call, WHO_WORKS)) : calls,
    defaults: omit(defaults, WHO_WORKS),
    inherited: previous,
    configured: [project, fromCaller, environment, user],
  };
}

/** The value of a key in the first layer that sets it. */
export function firstOf<Layer, Key extends keyof Layer>(layers: Layer[], key: Key): Layer[Key] | undefined {
  return layers.find((layer) => layer[key] !== undefined)?.[key];
}
