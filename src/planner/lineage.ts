// A task's place in its tree, and the limits on depth, on hops and on cycles of asks.

import { sameName } from '../config/names.ts';
import { ErrandError } from '../core/errors.ts';
import type { Settings } from '../core/settings.ts';
import { type Lineage, mayAsk, mayDelegate, type TaskKind, type TaskSpec } from '../core/task.ts';

const DO_IT_YOURSELF = 'Do the work yourself, with your own tools.';

export function lineageOfDelegate(parent: TaskSpec | undefined): Lineage {
  if (!parent) return { depth: 1, asked: [] };
  if (mayDelegate(parent)) return { depth: parent.lineage.depth + 1, asked: parent.lineage.asked };
  throw tooDeep('delegate', parent);
}

export function lineageOfAsk(address: string, parent: TaskSpec | undefined): Lineage {
  const asked = parent?.lineage.asked ?? [];
  const start = asked.findIndex((earlier) => sameName(earlier, address));
  if (start !== -1) {
    const cycle = [...asked.slice(start), address].join(' → ');
    const advice = 'If you need something from it, end your answer with a line that starts with QUESTION: instead.';
    throw new ErrandError(
      'cycle',
      `This ask would close a cycle, in which each waits for the next: ${cycle}. ${advice}`,
    );
  }
  if (!parent || mayAsk(parent)) return { depth: 0, asked: [...asked, address] };
  if (asked.length < parent.settings.max_hops) throw tooDeep('ask another agent', parent);
  throw tooManyHops(parent.settings.max_hops);
}

/** An agent outside errand has no lineage, so only a limit of 0 stops it. */
export function requireFirstStep(kind: TaskKind, settings: Settings): void {
  if (kind === 'ask' && settings.max_hops === 0) throw tooManyHops(0);
  if (kind === 'delegate' && settings.max_depth === 0) throw tooDeep('delegate', { settings });
}

function tooManyHops(limit: number): ErrandError {
  return new ErrandError(
    'hops_exceeded',
    `This chain of asks is at its limit (max_hops is ${limit}). ${DO_IT_YOURSELF}`,
  );
}

function tooDeep(action: string, { settings }: { settings: Settings }): ErrandError {
  const reason = `you are at the depth limit (max_depth is ${settings.max_depth})`;
  return new ErrandError('depth_exceeded', `You cannot ${action}: ${reason}. ${DO_IT_YOURSELF}`);
}
