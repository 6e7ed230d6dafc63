import type { Json, JsonObject } from '../../core/json.ts';
import type { Outcome } from '../../core/outcome.ts';

/** An outcome for a model, the fields that matter most first. `report` is read from `summary`, so it would repeat it. */
export function entryOf(outcome: Outcome): JsonObject {
  const { output, summary, verify, worktree, descendants, tokens } = outcome;
  const entry = withoutEmpty({
    task_index: outcome.task_index,
    task_id: outcome.task_id,
    status: outcome.status,
    exit_reason: outcome.exit_reason,
    error: outcome.error,
    activity: outcome.activity,
    summary: output !== undefined && isJsonOf(output, summary) ? undefined : summary,
    output: undefined,
    name: outcome.name,
    warnings: outcome.warnings,
    files_modified: outcome.files_modified,
    files_maybe_modified: outcome.files_maybe_modified,
    verify: verify && withoutEmpty(verify),
    denied: outcome.denied,
    missed_steer: outcome.missed_steer,
    worktree,
    descendants:
      descendants && withoutEmpty({ ...descendants, tokens: descendants.tokens && { ...descendants.tokens } }),
    agent: outcome.agent,
    model: outcome.model,
    api_calls: outcome.api_calls,
    tool_calls: outcome.tool_calls,
    tokens: tokens && { ...tokens },
    cost_usd: outcome.cost_usd,
    duration_seconds: outcome.duration_seconds,
  });
  // An empty `output` is an answer all the same.
  return Object.assign(entry, { output });
}

const FIGURES = new Set(['agent', 'model', 'api_calls', 'tool_calls', 'tokens', 'cost_usd', 'duration_seconds']);

export function withoutFigures(entry: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(entry).filter(([key]) => !FIGURES.has(key)));
}

export function withoutEmpty(fields: JsonObject): JsonObject {
  const isEmpty = (value: Json | undefined) =>
    value === null || value === '' || (Array.isArray(value) && !value.length);
  return Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, isEmpty(value) ? undefined : value]));
}

export function countBy<Item>(items: Item[], keyOf: (item: Item) => string): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const key of items.map(keyOf)) counts[key] = (counts[key] ?? 0) + 1;
  return counts;
}

function isJsonOf(value: Json, text: string): boolean {
  try {
    return JSON.stringify(JSON.parse(text)) === JSON.stringify(value);
  } catch {
    return false;
  }
}
