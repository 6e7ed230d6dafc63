// The commands that act on a task's worktree: diff, merge and discard.

import type { Command } from 'commander';
import { spellOutControls } from '../../core/safe-text.ts';
import { oneLine, shortId } from '../../core/text.ts';
import type { WorktreeResult } from '../../core/views.ts';
import { withDelegation } from '../connect.ts';
import { EXIT } from '../exit.ts';
import { print, printJson, printNote, wantsJson } from '../output.ts';
import { painterFor, type Screen, type Style } from '../terminal.ts';

const ID_HELP = 'a task, or a batch: then each of its tasks';

const STATE_STYLES: Partial<Record<WorktreeResult['state'], Style>> = {
  merged: 'green',
  conflict: 'red',
  failed: 'red',
  skipped: 'yellow',
};

const PATCH_STYLES: [start: RegExp, style: Style][] = [
  [/^(diff |index |--- |\+\+\+ )/, 'bold'],
  [/^@@/, 'cyan'],
  [/^\+/, 'green'],
  [/^-/, 'red'],
];

export function addDiffCommand(program: Command): void {
  program
    .command('diff')
    .description('Show what a task changed in its worktree')
    .argument('<id>', ID_HELP)
    .action(runDiff);
}

/** Prints only the patches on stdout, so that the output can be piped to `git apply`. */
async function runDiff(id: string): Promise<void> {
  const results = await withDelegation((delegation) => delegation.diff(id));
  if (wantsJson) return printJson({ results });
  for (const result of results) {
    if (results.length > 1 || !result.diff) printNote(`${shortId(result.task_id)} ${result.state}${detailOf(result)}`);
    const { text, exact } = patchText(result.diff ?? '', process.stdout);
    process.stdout.write(text);
    if (!exact) printNote('Control characters in this diff are spelled out as \\uXXXX. --json has the exact text.');
  }
}

/**
 * Colours a diff for review. Control characters are spelled out and never dropped, because a character hidden in code
 * is what a reviewer most needs to see. CRLF line ends are harmless and stay, so that the patch still applies. `exact`
 * is false if any character was spelled out.
 */
export function patchText(diff: string, stream: { isTTY?: boolean }): { text: string; exact: boolean } {
  const paint = painterFor(stream);
  let exact = true;
  const text = diff.replace(/([^\n]*?)(\r?\n|$)/g, (_, line: string, end: string) => {
    const safe = spellOutControls(line);
    exact &&= safe === line;
    return paint(PATCH_STYLES.find(([start]) => start.test(line))?.[1], safe) + end;
  });
  return { text, exact };
}

export function addMergeCommand(program: Command): void {
  program
    .command('merge')
    .description("Apply a worktree's changes to your checkout, uncommitted")
    .argument('<id>', ID_HELP)
    .action(runMerge);
}

async function runMerge(id: string): Promise<void> {
  // Without a handler, a signal could end the process while the user's files are half replaced. Node runs a handler
  // only between two synchronous steps, and the files are replaced in one such step.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(signal, () => {
      printNote('Interrupted. Your files hold all of a merge or none of it, and the next errand command says which.');
      process.exit(EXIT.interrupted);
    });
  }
  await printResults(await withDelegation((delegation) => delegation.merge(id)));
}

export function addDiscardCommand(program: Command): void {
  program
    .command('discard')
    .description('Delete a worktree, with the work in it')
    .argument('<id>', ID_HELP)
    .action(async (id: string) => printResults(await withDelegation((delegation) => delegation.discard(id))));
}

function printResults(results: WorktreeResult[]): Promise<void> {
  if (results.some(({ state }) => state === 'conflict' || state === 'failed')) process.exitCode = EXIT.failed;
  return print({ results }, resultLines);
}

function resultLines({ results }: { results: WorktreeResult[] }, { paint }: Screen): string[] {
  return results.flatMap((result) => {
    const { task_id, state, branch, hunks, next } = result;
    const onto = state === 'merged' && branch !== undefined ? ` onto ${branch ?? 'a detached HEAD'}` : '';
    return [
      `${shortId(task_id)} ${paint(STATE_STYLES[state], state)}${onto}${detailOf(result)}`,
      ...(hunks ? ['', ...hunks.trimEnd().split('\n'), ''] : []),
      ...(next ? [`${paint('dim', 'Next:')} ${next}`] : []),
    ];
  });
}

function detailOf({ files, message }: WorktreeResult): string {
  const parts = [files.map((file) => oneLine(file, 400)).join(', '), oneLine(message ?? '', 2000)];
  return parts.some(Boolean) ? `: ${parts.filter(Boolean).join('. ')}` : '';
}
