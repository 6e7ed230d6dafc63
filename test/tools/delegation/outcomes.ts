/** An outcome as the broker gives it. */
export function outcomeOf(index, fields = {}) {
  return {
    task_index: index,
    task_id: `${index.toString(16).padStart(8, '0')}-0000-4000-8000-000000000000`,
    status: 'completed',
    exit_reason: 'completed',
    error: null,
    summary: `Answer ${index}`,
    report: { did: [], found: [`Answer ${index}`], issues: [] },
    files_modified: [],
    warnings: [],
    denied: [],
    agent: 'builtin',
    model: 'scripted',
    api_calls: 1,
    tool_calls: 0,
    tokens: { input: 100, output: 20 },
    cost_usd: null,
    duration_seconds: 0.4,
    ...fields,
  };
}

export const BATCH = 'ba7c0000-0000-4000-8000-000000000000';

export const batchOf = (results) => ({ batch_id: BATCH, total_duration_seconds: 1.5, results });

export const FAILED = { status: 'failed', exit_reason: 'provider_error', error: 'HTTP 500' };
