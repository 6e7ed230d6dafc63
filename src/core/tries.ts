// What a task's record says about its tries. The record describes one try, and `record.tries` lists those before it.
import { evidenceOf } from './checks/evidence.ts';
import { type Ending, type Figures, STATUS_OF_REASON, type Try, wasRefused } from './outcome.ts';
import { agentOf, type TaskRecord } from './record.ts';
import type { TaskSpec } from './task.ts';

/** Such as `try 2 of 3`, for the try that is under way or about to begin. A worker names the tries that it makes. */
export function tryLabel(spec: TaskSpec, record: Readonly<TaskRecord>): string | undefined {
  if (!record.tries || agentOf(spec, record).remote) return undefined;
  return `try ${record.tries.length + (record.nextTry ? 2 : 1)} of ${spec.settings.tries}`;
}

/** The entry of `tries` for the try that the record describes. */
export function endedTry(record: Readonly<TaskRecord>, agent: string, { reason, error }: Ending): Try {
  return {
    status: STATUS_OF_REASON[reason],
    exit_reason: reason,
    evidence: evidenceOf(record),
    error,
    agent,
    model: record.model,
    ...figuresOf(record),
  };
}

/** What all of a task's tries have used. The cost is unknown if that of any of them is. */
export function totalFigures(record: Readonly<TaskRecord>): Figures {
  const all = figuresOfEachTry(record);
  const input = sumOfKnown(all.map(({ tokens }) => tokens?.input));
  const output = sumOfKnown(all.map(({ tokens }) => tokens?.output));
  return {
    api_calls: sumOfKnown(all.map((each) => each.api_calls)),
    tool_calls: sumOfKnown(all.map((each) => each.tool_calls)),
    tokens: input === null ? null : { input, output: output ?? 0 },
    cost_usd: isEveryCostKnown(record) ? knownCost(record) : null,
  };
}

/** The cost of the tries whose cost is known. A budget counts this much even while the total is unknown. */
export function knownCost(record: Readonly<TaskRecord>): number | null {
  return sumOfKnown(figuresOfEachTry(record).map((each) => each.cost_usd));
}

/** Some agents report nothing, so a try without tokens is free only if it has not begun or was refused at once. */
function isEveryCostKnown({ tries = [], costUsd, tokens, heard }: Readonly<TaskRecord>): boolean {
  return tries.every((each) => each.cost_usd !== null || wasRefused(each)) && (costUsd !== null || !(tokens || heard));
}

function figuresOfEachTry(record: Readonly<TaskRecord>): Figures[] {
  return [...(record.tries ?? []), figuresOf(record)];
}

function figuresOf({ apiCalls, toolCalls, tokens, costUsd }: Readonly<TaskRecord>): Figures {
  return { api_calls: apiCalls, tool_calls: toolCalls, tokens, cost_usd: costUsd };
}

function sumOfKnown(values: (number | null | undefined)[]): number | null {
  const known = values.filter((value) => typeof value === 'number');
  return known.length > 0 ? known.reduce((sum, value) => sum + value) : null;
}
