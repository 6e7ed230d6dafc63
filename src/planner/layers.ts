import { omit, pick } from '../config/objects.ts';
import type { Options } from '../config/options.ts';
import type { AgentSettings } from '../config/settings-file.ts';
import type { CallOptions } from '../core/requests.ts';
import type { AgentEntry } from '../core/settings.ts';
import type { TaskKind, TaskSpec } from '../core/task.ts';
import type { PlanningContext } from './context.ts';

/** What is asked for, before any setting is applied. */
export interface TaskInput {
  kind: TaskKind;
  cwd: string;
  /** The task's own fields, then those of its batch. */
  calls: CallOptions[];
  /** What its whole batch may spend. */
  budgets?: Pick<CallOptions, (typeof BUDGETS)[number]>;
  /** The agent that an address names. */
  addressee?: string;
  /** Set when that agent is on another machine. `cwd` is then the caller's own folder. */
  afar?: AgentEntry;
  /** The ended task that this one continues. */
  previous?: TaskSpec;
}

/** The sources of a task's settings. The first wins, and the agent's own entry comes between the two halves. */
export interface Layers {
  calls: CallOptions[];
  defaults: CallOptions;
  /** The task whose agent and limits carry over: the one that is resumed, or else the parent. */
  inherited: TaskSpec | undefined;
  /** The environment and the files. */
  standing: (Options & { agents?: Record<string, AgentSettings> })[];
}

export const BUDGETS = ['max_tokens', 'max_cost_usd'] as const;

/** These hold for a whole tree of tasks, so they follow an ask into another project. */
export const TREE_LIMITS = ['max_hops', 'max_tree_tasks', ...BUDGETS] as const;

const WHO_WORKS = ['agent', 'subagent', 'model', 'base_url', 'api_key_env'] as const;

export async function layersOf(
  { kind, cwd, calls, previous, afar }: TaskInput,
  scope: PlanningContext,
): Promise<Layers> {
  const { parent, defaults, environment, user } = scope;
  const project = afar ? {} : await scope.projectSettings(cwd);
  if (kind !== 'ask') {
    const worksForAsked = parent !== undefined && parent.lineage.asked.length > 0;
    const standing = worksForAsked ? [project, environment, user] : [environment, project, user];
    // What a resumed task was started with has already had its front door's defaults applied.
    return { calls, defaults: previous ? {} : defaults, inherited: previous ?? parent, standing };
  }
  // Who answers is for the target to say. A person may overrule that for one call; a default or an agent may not.
  const fromCaller = parent ? pick(parent.settings, TREE_LIMITS) : pick(defaults, WHO_WORKS);
  return {
    calls: scope.isAgent ? calls.map((call) => omit(call, WHO_WORKS)) : calls,
    defaults: previous ? {} : omit(defaults, WHO_WORKS),
    inherited: previous,
    standing: [project, fromCaller, environment, user],
  };
}

/** The value of a key in the first layer that sets it. */
export function firstOf<Layer, Key extends keyof Layer>(layers: Layer[], key: Key): Layer[Key] | undefined {
  return layers.find((layer) => layer[key] !== undefined)?.[key];
}
