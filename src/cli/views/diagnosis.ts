import type { AgentCheck, Check, Diagnosis } from '../../compose/diagnose.ts';
import type { Style } from '../terminal/paint.ts';
import { paragraph, type Screen } from '../terminal/screen.ts';
import { facts } from './words.ts';

type Row = Omit<Check, 'state'> & { state: Check['state'] | 'absent' };

const MARKS: Record<Row['state'], [Style, string]> = {
  ok: ['green', '✓'],
  warning: ['yellow', '!'],
  problem: ['red', '✗'],
  absent: ['dim', '-'],
};
const NAME_WIDTH = 10;

export function diagnosisLines({ ok, checks, agents }: Diagnosis, screen: Screen): string[] {
  return [
    ...checks.flatMap((check) => rowLines(check, screen)),
    '',
    screen.paint('bold', 'Agent programs'),
    ...agents.flatMap((agent) => rowLines(rowOf(agent), screen)),
    '',
    ok ? 'errand is ready.' : 'errand cannot work until what is marked ✗ is mended. `errand demo` needs no model.',
  ];
}

function rowOf({ name, path, version, can_start, problem }: AgentCheck): Row {
  if (path === null) return { name, state: 'absent', detail: problem ?? '' };
  const found = facts(version ?? 'unknown version', path);
  if (can_start) return { name, state: 'ok', detail: facts(found, 'starts') };
  return { name, state: 'problem', detail: `${found}\n${problem}` };
}

function rowLines({ name, state, detail }: Row, screen: Screen): string[] {
  const margin = ' '.repeat(NAME_WIDTH + 2);
  const [first = '', ...rest] = paragraph(detail, margin, screen);
  const style = state === 'absent' ? 'dim' : undefined;
  return [
    `${screen.paint(...MARKS[state])} ${name.padEnd(NAME_WIDTH)}${screen.paint(style, first.slice(margin.length))}`,
    ...rest.map((line) => screen.paint(style, line)),
  ];
}
