// A call that waits for approval, as a person sees it. Nothing here cuts a call short.

import { type Approval, TELL_THE_USER, visibleLine, visibleLines } from '../../core/approval.ts';
import type { InboxItem } from '../../core/inbox.ts';
import { formatWholeSeconds, oneLine, shortId } from '../../core/text.ts';
import { paragraph, type Screen } from '../terminal.ts';

const NARROWEST_ROW = 8;

/** Every row has a mark in front, so no part of a call can pass for errand's own words. `┆` continues a long line. */
export function callLines(call: string, indent: string, screen: Screen): string[] {
  const room = Math.max(NARROWEST_ROW, screen.columns - indent.length - 2);
  const rows = visibleLines(call).flatMap((line) =>
    breakInto(line.replaceAll('\t', '    '), room, screen).map(
      (row, index) => `${indent}${screen.paint('dim', index === 0 ? '│' : '┆')} ${row}`,
    ),
  );
  // Blank lines could push the start of a call off the screen.
  if (rows.length < screen.rows / 2) return rows;
  return [...rows, indent + screen.paint('yellow', `The call takes ${rows.length} rows. Read it from its start.`)];
}

/** The part of an approval's inbox item that comes under its heading. */
export function approvalItemLines(item: InboxItem, indent: string, screen: Screen, now: number): string[] {
  const { approval_id = '', asked_by = '', expires_at = now, cwd, detail, next } = item;
  const commands = [next, `errand deny ${shortId(approval_id)} "WHY NOT"`];
  return [
    ...callLines(detail, `${indent}  `, screen),
    ...termsLines({ asked_by, expires_at, cwd }, `${indent}  `, screen, now),
    ...(next === TELL_THE_USER
      ? paragraph(next, indent, screen)
      : commands.map((command) => `${indent}${screen.paint('dim', '$')} ${screen.paint('cyan', command)}`)),
  ];
}

/** What a waiting command shows above its question. */
export function approvalPromptLines(approval: Approval, screen: Screen, now: number): string[] {
  const { agent, task_id, goal, call } = approval;
  const task = `${visibleLine(agent)}, task ${shortId(task_id)}: ${visibleLine(oneLine(goal, 60))}`;
  return [
    `${screen.paint('magenta', 'Approval')} for ${task}`,
    ...callLines(call, '  ', screen),
    ...termsLines(approval, '  ', screen, now),
  ];
}

function termsLines(
  { asked_by, expires_at, cwd }: Pick<Approval, 'asked_by' | 'expires_at' | 'cwd'>,
  indent: string,
  screen: Screen,
  now: number,
): string[] {
  const left = formatWholeSeconds(expires_at - now);
  const text = `Asked for by ${visibleLine(asked_by)}, and refused in ${left}. The task works in ${visibleLine(cwd)}.`;
  return paragraph(text, indent, screen).map((line) => screen.paint('dim', line));
}

function breakInto(line: string, room: number, screen: Screen): string[] {
  const rows = [''];
  let used = 0;
  for (const character of line) {
    const width = screen.width(character);
    if (used + width > room) {
      rows.push('');
      used = 0;
    }
    rows[rows.length - 1] += character;
    used += width;
  }
  return rows;
}
