import { pick } from '../config/objects.ts';
import type { Options } from '../config/options.ts';
import { parseDuration } from '../core/duration.ts';
import type { Settings } from '../core/settings.ts';
import { firstOf } from './layers.ts';

export const DURATIONS = ['inactivity', 'tool_inactivity', 'ceiling', 'startup'] as const;

/** Every setting in which more is a looser limit. */
export const LIMITS = [
  ...DURATIONS,
  'concurrency',
  'max_iterations',
  'verify_rounds',
  'max_depth',
  'max_hops',
  'max_tree_tasks',
  'max_tokens',
  'max_cost_usd',
] as const;

const TOOL_WINDOWS = 3;

/** Each setting from the first layer that has it, or its default. */
export function resolveSettings(layers: Options[], maxProcesses: number): Settings {
  const first = <Key extends keyof Options>(key: Key) => firstOf(layers, key);
  const duration = (key: (typeof DURATIONS)[number], fallback: string) => parseDuration(first(key) ?? fallback, key);
  const inactivity = duration('inactivity', '10m');
  return {
    concurrency: first('concurrency') ?? 3,
    max_processes: maxProcesses,
    inactivity,
    tool_inactivity: duration('tool_inactivity', `${TOOL_WINDOWS * inactivity}ms`),
    ceiling: duration('ceiling', '4h'),
    startup: duration('startup', '2m'),
    max_iterations: first('max_iterations') ?? 50,
    max_depth: first('max_depth') ?? 1,
    max_hops: first('max_hops') ?? 4,
    max_tree_tasks: first('max_tree_tasks') ?? 200,
    max_tokens: first('max_tokens'),
    max_cost_usd: first('max_cost_usd'),
    access: first('access') ?? 'write',
    sandbox: first('sandbox') ?? 'auto',
    env_allow: first('env_allow') ?? [],
    verify_rounds: first('verify_rounds') ?? 2,
    web_allow_private: first('web_allow_private') ?? false,
    search_url: first('search_url'),
    worktree_setup: first('worktree_setup'),
    worktree_include: [first('worktree_include') ?? []].flat(),
    worktree_dependencies: [first('worktree_dependencies') ?? 'auto'].flat(),
    worktree_root: first('worktree_root'),
    prices: Object.assign({}, ...layers.map((layer) => layer.prices).reverse()),
  };
}

/** A task's limits and rights as a layer, for its children and for a resume. */
export function layerOf(settings: Settings): Options {
  const layer: Options = pick(settings, [...LIMITS, 'access', 'sandbox', 'env_allow', 'web_allow_private', 'prices']);
  for (const key of DURATIONS) layer[key] = `${settings[key]}ms`;
  // A window that only followed from `inactivity` goes on following it.
  if (settings.tool_inactivity === TOOL_WINDOWS * settings.inactivity) layer.tool_inactivity = undefined;
  return layer;
}
