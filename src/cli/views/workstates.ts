import { oneLine, shortId } from '../../core/text.ts';
import type { Workstate } from '../../core/views.ts';
import type { Style } from '../terminal/paint.ts';
import type { Screen } from '../terminal/screen.ts';

const STYLES: Record<Workstate['state'], Style> = { idle: 'green', working: 'cyan', waiting: 'yellow', failed: 'red' };

/** Never cut to the screen: the reason for a failure is the point of the line. */
export function workstateLines({ agents }: { agents: Workstate[] }, { paint, width }: Screen): string[] {
  if (agents.length === 0) return ['There is nobody to ask yet. Register a project with `errand project add DIR`.'];
  const margin = Math.max(...agents.map(({ address }) => width(address))) + 2;
  return agents.flatMap(({ address, description, state, kind, task_id, message, queued }) => {
    const work = [paint(STYLES[state], state), kind, task_id && shortId(task_id)].filter(Boolean).join(' / ');
    const rest = (queued > 0 ? ` (${queued} queued)` : '') + (message ? `: ${oneLine(message, 400)}` : '');
    const line = paint('bold', address) + ' '.repeat(margin - width(address)) + work + rest;
    return description ? [line, ' '.repeat(margin) + paint('dim', oneLine(description, 200))] : line;
  });
}
