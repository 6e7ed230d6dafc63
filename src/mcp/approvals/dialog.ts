// The form in which an MCP host asks its user about one approval, and what an answer to that form means.

import { basename } from 'node:path';
import type { ElicitRequestFormParams } from '@modelcontextprotocol/server';
import stringWidth from 'string-width';
import { type Approval, visibleLine, visibleLines } from '../../core/approval.ts';
import { isRecord } from '../../core/json.ts';
import { oneLine, shortId } from '../../core/text.ts';

export type Dialog = ElicitRequestFormParams;

type Answer = { type: 'approve' } | { type: 'deny'; text?: string };

// On a terminal of 80 columns, Claude Code shows four lines of a dialog's message, and cuts each after 74 columns.
// Codex cuts a long message without saying so. One line says who asks, and the rest must hold the whole call.
const MAX_CALL_ROWS = 3;
const ROW_COLUMNS = 70;

const LEAVE = 'Leave it in the inbox';
const APPROVE = 'Approve this call, once';
const DENY = 'Deny it';

/**
 * The answer is a required field, because Codex with full access accepts a form without fields by itself. The first
 * choice decides nothing, because a host preselects it, and the user may be typing when the dialog opens.
 */
export function dialogFor({ task_id, agent, cwd, call, asked_by, expires_at }: Approval): Dialog {
  const rows = rowsOf(call);
  const asker = `${label(agent, 16)} in ${label(basename(cwd), 24)} (task ${shortId(task_id)})`;
  const message = rows
    ? [`${asker} asks to run:`, ...rows]
    : [
        `${asker} waits for you.`,
        'Its call is too long to show here. To read and approve it,',
        'run `errand inbox --all` in another terminal.',
      ];
  const deadline = new Date(expires_at).toTimeString().slice(0, 5);
  return {
    message: message.join('\n'),
    requestedSchema: {
      type: 'object',
      properties: {
        answer: {
          type: 'string',
          title: 'Answer',
          description: `Waits until ${deadline}. Asked by ${label(asked_by, 120)}`,
          enum: rows ? [LEAVE, APPROVE, DENY] : [LEAVE, DENY],
        },
        reason: { type: 'string', title: 'If denied, why', description: 'The agent is told this.' },
      },
      required: ['answer'],
    },
  };
}

/**
 * Undefined unless a choice was made in the form. `decline` and `cancel` decide nothing, because a host that has no
 * user to ask sends them by itself.
 */
export function answerIn(response: unknown, { call }: Approval): Answer | undefined {
  if (!isRecord(response) || response.action !== 'accept' || !isRecord(response.content)) return undefined;
  const { answer, reason } = response.content;
  if (answer === DENY) return { type: 'deny', text: typeof reason === 'string' ? reason : undefined };
  return answer === APPROVE && rowsOf(call) ? { type: 'approve' } : undefined;
}

/**
 * The call as the dialog shows it, or undefined if it does not fit. Each line of the call starts with `>`, so that no
 * call can make two of its lines look like one that was wrapped. A tab is spelled out, because Codex drops it.
 */
function rowsOf(call: string): string[] | undefined {
  const rows: string[] = [];
  for (const line of visibleLines(call)) {
    let row = '';
    let margin = '>';
    for (const character of line.replaceAll('\t', '\\u{9}')) {
      if (stringWidth(row + character) > ROW_COLUMNS) {
        rows.push(`${margin} ${row}↩`);
        row = '';
        margin = ' ';
      }
      row += character;
      // Combining marks have no width, so the length needs a limit of its own.
      if (rows.length >= MAX_CALL_ROWS || row.length > 4 * ROW_COLUMNS) return undefined;
    }
    rows.push(`${margin} ${row}`);
  }
  return rows.length <= MAX_CALL_ROWS ? rows : undefined;
}

function label(text: string, max: number): string {
  return oneLine(visibleLine(text), max);
}
