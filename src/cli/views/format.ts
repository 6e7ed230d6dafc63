// The short texts that several of the CLI's views share.

import type { Evidence } from '../../core/checks/evidence.ts';
import { type ExitReason, STATUSES, type Status, type Tokens } from '../../core/outcome.ts';
import { oneLine } from '../../core/text.ts';
import type { TaskSummary } from '../../core/views.ts';
import type { Style } from '../terminal.ts';

export const STATUS_LOOK: Record<Status, { mark: string; style: Style }> = {
  queued: { mark: '○', style: 'dim' },
  running: { mark: '●', style: 'cyan' },
  completed: { mark: '✓', style: 'green' },
  blocked: { mark: '?', style: 'magenta' },
  timeout: { mark: '!', style: 'yellow' },
  interrupted: { mark: '■', style: 'yellow' },
  failed: { mark: '✗', style: 'red' },
};

export const EVIDENCE_STYLE: Record<Evidence, Style> = {
  unchecked: 'dim',
  failed: 'red',
  passed: 'green',
  fixed: 'green',
  changed_checks: 'yellow',
};

/** Formats a status with its exit reason, if that adds anything: `completed`, or `timeout (inactivity)`. */
export function statusText({ status, exit_reason }: { status: Status; exit_reason: ExitReason | null }): string {
  return exit_reason && exit_reason !== status ? `${status} (${exit_reason})` : status;
}

export function titleOf({ name, address, goal }: TaskSummary): string {
  return oneLine(name ?? (address ? `${address}: ${goal}` : goal), 80);
}

/** Formats counts as `2 running, 1 completed`, with the statuses always in the same order. */
export function countsText(counts: Partial<Record<Status, number>>): string {
  return STATUSES.flatMap((status) => (counts[status] ? `${counts[status]} ${status}` : [])).join(', ');
}

export function countStatuses(tasks: { status: Status }[]): Partial<Record<Status, number>> {
  const counts: Partial<Record<Status, number>> = {};
  for (const { status } of tasks) counts[status] = (counts[status] ?? 0) + 1;
  return counts;
}

/** Formats the sum of the known amounts as `5.5k tokens`. The text is empty if that sum is 0. */
export function tokensText(...amounts: (Tokens | null | undefined)[]): string {
  const total = amounts.reduce((sum, tokens) => sum + (tokens ? tokens.input + tokens.output : 0), 0);
  if (total === 0) return '';
  if (total < 1000) return `${total} tokens`;
  return total < 999_950 ? `${(total / 1000).toFixed(1)}k tokens` : `${(total / 1_000_000).toFixed(1)}M tokens`;
}

export function costText(amount: number | null): string {
  return amount ? `$${amount.toFixed(amount < 0.1 ? 4 : 2)}` : '';
}

/** Joins the parts that are not empty into one line. */
export function joinFacts(...parts: (string | null | undefined | false)[]): string {
  return parts.filter(Boolean).join(' · ');
}
