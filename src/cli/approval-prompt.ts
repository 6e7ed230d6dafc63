// Asking about an approval on the terminal of a command that waits.

import { openSync } from 'node:fs';
import { setImmediate as nextTick, setTimeout as sleep } from 'node:timers/promises';
import { isatty, ReadStream } from 'node:tty';
import type { Approval } from '../core/approval.ts';
import type { DelegationApi } from '../core/delegation.ts';
import { messageOf } from '../core/errors.ts';
import { isInAgentsShell } from '../processes/agent-shell.ts';
import { enclosingTask } from '../processes/enclosing-task.ts';
import { isInForeground, ownIdentity } from '../processes/identity.ts';
import { printNote, wantsJson, writeLines } from './output.ts';
import type { Screen } from './terminal.ts';
import { approvalPromptLines } from './views/approvals.ts';

interface PromptOptions {
  screen: Screen;
  /** Aborted when the command's wait is over. */
  signal: AbortSignal;
  /** Takes the progress display off the screen. */
  makeRoom(): void;
}

type Answer = { approves: true } | { approves: false; text?: string };

const QUESTION = 'Allow it once? Type y, or n and any words for the agent: ';
/** Keys count only after the keyboard has been quiet for this long with the call on the screen. */
const QUIET_MS = 600;
const POLL_MS = 300;
const CTRL_C = '\x03';

/** Whether a person, and not a program or an agent, is at this command's keyboard. */
export function canAskOnTerminal(): boolean {
  if (!isatty(0) || (wantsJson && !isatty(1))) return false;
  return !isInAgentsShell(process.env) && !enclosingTask(process.env);
}

/** Shows the call and passes the answer on. It also ends if the approval is settled elsewhere, or the terminal is lost. */
export async function askOnTerminal(
  delegation: DelegationApi,
  approval: Approval,
  { screen, signal, makeRoom }: PromptOptions,
): Promise<void> {
  // A job in the background is suspended if it reads from the terminal.
  if (signal.aborted || !isInForeground(ownIdentity())) return;
  makeRoom();
  writeLines(process.stderr, approvalPromptLines(approval, screen, Date.now()));
  const over = new AbortController();
  const end = () => over.abort();
  signal.addEventListener('abort', end, { signal: over.signal });
  void untilUnanswerable(delegation, approval, over.signal).then(end, end);
  const answer = await readAnswer(over.signal).catch(() => undefined);
  end();
  if (!answer) return printNote('\nNo answer was taken here.\n');

  const { approval_id } = approval;
  await (answer.approves ? delegation.approve(approval_id) : delegation.deny(approval_id, answer.text)).then(
    () => printNote(answer.approves ? 'Approved once.\n' : 'Refused.\n'),
    (error) => printNote(`${messageOf(error)}\n`),
  );
}

async function untilUnanswerable(delegation: DelegationApi, approval: Approval, signal: AbortSignal): Promise<void> {
  const isPending = async () =>
    (await delegation.approvals([approval.task_id])).some((each) => each.approval_id === approval.approval_id);
  do await sleep(POLL_MS, undefined, { signal });
  while (isInForeground(ownIdentity()) && (await isPending()));
}

/** Opens the terminal anew, because the command may have read its goal from stdin and reached the end of that. */
async function readAnswer(signal: AbortSignal): Promise<Answer> {
  const keyboard = new ReadStream(openSync('/dev/tty', 'r')).setEncoding('utf8').on('error', () => {});
  try {
    await discardTypedAhead(keyboard, signal);
    return await new Promise((resolve, reject) => {
      signal.addEventListener('abort', reject);
      process.stderr.write(QUESTION);
      // The terminal itself echoes and edits the line, and hands it over whole. Ctrl-D ends the input.
      keyboard.on('end', () => resolve({ approves: false }));
      keyboard.on('data', (line: string) => {
        const answer = parseAnswer(line.trim());
        if (answer) resolve(answer);
        else process.stderr.write(QUESTION);
      });
    });
  } finally {
    keyboard.destroy();
  }
}

/** What was typed before the person could have read the call is no answer. Only raw mode gives up half a line too. */
async function discardTypedAhead(keyboard: ReadStream, signal: AbortSignal): Promise<void> {
  let hasKeys = true;
  const discard = (keys: string) => {
    hasKeys = true;
    if (keys.includes(CTRL_C)) process.kill(process.pid, 'SIGINT');
  };
  keyboard.setRawMode(true).on('data', discard);
  try {
    while (hasKeys) {
      hasKeys = false;
      await sleep(QUIET_MS, undefined, { signal });
      // If this process was held up, the timer fires before the keys that came meanwhile are read.
      await nextTick();
    }
  } finally {
    keyboard.setRawMode(false).off('data', discard);
  }
}

function parseAnswer(line: string): Answer | undefined {
  if (/^y(es)?$/i.test(line)) return { approves: true };
  const refusal = /^no?(?:[\s,:.]+(.*))?$/is.exec(line);
  return refusal ? { approves: false, text: refusal[1] } : undefined;
}
